"""What every benchmark shares: farms, the cost of a command, and the verdict on a target."""

import csv
import io
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
SOILFLOW = Path(os.environ.get("SOILFLOW_TEST_BINARY", RELEASE / "soilflow"))
RUNS = int(os.environ.get("RUNS", "5"))
# Otherwise glibc gives each batch's buffers back to the kernel, which has to clear them again.
KEEP_BUFFERS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """What a command cost, with all its processes."""

    seconds: float
    cpu_seconds: float
    peak_mib: float
    printed: str


@dataclass(frozen=True)
class Result:
    """One line of the report. A figure that has no target is shown and not judged."""

    work: str
    figure: str
    target: str = ""
    is_met: bool = True


def memory_mib(process: psutil.Process) -> float:
    """Of a process and its children. Pages that they share are counted once."""
    total = 0
    with suppress(psutil.Error):
        family = [process, *process.children(recursive=True)]
        if len(family) == 1:
            return process.memory_info().rss / 2**20
        total = sum(member.memory_full_info().pss for member in family)
    return total / 2**20


def measure(command: Command, env: dict[str, str] | None = None) -> Cost:
    """Runs a command from its start to its exit, and fails if it does."""
    peak, is_over = 0.0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not is_over.wait(0.1):
            peak = max(peak, memory_mib(process))

    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = psutil.Popen(command, stdout=output, stderr=output, env=os.environ | (env or {}))
        watcher = threading.Thread(target=watch, args=[child])
        watcher.start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        is_over.set()
        watcher.join()
        output.seek(0)
        printed = output.read()
    if status:
        raise RuntimeError(f"{command} failed:\n{printed}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak, printed)


def median(costs: Iterable[Cost]) -> Cost:
    """Each figure's median over some runs."""
    runs = list(costs)
    return Cost(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        statistics.median(run.peak_mib for run in runs),
        runs[-1].printed,
    )


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder on the disk that TMPDIR names."""
    with tempfile.TemporaryDirectory(prefix="soilflow-bench-") as folder:
        yield Path(folder)


@dataclass(frozen=True)
class Farm:
    """A farm's folder, and the release binary on it."""

    root: Path

    @staticmethod
    def new(root: Path, settings: str = "") -> "Farm":
        """An empty farm, in place of whatever the folder held."""
        shutil.rmtree(root, ignore_errors=True)
        farm = Farm(root)
        farm.write("farm.toml", settings)
        return farm

    def write(self, name: str, text: str) -> None:
        """The file appears whole, since a running farm may be watching."""
        path, partial = self.root / name, self.root / ".partial"
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text)
        partial.replace(path)

    def command(self, *args: str | Path) -> Command:
        return [SOILFLOW, "--farm", self.root, *args]

    def run(self, *args: str | Path) -> Cost:
        return measure(self.command(*args))

    def sql(self, query: str) -> list[dict[str, str]]:
        text = subprocess.check_output(self.command("sql", query, "--format", "csv"), text=True)
        return list(csv.DictReader(io.StringIO(text)))

    def count(self, rows: str) -> int:
        """`rows` is what follows FROM."""
        return int(self.sql(f"SELECT count(*) AS n FROM {rows}")[0]["n"])

    def table(self, name: str) -> Path:
        return self.root / "data" / "tables" / name
