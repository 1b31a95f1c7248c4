"""One process's share of the stream, whichever engine feeds it: from messages to tables."""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
import pyarrow.json as pj  # type: ignore[import-untyped]
import radio
from model import Array, Model
from tables import TIME, Tables
from watch import READING, Rule, Watch

CHIRPS = "soil.chirps"
COMMIT_SECONDS = 2.0
# Captures go in batches that suit the processor's cache, and rows in ones that hide NumPy's calls.
BATCH_CAPTURES = 32
BATCH_ROWS = 16_384
PAIR_WITHIN_MS = 300_000

BANDS = [f"vnir_{nm}" for nm in (460, 620, 1200, 1300, 1450, 1550, 1650)]
NUMBERS = [(name, pa.float64()) for name in ("permittivity", *BANDS)]
JSON = pj.ParseOptions(pa.schema([("node_id", pa.string()), ("time", TIME), *NUMBERS]))
KEY = [("node", "i8"), ("time", "i8")]
ROW = np.dtype([*KEY, ("permittivity", "f8"), ("sigma", "f8"), ("volts", "f8", 7)])
CHIRP = np.dtype([*KEY, ("radians", "f8", 3), ("sigma_rad", "f8"), ("carrier_hz", "f8")])
PROPERTIES = pa.array(["moisture", "n", "p", "k", "c", "al"])
UNITS = pa.array(["m3/m3"] + 5 * ["mg/kg"])
METHODS = pa.array(["lab", "vnir"])
FLAGS = pa.array(["", "ambiguous", "unvalidated", "ambiguous,unvalidated"])


@dataclass(frozen=True)
class Settings:
    """Topics are keyed by node and partitioned alike, so a node's messages meet in one process."""

    brokers: str
    folder: Path
    model: Path
    nodes: list[str]
    rule: Rule
    counts: dict[tuple[str, int], int]
    processes: int
    addresses: list[str]

    def consumer(self) -> dict[str, Any]:
        return {
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 25,
            "fetch.max.bytes": 16 * 2**20,
            "queued.max.messages.kbytes": 32 * 2**10,
        }


