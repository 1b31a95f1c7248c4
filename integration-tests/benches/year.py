"""A farm of 1,000 probes that have reported every 15 minutes for a year, and ways to use it.

It is made once, and each benchmark works on a copy. `YEAR_FARM` names a folder in which to keep
it for later runs, and `SCALE` multiplies its days.
"""

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psycopg
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]
from deltalake import DeltaTable
from harness import Farm
from numpy.typing import NDArray

NODES = [f"n{node:03}" for node in range(1000)]
FIELDS = 40
FIELD_DEGREES = 0.001
START = datetime(2025, 1, 1, tzinfo=UTC)
STEP = timedelta(minutes=15)
STEPS_A_DAY = 96
SCALE = float(os.environ.get("SCALE", "1"))
YOUNG_DAYS = max(1, round(36 * SCALE))
DAYS = max(2, round(365 * SCALE))
END = START + timedelta(days=DAYS)
DRY_BELOW = 0.17
RULES = f"""
[[alerts]]
name = "dry"
property = "moisture"
below = {DRY_BELOW}
clear_at = 0.2
[[alerts]]
name = "silent"
silent_for = "36h"
"""


Found = TypeVar("Found")


def stamp(when: datetime) -> str:
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def centre(field: int) -> tuple[float, float]:
    return 15 + (field + 0.5) * FIELD_DEGREES, 52 - 0.5 * FIELD_DEGREES


def fields(count: int) -> str:
    """A strip of fields as GeoJSON, named `f00` and so on."""
    square = 0.4 * FIELD_DEGREES * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    features = [
        {
            "type": "Feature",
            "properties": {"field_id": f"f{field:02}"},
            "geometry": {"type": "Polygon", "coordinates": [(square + centre(field)).tolist()]},
        }
        for field in range(count)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def moisture(steps: range) -> NDArray[np.float64]:
    """By node and step. Each node dries for 9 to 20 days, and is then watered."""
    node, step = np.ogrid[: len(NODES), steps.start : steps.stop]
    days = (step + node * 37) % (STEPS_A_DAY * (9 + node % 12)) / STEPS_A_DAY
    noise = (step * 7919 + node * 104_729) % 21 * 1e-4
    return np.asarray(np.round(0.12 + 0.2 * np.exp(-days / 11) + noise, 4))


def readings(steps: range) -> str:
    """Every node's readings at some steps, as CSV."""
    node, step = np.indices((len(NODES), len(steps))).reshape(2, -1)
    times = [stamp(START + number * STEP) for number in steps]
    columns = [pa.array(NODES).take(node), pa.array(times).take(step), moisture(steps).ravel()]
    text = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=["", "", ""]), text, options)
    return "node_id,time,moisture\n" + str(text.getvalue(), "ascii")


def clone(farm: Farm, root: Path) -> Farm:
    """A table's files are never changed in place, so links to them do for copies."""

    def copy(source: str, target: str) -> None:
        is_in_table = Path(source).is_relative_to(farm.table(""))
        (os.link if is_in_table else shutil.copy2)(source, target)

    return Farm(shutil.copytree(farm.root, root, copy_function=copy))


def make(folder: Path) -> None:
    """Takes in the backlog a week at a time, and keeps the farm as it is young and old."""
    shutil.rmtree(folder, ignore_errors=True)
    farm = Farm.new(folder / str(DAYS), RULES)
    farm.write("fields.geojson", fields(FIELDS))
    listing = "node_id,lon,lat,depth_cm\n"
    for number, node in enumerate(NODES):
        lon, lat = centre(number % FIELDS)
        listing += f"{node},{lon},{lat + number // FIELDS * 1e-5},20\n"
    farm.write("nodes.csv", listing)
    first, seconds = 0, 0.0
    for last in sorted({*range(7, DAYS, 7), YOUNG_DAYS, DAYS}):
        steps = range(first * STEPS_A_DAY, last * STEPS_A_DAY)
        farm.write("inbox/probes/backlog.csv", readings(steps))
        seconds += farm.run("run", "--once", "--now", stamp(START + steps.stop * STEP)).seconds
        (farm.root / "inbox/probes/backlog.csv").unlink()
        print(f"day {last} of {DAYS}, after {seconds:.0f} s", file=sys.stderr)
        if last == YOUNG_DAYS:
            clone(farm, folder / str(last))
        first = last
    expect_readings(farm, DAYS * STEPS_A_DAY * len(NODES))
    (folder / "seconds").write_text(str(seconds))


@cache
def kept() -> Path:
    """The folder of the farms, which are made if they are not there or were left unfinished."""
    home = os.environ.get("YEAR_FARM")
    if not home:
        home = tempfile.mkdtemp(prefix="soilflow-bench-")
        atexit.register(shutil.rmtree, home)
    folder = Path(home).resolve() / f"{YOUNG_DAYS}-and-{DAYS}-days"
    if not (folder / "seconds").exists():
        make(folder)
    return folder


def backlog_seconds() -> float:
    """What the runs took that made the farm."""
    return float((kept() / "seconds").read_text())


@contextmanager
def aged(days: int = DAYS) -> Iterator[Farm]:
    """A copy of the farm after `DAYS` or `YOUNG_DAYS`, to do anything with."""
    with tempfile.TemporaryDirectory(dir=kept()) as folder:
        yield clone(Farm(kept() / str(days)), Path(folder) / "farm")


def expect_readings(farm: Farm, count: int) -> None:
    if (stored := farm.count("readings")) != count:
        raise RuntimeError(f"{stored} readings are stored, of {count}")


def live_files(farm: Farm, table: str) -> list[str]:
    return DeltaTable(farm.table(table)).file_uris()


@dataclass(frozen=True)
class Live:
    """A `soilflow run` that is under way."""

    process: subprocess.Popen[bytes]
    log: Path

    def wait_for(self, what: str, found: Callable[[], Found | None]) -> Found:
        deadline = time.monotonic() + 120
        while not (value := found()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"waited in vain for {what}:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.01)
        return value

    def address(self, server: str) -> str:
        pattern = re.compile(f'{server}: ([^"]+)"')
        return self.wait_for(server, lambda: pattern.search(self.log.read_text()))[1]

    def get(self, page: str) -> str | None:
        """`None` if the answer is an error."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(self.address("Dashboard") + page, timeout=60) as answer:
                return str(answer.read(), "utf-8")
        except urllib.error.HTTPError:
            return None

    def wait_for_metric(self, text: str) -> None:
        self.wait_for(text, lambda: text in (self.get("metrics") or ""))

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        address = self.address("PostgreSQL")
        return psycopg.connect(f"postgresql://{address}/soilflow", autocommit=True)


@contextmanager
def running(farm: Farm, now: datetime, *options: str) -> Iterator[Live]:
    """Runs a farm, from when `/healthz` answers 200."""
    command = farm.command("run", "--json-logs", "--http", "127.0.0.1:0", "--now", stamp(now))
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*command, *options], stdout=log, stderr=log) as process,
    ):
        live = Live(process, Path(log.name))
        try:
            live.wait_for("its start", lambda: live.get("healthz") is not None)
            yield live
        finally:
            process.terminate()
        if process.wait():
            raise RuntimeError(f"the run failed:\n{live.log.read_text()[-2000:]}")
