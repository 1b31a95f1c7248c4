"""Runs queries against soilflow and a real PostgreSQL that holds the same rows.

The arguments are PostgreSQL's server program, soilflow's address and a file of queries, one to a
line. Each answer must be PostgreSQL's. Below the line MAY_FAIL, it may also be an error.
"""

import logging
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]
Answer = list[list[Any]] | str

MAY_FAIL = "-- These may be refused."
TABLES = ["readings", "samples"]
ZONES = ["UTC", "Europe/Berlin", "America/St_Johns"]
WITH_PARAMETERS: list[tuple[str, list[Any]]] = [
    ("SELECT count(*) FROM readings WHERE time < %s", [since])
    for since in [
        "2025-03-30 03:00",
        date(2025, 3, 30),
        datetime(2025, 3, 30, 3),
        datetime(2025, 3, 30, 3, tzinfo=UTC),
    ]
] + [
    ("SELECT max(time) - %s FROM readings", [timedelta(days=1, hours=2)]),
    ("SELECT min(time AT TIME ZONE %s) FROM readings", ["Asia/Tokyo"]),
    ("SELECT date_trunc(%s, max(time)), %s::int FROM readings", ["day", 2.7]),
]
# Each is followed by a look at the zone.
SETTINGS = [
    "SET TIME ZONE 'asia/kathmandu'",
    "SET timezone TO 'America/Chicago'",
    "SET TIME ZONE -7",
    "SET TIME ZONE 'GMT-02:00'",
    "SET TIME ZONE '+05:30'",
    "SET TIME ZONE 'CET'",
    "BEGIN; SET LOCAL TIME ZONE 'Asia/Tokyo'",
    "COMMIT",
    "BEGIN; SET TIME ZONE 'Asia/Tokyo'",
    "ROLLBACK",
    "SET LOCAL TIME ZONE 'Asia/Tokyo'",
    "SET TIME ZONE DEFAULT",
    "SET TIME ZONE 'UTC'; RESET timezone",
    "SET TIME ZONE 'UTC'",
    "DISCARD ALL",
]


@contextmanager
def postgres(program: Path) -> Iterator[str]:
    """Starts a server on loopback, and gives its connection string."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        if user:
            shutil.chown(folder, user)
        options = [
            "-D",
            folder,
            "-U",
            "test",
            "--locale=C",
            "-E",
            "UTF8",
            "-A",
            "trust",
            "--no-sync",
        ]
        subprocess.check_output([program.with_name("initdb"), *options], user=user, cwd=folder)
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        command = [str(program), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        server = subprocess.Popen(command, user=user, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            ready = [str(program.with_name("pg_isready")), "-q", "-h", "127.0.0.1", "-p", str(port)]
            while subprocess.call(ready) and server.poll() is None:
                time.sleep(0.1)
            yield f"host=127.0.0.1 port={port} user=test dbname=postgres"
        finally:
            server.terminate()
            server.wait()


def copy_tables(ours: Connection, theirs: Connection) -> None:
    for table in TABLES:
        cursor = ours.execute(f"SELECT * FROM {table}".encode(), binary=True)
        columns = [f'"{column.name}" {column.type_display}' for column in cursor.description or []]
        theirs.execute(f"CREATE TABLE {table} ({', '.join(columns)})".encode())
        with theirs.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy:
            for row in cursor:
                copy.write_row(row)


def answer(connection: Connection, query: str, values: list[Any] | None, binary: bool) -> Answer:
    """The names of the columns and then the rows, or else the error."""
    try:
        cursor = connection.execute(query.encode(), values, binary=binary)
    except psycopg.Error as error:
        return str(error)
    rows, raw = [list(row) for row in cursor], cursor.pgresult
    assert raw
    for number, row in enumerate([] if binary else rows):
        for column, value in enumerate(row):
            # But for a number's digits, the very text is the same.
            if not isinstance(value, int | float | Decimal | list):
                row[column] = raw.get_value(number, column)
    return [[column.name for column in cursor.description or []], *rows]


def is_same(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(is_same, a, b))
    if all(isinstance(x, int | float | Decimal) and not isinstance(x, bool) for x in (a, b)):
        # Sums are taken in another order.
        return math.isclose(a, b, rel_tol=1e-12) or math.isnan(a) and math.isnan(b)
    return type(a) is type(b) and bool(a == b)


def difference(ours: Answer, theirs: Answer, may_fail: bool) -> str | None:
    if isinstance(ours, str):
        return None if may_fail else f"refused: {ours}"
    if isinstance(theirs, str):
        return f"answered {ours[:3]}, where PostgreSQL says: {theirs}"
    pairs = zip([*ours, None], [*theirs, None], strict=False)
    return next((f"{a}, not {b}" for a, b in pairs if not is_same(a, b)), None)


def compare(addresses: list[str], lines: list[str]) -> Iterator[str]:
    limit = lines.index(MAY_FAIL)
    queries = [(sql, None, at > limit) for at, sql in enumerate(lines) if sql[:2] not in ("", "--")]
    cases = [*queries, *((sql, values, False) for sql, values in WITH_PARAMETERS)]
    for zone in ZONES:
        options = f"-c TimeZone={zone}"
        both = [psycopg.connect(at, options=options, autocommit=True) for at in addresses]
        if zone == ZONES[0]:
            copy_tables(both[0], both[1])
        for sql, values, may_fail in cases:
            for binary in [False, True] if zone == ZONES[1] else [False]:
                ours, theirs = (answer(each, sql, values, binary) for each in both)
                if found := difference(ours, theirs, may_fail):
                    yield f"{sql} {values or ''}\n    in {zone}, binary={binary}: {found}"
        for each in both:
            each.close()

    os.environ["PGTZ"] = "Australia/Sydney"
    with (
        psycopg.connect(addresses[0], autocommit=True) as first,
        psycopg.connect(addresses[1], autocommit=True) as second,
    ):
        look = "SELECT current_setting('TimeZone'), max(time), max(time)::date FROM readings"
        for setting in ["SELECT 1", *SETTINGS]:
            seen = []
            for each in first, second:
                each.execute(setting.encode())
                seen.append(
                    [answer(each, look, None, False), each.info.parameter_status("TimeZone")]
                )
            if seen[0] != seen[1]:
                yield f"after {setting}: {seen[0]}, not {seen[1]}"
    print(f"{len(cases)} queries in {len(ZONES)} zones")


if __name__ == "__main__":
    # psycopg warns of each zone that is only an offset.
    logging.disable(logging.WARNING)
    host, port = sys.argv[2].split(":")
    with postgres(Path(sys.argv[1]).resolve()) as real:
        addresses = [f"host={host} port={port}", real]
        differences = list(compare(addresses, Path(sys.argv[3]).read_text().splitlines()))
    sys.exit("\n".join(differences) or None)
