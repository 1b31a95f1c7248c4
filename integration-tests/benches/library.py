"""One cross-validation of a spectral library with the default recipe."""

import numpy as np
from harness import RUNS, Farm, Result, median, scratch

ROWS = 200
WAVELENGTHS_NM = 400 + 12.6 * np.arange(166)
LIMIT_SECONDS = 30


def run() -> list[Result]:
    """Potassium follows the depth of a dip at 900 nm."""
    random = np.random.default_rng(0)
    level = random.random((ROWS, 1))
    soil = 0.1 + 0.25 * (1 - np.exp((400 - WAVELENGTHS_NM) / 700))
    dip = 0.1 * np.exp(-(((WAVELENGTHS_NM - 900) / 60) ** 2))
    spectra = soil * (1 - level * dip) + random.uniform(-0.01, 0.01, (ROWS, len(soil)))
    with scratch() as folder:
        farm, table, out = Farm.new(folder / "farm"), folder / "library.csv", folder / "out.csv"
        header = ",".join(["K", *(f"{nm:.1f}" for nm in WAVELENGTHS_NM)])
        rows = np.hstack([100 + 200 * level, spectra])
        np.savetxt(table, rows, fmt="%.5f", delimiter=",", header=header, comments="")
        command = ["evaluate", "soil", str(table), "--target", "K", "--out", str(out)]
        cost = median(farm.run(*command) for _ in range(RUNS))
        held_out = np.genfromtxt(out, delimiter=",", names=True)
    r2 = 1 - np.mean((held_out["predicted"] - held_out["observed"]) ** 2) / np.var(rows[:, 0])
    if len(held_out) != ROWS or not r2 > 0.5:
        raise RuntimeError(f"{len(held_out)} of {ROWS} rows were predicted, with R² {r2:.2f}")
    return [
        Result(
            f"Cross-validation of {ROWS} spectra",
            f"{cost.seconds:.1f} s",
            f"< {LIMIT_SECONDS} s",
            cost.seconds < LIMIT_SECONDS,
        )
    ]
