"""Whether soilflow and the stream peer wrote the same tables."""

import math
from dataclasses import dataclass
from pathlib import Path

import duckdb
from deltalake import DeltaTable

# The tolerances hold for this share of a table's rows. The rest must be within five times them.
USUAL_SHARE, MOST_SLACK = 0.995, 5
ROWS_PER_READING = {"phases": 1, "readings": 1, "node_estimates": 6}
KEYS = {
    "phases": "node_id time",
    "readings": "node_id time",
    "node_estimates": "node_id time property",
    "latest": "node_id property",
    "alerts": "node_id rule",
}


def same(*columns: str) -> str:
    """SQL on soilflow's row `a` and the peer's row `b`."""
    return " AND ".join(f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in columns)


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

    def conditions(self, slack: int) -> dict[str, list[str]]:
        def near(tolerance: float | str, *columns: str) -> str:
            limit = f"{slack} * {tolerance}"
            return " AND ".join(f"abs(a.{name} - b.{name}) <= {limit}" for name in columns)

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
            least_cosine = math.cos(slack * self.radians)
            conditions["phases"] = [
                *(f"cos(a.phase_{n} - b.phase_{n}) >= {least_cosine}" for n in (2, 3, 4)),
                near(1, "carrier_offset_hz"),
                near(2, "snr_db"),
            ]
        return conditions

    def check(self, ours: Path, peer: Path) -> None:
        """Raises unless the tables in the two folders agree."""
        usual, loosest = self.conditions(1), self.conditions(MOST_SLACK)
        for table in usual:
            sql = duckdb.connect()
            a, b = (sql.read_parquet(DeltaTable(at / table).file_uris()) for at in (ours, peer))
            a.to_view("a")
            b.to_view("b")
            counts = [len(a), len(b)]
            if table in ROWS_PER_READING and set(counts) != {
                ROWS_PER_READING[table] * self.readings
            }:
                raise AssertionError(f"{table}: {counts} rows from {self.readings} readings")
            tiers = [(usual[table], USUAL_SHARE), (loosest[table], 1.0)]
            if table == "alerts":
                tiers = [(usual[table], self.least_share_of_episodes)]
            for conditions, share in tiers:
                match = " AND ".join([same(*KEYS[table].split()), *conditions])
                agreed = len(sql.sql(f"FROM a SEMI JOIN b ON {match}"))
                if not agreed or agreed < share * max(counts):
                    raise AssertionError(f"{table}: {agreed} of {counts} rows have {match}")
