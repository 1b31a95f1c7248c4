"""soilflow's shipped node model in NumPy: moisture by the lab curve, and 3CL."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIGNATURE = b"soilflow node model\x01"
CEILINGS = np.array([1.0, 1e6, 1e6, 1e6, 1e6, 1e6])
WATER_BAND = 4
# So many rows stay in the processor's cache, and take OpenBLAS's path for small matrices.
CHUNK_ROWS = 120

# The file is in postcard's format, in which the count of 256 units takes two bytes.
UNIT = np.dtype([("incoming", "<f4", 9), ("outgoing", "<f4", 32)])
READOUT = np.dtype([("direction", "<f8", 32), ("origin", "<f8"), ("scales", "<f8", 3)])
MEMBER = np.dtype([("", "V2"), ("units", UNIT, 256), ("bias", "<f4", 32), ("readouts", READOUT, 6)])
ERRORS = [(name, "<f8") for name in ("mae", "baseline_mae", "r2", "half_width", "coverage")]
FIGURES = np.dtype([("rows", "u1"), *ERRORS, ("validated", "?")])


class Estimates(NamedTuple):
    value: Array
    low: Array
    high: Array
    validated: Array


def bounded(value: Array, half_width: Array, ceiling: Array | float, validated: Array) -> Estimates:
    value = np.clip(value, 0, ceiling)
    low, high = np.maximum(value - half_width, 0), np.minimum(value + half_width, ceiling)
    return Estimates(value, low, high, validated)


def topp(permittivity: Array) -> Array:
    """Topp, Davis and Annan (1980)."""
    return -0.053 + permittivity * (0.0292 + permittivity * (-5.5e-4 + permittivity * 4.3e-6))


class Model:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes().removeprefix(SIGNATURE)
        checksum, body = content[:32].decode(), content[32:]
        layout = [
            ("", "u1"),
            ("knots", "<f8", (body[0], 2)),
            ("water_line", "<f8", 2),
            ("", "u1"),
            ("members", MEMBER, 8),
            ("ranges", "<f8", (6, 2)),
            ("mean_labels", "<f8", 6),
            ("permittivity", "<f8", 2),
            ("volts", "<f8", (7, 2)),
            ("least_contrast", "<f8"),
            ("figures", FIGURES, 18),
            ("root_sigma", "<f8"),
        ]
        (self.file,) = np.frombuffer(body, np.dtype(layout))
        self.id = f"node-{checksum[:12]}"
        members, readouts = self.file["members"], self.file["members"]["readouts"]
        self.hidden = members["units"]["incoming"].transpose(0, 2, 1).copy()
        self.output = members["units"]["outgoing"].copy()
        self.bias = members["bias"][:, None].copy()
        self.directions = readouts["direction"].transpose(0, 2, 1).astype(np.float32, order="C")
        self.origins = readouts["origin"][:, None].astype(np.float32)
        self.scales = readouts["scales"].transpose(2, 0, 1)[:, :, None].astype(np.float32)

    def root_permittivity(self, volts: Array) -> Array:
        """√ε from the 1450 nm voltage."""
        intercept, slope = self.file["water_line"]
        return np.asarray(np.clip(intercept + slope * volts[:, WATER_BAND], 1, 9))

    def is_plausible(self, volts: Array) -> Array:
        low, high = self.file["volts"].T[:, :, None]
        bands = np.ascontiguousarray(volts.T)
        in_range = ((low <= bands) & (bands <= high)).all(axis=0) & (bands[WATER_BAND] > 0)
        return np.asarray(in_range & (np.ptp(bands, axis=0) > self.file["least_contrast"]))

    def lab_curve(self, permittivity: Array) -> Array:
        roots, moistures = self.file["knots"].T
        permittivity = np.maximum(permittivity, 1)
        beyond = topp(permittivity) - topp(np.clip(permittivity, roots[0] ** 2, roots[-1] ** 2))
        return np.asarray(np.interp(np.sqrt(permittivity), roots, moistures) + beyond).clip(0, 1)

    def estimate(
        self, permittivity: Array, sigma: Array, volts: Array
    ) -> tuple[Estimates, Estimates]:
        """Moisture, and 3CL's six properties. Voltages stand in for a permittivity of NaN."""
        inferred, plausible = np.isnan(permittivity), self.is_plausible(volts)
        permittivity = np.where(inferred, self.root_permittivity(volts) ** 2, permittivity)
        figures, (least, most) = self.file["figures"], self.file["permittivity"]
        source = inferred.astype(np.intp)

        wetter, drier = (self.lab_curve(permittivity + z * sigma) for z in (1.645, -1.645))
        half_width = np.hypot(figures["half_width"][3 * source], (wetter - drier) / 2)
        half_width += np.abs(topp(permittivity) - topp(np.clip(permittivity, least, most))) / 2
        is_soil = np.where(inferred, plausible, (permittivity >= 2) & (permittivity <= 50))
        validated = figures["validated"][3 * source] & is_soil
        moisture = bounded(self.lab_curve(permittivity), half_width, 1.0, validated)

        inputs = np.column_stack([permittivity, volts, np.ones(len(volts))]).astype(np.float32)
        chunks = range(0, len(inputs), CHUNK_ROWS)
        values = np.concatenate([self.contrastive(inputs[at : at + CHUNK_ROWS]) for at in chunks])
        values = np.clip(values, *self.file["ranges"].T)
        familiar = plausible & (permittivity >= 0.9 * least) & (permittivity <= 1.1 * most)
        by_source = figures[6:].reshape(2, 6)
        validated = by_source["validated"][source] & familiar[:, None]
        return moisture, bounded(values, by_source["half_width"][source], CEILINGS, validated)

    def contrastive(self, inputs: Array) -> Array:
        embeddings = np.empty((len(self.hidden), len(inputs), 32), np.float32)
        # NumPy's maximum is quicker against an array than against a number.
        zeros = np.zeros((len(inputs), 256), np.float32)
        for hidden, output, embedding in zip(self.hidden, self.output, embeddings, strict=True):
            active = inputs @ hidden
            np.matmul(np.maximum(active, zeros, out=active), output, out=embedding)
        embeddings += self.bias
        lengths = np.sqrt(np.einsum("mre,mre->mr", embeddings, embeddings))[..., None]
        scores = embeddings @ self.directions / lengths - self.origins
        constant, above, below = self.scales
        return np.asarray((constant + scores * np.where(scores > 0, above, below)).mean(axis=0))
