"""Simulated soil that dries and is irrigated, and the VNIR rows of nodes in it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

SCALE = float(os.environ.get("SCALE", "1"))
BANDS = [f"vnir_{nm}" for nm in (460, 620, 1200, 1300, 1450, 1550, 1650)]
# Moisture, permittivity and voltages: the trends of the SoilX lab blends, as `simulate` has them.
DRY = np.array([0.1, 9.0, 2.0, 2.0, 0.2, 1.2, 0.25, 0.7, 0.25])
WET = np.array([0.3, 17.0, 1.8, 1.7, 0.2, 0.9, 0.10, 0.6, 0.10])


@dataclass(frozen=True)
class Season:
    """The arrays are by reading, then by node."""

    nodes: list[str]
    times: NDArray[np.datetime64]
    permittivity: NDArray[np.float64]
    volts: NDArray[np.float64]

    @staticmethod
    def simulate(nodes: int, readings: int, every_seconds: int) -> "Season":
        """It ended a month ago, so nobody is told of its alerts. SCALE shrinks the nodes."""
        rng, nodes = np.random.default_rng(0), max(round(nodes * SCALE), 2)
        seconds = np.arange(readings)[:, None] * every_seconds
        seconds = seconds + np.arange(nodes) * every_seconds // nodes
        end = np.datetime64("now", "D") - np.timedelta64(30, "D")
        start = end - np.timedelta64(readings * every_seconds, "s")
        period_hours = rng.uniform(45, 65, nodes)
        since_hours = (seconds / 3600 + rng.uniform(0, period_hours)) % period_hours
        moisture = rng.uniform(0.13, 0.17, nodes) + 0.16 * np.exp(-since_hours / 25)
        sensed = DRY[1:] + (WET - DRY)[1:] * ((moisture - DRY[0]) / (WET - DRY)[0])[..., None]
        sensed *= rng.normal(1, 0.005, sensed.shape)
        names = [f"node-{node:04}" for node in range(nodes)]
        return Season(names, start + seconds.astype("m8[s]"), sensed[..., 0], sensed[..., 1:])

    def rows(self, with_permittivity: bool) -> Iterator[tuple[int, bytes]]:
        """Each row's node and JSON, in order of time."""
        for times, permittivities, volts in zip(
            self.times, self.permittivity, self.volts, strict=True
        ):
            stamps = np.datetime_as_string(times, timezone="UTC").tolist()
            for node, bands in enumerate(volts.round(4).tolist()):
                row: dict[str, Any] = {"node_id": self.nodes[node], "time": stamps[node]}
                row.update(zip(BANDS, bands, strict=True))
                if with_permittivity:
                    row["permittivity"] = round(float(permittivities[node]), 3)
                yield node, orjson.dumps(row)