class Job:
    def __init__(self, settings: Settings, shard: int) -> None:
        self.settings, self.shard = settings, shard
        self.model, self.watch = Model(settings.model), Watch(settings.nodes, settings.rule)
        self.tables, self.node_ids = Tables(settings.folder, str(shard)), pa.array(settings.nodes)
        self.captures: list[tuple[bytes, bytes]] = []
        self.lines: list[bytes] = []
        self.measured: list[tuple[list[tuple[str, str, float, float]], radio.Measured]] = []
        self.lone_chirps, self.lone_rows = np.empty(0, CHIRP), np.empty(0, ROW)
        self.started = self.committed = 0.0
        self.left = 0

    def start(self) -> list[tuple[str, int]]:
        """Starts the clock, once the engine is ready to read, and gives the partitions to read."""
        counts = self.settings.counts
        own = [key for key in counts if key[1] % self.settings.processes == self.shard]
        self.started, self.left = time.monotonic(), sum(counts[key] for key in own)
        return own

    def take(self, captures: list[tuple[bytes, bytes]], lines: list[bytes]) -> None:
        """Takes SigMF headers with their samples, and JSON rows. The last of all commits."""
        self.captures += captures
        self.lines += lines
        self.left -= len(captures) + len(lines)
        if len(self.captures) >= BATCH_CAPTURES:
            self.measure()
        if len(self.lines) >= BATCH_ROWS:
            self.derive()
        if not self.left:
            self.commit()

    def commit(self) -> None:
        """Once this returns, the engine may commit its offsets."""
        self.measure()
        self.derive()
        if not self.tables.waiting:
            return
        heard = np.flatnonzero(self.watch.latest["time"])
        newest = self.watch.latest[heard]
        latest = {name: newest[name] for name in ("time", "value", "low", "high")} | {
            "node_id": self.node_ids.take(heard),
            "property": "moisture",
            "unit": "m3/m3",
            "basis": "estimated",
            "method": METHODS.take(newest["is_inferred"].astype(np.int8)),
        }
        self.tables.commit(latest, self.watch.alerts)
        self.committed = time.monotonic()

    def measure(self) -> None:
        alike = defaultdict(list)
        for header, iq in self.captures:
            meta = orjson.loads(header)
            about, (segment,) = meta["global"], meta["captures"]
            factor, bandwidth_hz = about["soilflow:spreading_factor"], about["soilflow:bandwidth"]
            per_chip = about["core:sample_rate"] / bandwidth_hz
            if about["core:datatype"] != "ci16_le" or per_chip % 1:
                raise ValueError(f"cannot measure {about}")
            link = factor, int(per_chip), about["soilflow:chirps_per_antenna"]
            when, carrier_hz = segment["core:datetime"], segment["core:frequency"]
            label = about["soilflow:node_id"], when, carrier_hz, bandwidth_hz / 2**factor
            alike[link, len(iq)].append((label, iq))
        self.captures.clear()
        for (link, _), captures in alike.items():
            measured = radio.receiver(*link).measure([iq for _, iq in captures])
            self.measured.append(([label for label, _ in captures], measured))

    def derive(self) -> None:
        if self.measured:
            self.lone_chirps = np.concatenate([self.lone_chirps, self.new_chirps()])
        if self.lines:
            rows = self.new_rows()
            lacking = np.isnan(rows["permittivity"])
            if lacking.any():
                self.lone_rows = np.concatenate([self.lone_rows, rows[lacking]])
                rows = rows[~lacking]
            self.estimate(rows)
        if len(self.lone_chirps) and len(self.lone_rows):
            self.estimate(self.pair())

    def new_chirps(self) -> Array:
        labels = [label for labels, _ in self.measured for label in labels]
        node_ids, times, carrier_hz, bin_hz = map(pa.array, zip(*labels, strict=True))
        columns = zip(*(measured for _, measured in self.measured), strict=True)
        radians, sigma_rad, snr_db, offset_bins = map(np.concatenate, columns)
        self.measured.clear()
        chirps = self.keyed(CHIRP, node_ids, times.cast(TIME))
        chirps["radians"], chirps["sigma_rad"] = radians, sigma_rad
        chirps["carrier_hz"] = carrier_hz
        phases = {f"phase_{antenna}": radians[:, antenna - 2] for antenna in (2, 3, 4)} | {
            "node_id": node_ids,
            "time": chirps["time"],
            "snr_db": snr_db,
            "phase_sigma": sigma_rad,
            "carrier_hz": carrier_hz,
            "carrier_offset_hz": offset_bins * bin_hz.to_numpy(),
        }
        self.tables.append("phases", phases)
        return chirps

    def new_rows(self) -> Array:
        text = pa.BufferReader(b"\n".join(self.lines))
        self.lines.clear()
        table = pj.read_json(text, pj.ReadOptions(use_threads=False), JSON)
        rows = self.keyed(ROW, table["node_id"], table["time"])
        rows["permittivity"] = table["permittivity"].to_numpy()
        for index, band in enumerate(BANDS):
            rows["volts"][:, index] = table[band].to_numpy()
        return rows

    def keyed(self, kind: np.dtype[Any], node_ids: pa.Array, times: pa.Array) -> Array:
        records = np.zeros(len(times), kind)
        records["node"] = pc.index_in(node_ids, self.node_ids).to_numpy()
        records["time"] = times.cast(pa.int64()).to_numpy()
        return records

    def pair(self) -> Array:
        """The rows whose chirp has come, at its time and with its permittivity. The rest wait."""
        chirp_keys, row_keys = (
            (records["node"] << 43) + records["time"] // 1000
            for records in (self.lone_chirps, self.lone_rows)
        )
        order = np.argsort(row_keys)
        first = np.searchsorted(row_keys[order], chirp_keys - PAIR_WITHIN_MS)
        partners = order[np.minimum(first, len(order) - 1)]
        is_paired = np.abs(row_keys[partners] - chirp_keys) <= PAIR_WITHIN_MS
        chirps, rows = self.lone_chirps[is_paired], self.lone_rows[partners[is_paired]]
        self.lone_chirps = self.lone_chirps[~is_paired]
        self.lone_rows = np.delete(self.lone_rows, partners[is_paired])
        rows["time"] = chirps["time"]
        rows["permittivity"], rows["sigma"] = permittivities(chirps, self.model, rows["volts"])
        return np.asarray(rows)

    def estimate(self, rows: Array) -> None:
        if not len(rows):
            return
        moisture, estimates = self.model.estimate(
            rows["permittivity"], rows["sigma"], rows["volts"]
        )
        inferred, in_range = np.isnan(rows["permittivity"]), moisture.value <= 0.6
        trusted = moisture.validated & in_range
        readings = {
            "node_id": self.node_ids.take(rows["node"]),
            "time": rows["time"],
            "permittivity": pa.array(rows["permittivity"], mask=inferred),
            "moisture": moisture.value,
            "moisture_low": moisture.low,
            "moisture_high": moisture.high,
            "flags": FLAGS.take(inferred + 2 * ~moisture.validated),
            "trusted": trusted,
            "method": METHODS.take(inferred.astype(np.int8)),
        }
        self.tables.append("readings", readings)

        properties = np.tile(np.arange(6), len(rows))
        node_estimates = {name: column.ravel() for name, column in estimates._asdict().items()} | {
            "node_id": self.node_ids.take(rows["node"].repeat(6)),
            "time": rows["time"].repeat(6),
            "property": PROPERTIES.take(properties),
            "unit": UNITS.take(properties),
            "model_id": self.model.id,
        }
        self.tables.append("node_estimates", node_estimates)

        seen = np.rec.fromarrays([rows["time"], *moisture[:3], inferred], dtype=READING)
        self.watch.observe(rows["node"][trusted], np.asarray(seen, READING)[trusted])


def permittivities(chirps: Array, model: Model, volts: Array) -> tuple[Array, Array]:
    columns = (np.array(chirps[name]) for name in ("radians", "sigma_rad", "carrier_hz"))
    radians, sigma_rad, carrier_hz = columns
    return radio.permittivities(radians, sigma_rad, carrier_hz, model.root_permittivity(volts))


def warm(settings: Settings) -> None:
    """Has Numba compile its kernels, or load them, before the clock starts."""
    radio.receiver(9, 2, 1.5).measure([np.random.default_rng(0).bytes(2**16)])
    permittivities(np.ones(1, CHIRP), Model(settings.model), np.ones((1, 7)))
    Watch(settings.nodes, settings.rule).observe(np.zeros(1, np.int64), np.zeros(1, READING))
