"""Whether soilflow and the stream peer wrote the same tables."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
from deltalake import DeltaTable

KEYS = {
    "phases": "node_id, time",
    "readings": "node_id, time",
    "node_estimates": "node_id, time, property",
    "latest": "node_id, property",
    "alerts": "node_id, rule",
}


def same(*columns: str) -> str:
    """SQL on soilflow's row `a` and the peer's row `b`."""
    return " AND ".join(f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in columns)


def near(tolerance: float | str, *columns: str) -> str:
    return " AND ".join(f"abs(a.{name} - b.{name}) <= {tolerance}" for name in columns)


@dataclass(frozen=True)
class Agreement:
    """What must hold of the two sides' rows."""

    readings: int
    permittivity: float
    moisture: float
    # Of a 3CL estimate, as a share of its interval's width.
    estimate: float
    # How far apart an episode's start, firing and end may be.
    episode_seconds: int = 0
    least_share_of_episodes: float = 1.0
    # Of a packet's phases, if there are packets.
    radians: float | None = None

    def conditions(self) -> dict[str, list[str]]:
        def close(time: str) -> str:
            apart = f"abs(epoch(a.{time}) - epoch(b.{time}))"
            return f"({same(time)} OR {apart} <= {self.episode_seconds})"

        conditions = {
            "readings": [
                near(self.permittivity, "permittivity"),
                near(self.moisture, "moisture", "moisture_low", "moisture_high"),
                same("flags", "trusted", "method"),
            ],
            "node_estimates": [
                near(f"{self.estimate} * (a.high - a.low)", "value", "low", "high"),
                same("unit", "validated", "model_id"),
            ],
            "latest": [
                near(self.moisture, "value", "low", "high"),
                same("time", "unit", "basis", "method"),
            ],
            "alerts": [
                *map(close, ["started_at", "fired_at", "resolved_at"]),
                f"(a.fired_at <> b.fired_at OR {near(self.moisture, 'value', 'low', 'high')})",
                same("subject", "property", "direction", "threshold", "basis", "severity"),
            ],
        }
        if self.radians is not None:
            conditions["phases"] = [
                *(f"cos(a.phase_{n} - b.phase_{n}) >= cos({self.radians})" for n in (2, 3, 4)),
                near(1, "carrier_offset_hz"),
                near(2, "snr_db"),
            ]
        return conditions

    def check(self, ours: Path, peer: Path) -> None:
        """Raises unless the tables in the two folders agree."""
        expected = {"phases": 1, "readings": 1, "node_estimates": 6}
        for table, conditions in self.conditions().items():
            sql = duckdb.connect()
            a, b = (sql.read_parquet(DeltaTable(at / table).file_uris()) for at in (ours, peer))
            a.to_view("a")
            b.to_view("b")
            keys = same(*KEYS[table].split(", "))
            matched = f"FROM a SEMI JOIN b ON {' AND '.join([keys, *conditions])}"
            counts = [len(a), len(b)]
            if table in expected and counts != 2 * [expected[table] * self.readings]:
                raise AssertionError(f"{table}: {counts} rows from {self.readings} readings")
            share = self.least_share_of_episodes if table == "alerts" else 1
            if (agreed := len(sql.sql(matched))) < share * max(counts) or not agreed:
                raise AssertionError(f"{table}: {agreed} of {counts} rows agree")
