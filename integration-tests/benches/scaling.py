"""Cost against size: ten times the input, and an append to a file a hundred times as long."""

import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import RUNS, Farm, Result, scratch

# Below 1, for a quick try.
SCALE = float(os.environ.get("SCALE", "1"))
MOST_FOR_TEN_TIMES = 12
MOST_FOR_AN_APPEND = 2
HEADER = "node_id,time,moisture\n"
LOG = "inbox/probes/log.csv"
NODES = 100
STEP_S = 600
START = 1_600_000_000
DRY_RULE = "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.20\nclear_at = 0.23\n"


def rows(numbers: range, moisture: str = "0.3") -> str:
    """Readings of a hundred nodes in turn."""
    return "".join(f"n{n % NODES:03},{START + n // NODES * STEP_S},{moisture}\n" for n in numbers)


def expect(farm: Farm, table: str, count: int) -> None:
    if (found := farm.count(table)) != count:
        raise RuntimeError(f"{table} has {found} rows, and should have {count}")


def of_rows(root: Path, count: int) -> float:
    farm = Farm.new(root)
    farm.write(LOG, HEADER + rows(range(count)))
    seconds = farm.run("run", "--once").seconds
    expect(farm, "readings", count)
    return seconds


def of_files(root: Path, count: int) -> float:
    farm = Farm.new(root)
    for file in range(count):
        farm.write(f"inbox/probes/{file}.csv", HEADER + rows(range(50 * file, 50 * file + 50)))
    seconds = farm.run("run", "--once").seconds
    expect(farm, "readings", 50 * count)
    return seconds


def of_rejects(root: Path, count: int) -> float:
    """They are listed, and then cleared by mending their file."""
    farm, seconds = Farm.new(root), 0.0
    for moisture, left in [("wet", count), ("0.3", 0)]:
        farm.write(LOG, HEADER + rows(range(NODES)) + rows(range(NODES, NODES + count), moisture))
        seconds += farm.run("run", "--once").seconds
        expect(farm, "rejects", left)
    return seconds


@contextmanager
def webhook() -> Iterator[tuple[str, list[object]]]:
    """Its URL, and the bodies that it has been sent."""
    bodies: list[object] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """Keeps the report clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", bodies
        server.shutdown()


def of_open_alerts(root: Path, count: int) -> float:
    """Each node fires, is told of, and then clears."""
    with webhook() as (url, bodies):
        farm = Farm.new(root, f"{DRY_RULE}[[notify.to]]\nname = 'all'\nwebhook = '{url}'\n")
        now, seconds = int(time.time()), 0.0
        for ago, moisture, left in [(120, 0.1, count), (60, 0.3, 0)]:
            lines = "".join(f"n{node},{now - ago},{moisture}\n" for node in range(count))
            farm.write(f"inbox/probes/{ago}.csv", HEADER + lines)
            seconds += farm.run("run", "--once").seconds
            expect(farm, "alerts WHERE resolved_at IS NULL", left)
        if not bodies:
            raise RuntimeError("no notice was sent")
    return seconds


def tenfold(what: str, cost: Callable[[Path, int], float], count: int) -> Result:
    count = round(count * SCALE)
    with scratch() as folder:
        few, many = (
            statistics.median(cost(folder / "farm", size) for _ in range(RUNS))
            for size in (count, 10 * count)
        )
    return Result(
        f"{10 * count:,} {what} against {count:,}",
        f"{many:.2f} s against {few:.2f} s: {many / few:.1f}×",
        f"≤ {MOST_FOR_TEN_TIMES}×",
        many <= MOST_FOR_TEN_TIMES * few,
    )


def commits(farm: Farm) -> set[Path]:
    return set((farm.table("readings") / "_delta_log").glob("*.json"))


def appends(root: Path, megabytes: float) -> tuple[float, float]:
    """The seconds that one more line takes: by `run --once`, and until a live run has it stored."""
    # Whole days, so that the line comes to a day that is as full in both files.
    a_day = NODES * 86_400 // STEP_S
    count = a_day * max(1, round(megabytes * 1e6 / len(rows(range(a_day)))))
    farm = Farm.new(root)
    farm.write(LOG, HEADER + rows(range(count)))
    farm.run("run", "--once")

    def append() -> None:
        nonlocal count
        with (root / LOG).open("a") as file:
            file.write(rows(range(count, count + 1)))
        count += 1

    once, live = [], []
    for _ in range(RUNS):
        append()
        once.append(farm.run("run", "--once").seconds)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(farm.command("run"), stdout=quiet, stderr=quiet) as running:
        # The first of these waits for the run to start, and is not counted.
        for _ in range(RUNS + 1):
            before, started = commits(farm), time.perf_counter()
            append()
            while commits(farm) <= before and running.poll() is None:
                time.sleep(0.002)
            live.append(time.perf_counter() - started)
            time.sleep(0.5)
        running.terminate()
    expect(farm, "readings", count)
    return statistics.median(once), statistics.median(live[1:])


def run() -> list[Result]:
    results = [
        tenfold("rows", of_rows, 200_000),
        tenfold("files", of_files, 1_000),
        tenfold("rejects", of_rejects, 20_000),
        tenfold("open alerts", of_open_alerts, 1_000),
    ]
    with scratch() as folder:
        short, long = (appends(folder / "farm", size * SCALE) for size in (1, 100))
    for how, few, many in zip(["run --once", "a live run"], short, long, strict=True):
        results.append(
            Result(
                f"An append to a file of {100 * SCALE:g} MB against one of {SCALE:g} MB, by {how}",
                f"{many:.2f} s against {few:.2f} s: {many / few:.1f}×",
                f"≤ {MOST_FOR_AN_APPEND}×",
                many <= MOST_FOR_AN_APPEND * few,
            )
        )
    return results
