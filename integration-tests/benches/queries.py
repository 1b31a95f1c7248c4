"""`latest`, and one node's month of `readings`, against DuckDB on the same files.

Each side is timed until it holds the whole answer in its own form: libpq's result, the command's
CSV, or DuckDB's Arrow table. Turning those into Python's objects is left out on both sides.
"""

import io
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import duckdb
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]
import year
from deltalake import DeltaTable
from harness import RUNS, Farm, Result
from year import END, NODES, START, STEPS_A_DAY

MONTH_DAYS = max(1, round(30 * year.SCALE))
MONTHS = year.DAYS // MONTH_DAYS
# In each run. A warm query is so short that one would be lost in the noise.
WARM_QUERIES = 24
COLD_QUERIES = 3


@dataclass(frozen=True)
class Query:
    table: str
    rows: int
    node: str = ""
    period: str | None = None

    @property
    def sql(self) -> str:
        where = f" WHERE node_id = '{self.node}' AND {self.period}" if self.node else ""
        return f"SELECT * FROM {self.table}{where}"


Side = Callable[[Query], Any]


def latest(_: int) -> Query:
    return Query("latest", len(NODES) + year.FIELDS)


def month(number: int) -> Query:
    """Each number up to 1,000 has another node, and the next number another month."""
    first = START + timedelta(days=number % MONTHS * MONTH_DAYS)
    end = first + timedelta(days=MONTH_DAYS)
    period = f"time >= '{year.stamp(first)}' AND time < '{year.stamp(end)}'"
    return Query("readings", MONTH_DAYS * STEPS_A_DAY, NODES[number * 337 % len(NODES)], period)


def files_of(farm: Farm, query: Query) -> list[str]:
    """The live files, less those that the log shows to lie outside the query's period."""
    return DeltaTable(farm.table(query.table)).file_uris(file_pruning_predicate=query.period)


def cold_duckdb(farm: Farm, query: Query) -> Any:
    with duckdb.connect() as connection:
        connection.read_parquet(files_of(farm, query)).create_view(query.table)
        return connection.sql(query.sql).to_arrow_table()


def warm_duckdb(farm: Farm, ask: Callable[[int], Query], is_pruned: bool) -> Side:
    """An open connection, with a view on all live files or on those of each month."""
    connection = duckdb.connect().execute("SET parquet_metadata_cache = true")
    views: dict[str | None, str] = {}
    for query in {query.period: query for query in map(ask, range(MONTHS))}.values():
        views[query.period] = f"view_{len(views)}"
        files = files_of(farm, query) if is_pruned else year.live_files(farm, query.table)
        connection.read_parquet(files).create_view(views[query.period])
    return lambda query: connection.sql(
        query.sql.replace(query.table, views[query.period])
    ).to_arrow_table()


def check(query: Query, ours: Any, theirs: Any) -> None:
    """Fails unless a cursor or CSV has exactly the rows of DuckDB's table."""

    def rows(table: Any) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in table.to_pylist()]

    if isinstance(ours, bytes):
        types = pyarrow.csv.ConvertOptions(column_types=theirs.schema)
        found = rows(pyarrow.csv.read_csv(io.BytesIO(ours), convert_options=types))
        # CSV does not tell NULL from empty text.
        theirs = pa.table(
            [part.fill_null("") if part.type == pa.string() else part for part in theirs.columns],
            names=theirs.column_names,
        )
    else:
        found = ours.fetchall()
    if len(found) != query.rows or Counter(found) != Counter(rows(theirs)):
        raise RuntimeError(f"the answers differ, or lack {query.rows} rows: {query.sql}")


def race(work: str, ask: Callable[[int], Query], count: int, ours: Side, theirs: Side) -> Result:
    """Each run gives one side `count` queries and then the other. The first run is not counted."""
    medians: dict[Side, list[float]] = {ours: [], theirs: []}
    for run in range(RUNS + 1):
        queries = [ask(run * count + number) for number in range(count)]
        answers: dict[Side, list[Any]] = {ours: [], theirs: []}
        for side in [ours, theirs]:
            seconds = []
            for query in queries:
                started = time.perf_counter()
                answers[side].append(side(query))
                seconds.append(time.perf_counter() - started)
            medians[side].append(statistics.median(seconds))
        for query, our_answer, their_answer in zip(queries, *answers.values(), strict=True):
            check(query, our_answer, their_answer)
    own_ms, peer_ms = (1000 * statistics.median(runs[1:]) for runs in medians.values())
    figure = f"{own_ms:.1f} ms against {peer_ms:.1f} ms for DuckDB: {peer_ms / own_ms:.2f}×"
    return Result(f"{work}, over {year.DAYS} days", figure, "no slower", own_ms <= peer_ms)


def run() -> list[Result]:
    results = []
    with year.aged() as farm:
        with year.running(farm, END, "--postgres", "127.0.0.1:0") as live, live.connect() as client:

            def served(query: Query) -> Any:
                return client.execute(query.sql.encode(), prepare=False)

            for work, ask, is_pruned in [
                ("`latest`, warm", latest, False),
                ("One node's month, warm", month, False),
                ("The same, with DuckDB given only the month's files", month, True),
            ]:
                peer = warm_duckdb(farm, ask, is_pruned)
                results.append(race(work, ask, WARM_QUERIES, served, peer))

        def command(query: Query) -> bytes:
            return subprocess.check_output(farm.command("sql", query.sql, "--format", "csv"))

        for work, ask in [("`latest`, cold", latest), ("One node's month, cold", month)]:
            results.append(race(work, ask, COLD_QUERIES, command, lambda q: cold_duckdb(farm, q)))
    return results
