"""soilflow and the Python stream peer, side by side on what a broker holds."""

import json
import os
import shutil
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from broker import Partition, ceiling_seconds
from harness import KEEP_BUFFERS, ROOT, RUNS, Cost, Farm, Result, measure, median

CORES = sorted(os.sched_getaffinity(0))
PEER = Path(__file__).parent / "peers" / "stream" / "main.py"
ENGINES = {"bytewax": "Bytewax", "quix": "Quix Streams"}
RULE = {"name": "dry", "below": 0.2, "clear_at": 0.23, "hold_seconds": 3600}
SETTINGS = """
[kafka]
brokers = "{brokers}"

[[alerts]]
name = "{name}"
property = "moisture"
below = {below}
clear_at = {clear_at}
for = "{hold_seconds}s"
"""


@dataclass(frozen=True)
class Stream:
    """A preloaded broker, and a folder for both sides' tables."""

    brokers: str
    counts: dict[Partition, int]
    nodes: list[str]
    folder: Path

    def soilflow(self, workers: int, is_pinned: bool = False) -> Cost:
        """On a new farm, from the start of `run --once` to its exit."""
        farm = Farm.new(self.folder / "farm", SETTINGS.format(brokers=self.brokers, **RULE))
        listed = "".join(f"{node},,,upright\n" for node in self.nodes)
        farm.write("nodes.csv", f"node_id,lon,lat,placement\n{listed}")
        pin = ["taskset", "--cpu-list", str(CORES[0])] if is_pinned else []
        return measure([*pin, *farm.command("run", "--once", "--workers", str(workers))])

    def peer(self, engine: str) -> Cost:
        """By its own clock, which leaves out its start, its imports and Numba's compiling."""
        settings, tables = self.folder / "peer.json", self.folder / "peer"
        shutil.rmtree(tables, ignore_errors=True)
        given = {
            "brokers": self.brokers,
            "model": str(ROOT / "operators" / "node-model" / "shipped.bin"),
            "nodes": self.nodes,
            "rule": RULE,
            "counts": [(*partition, count) for partition, count in self.counts.items()],
        }
        settings.write_text(json.dumps(given))
        cost = measure([sys.executable, PEER, engine, settings, tables], KEEP_BUFFERS)
        return replace(cost, seconds=float(cost.printed.split()[-1]))


@dataclass(frozen=True)
class Race:
    """The medians of soilflow, of the peer on the faster engine, and of the broker alone."""

    ours: Cost
    peer: Cost
    engine: str
    trials: dict[str, Cost]
    ceiling_seconds: float

    @staticmethod
    def run(stream: Stream, check: Callable[[Path, Path], None]) -> "Race":
        """`check` is given both sides' folders of tables after each run of the peer."""

        def checked_peer(engine: str) -> Cost:
            cost = stream.peer(engine)
            check(stream.folder / "farm" / "data" / "tables", stream.folder / "peer")
            return cost

        ours = [stream.soilflow(len(CORES))]
        trials = {engine: checked_peer(engine) for engine in ENGINES}
        engine = min(trials, key=lambda engine: trials[engine].seconds)
        peer = [trials[engine]]
        for _ in range(RUNS - 1):
            ours.append(stream.soilflow(len(CORES)))
            peer.append(checked_peer(engine))
        ceilings = [ceiling_seconds(stream.brokers, stream.counts) for _ in range(RUNS)]
        return Race(median(ours), median(peer), engine, trials, statistics.median(ceilings))

    def results(self, work: str, items: int, least_ratio: float) -> list[Result]:
        def rate(seconds: float) -> str:
            return f"{items / seconds:,.0f} a second"

        ratio = self.peer.seconds / self.ours.seconds
        sides = f"{rate(self.ours.seconds)}; {ENGINES[self.engine]} {rate(self.peer.seconds)}"
        trials = (f"{ENGINES[name]} {rate(cost.seconds)}" for name, cost in self.trials.items())
        return [
            Result(work, f"{sides}: {ratio:.1f}×", f"≥ {least_ratio}×", ratio >= least_ratio),
            Result(f"{work}: each engine's trial", "; ".join(trials)),
            Result(f"{work}: the broker's ceiling", rate(self.ceiling_seconds)),
        ]

    def memory(self) -> str:
        ours, peer = self.ours.peak_mib, self.peer.peak_mib
        return f"{ours:,.0f} MiB; {ENGINES[self.engine]} {peer:,.0f} MiB: {ours / peer:.2f}×"
