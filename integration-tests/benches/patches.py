"""Features and estimates of patches like HYPERVIEW's, against peers/patches.py.

Both sides start with the same patches and the same fitted model in memory, and time themselves.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import pywt  # type: ignore[import-untyped]
from harness import RELEASE, RUNS, Result, measure, scratch
from numpy.typing import NDArray

EXAMPLE = RELEASE / "examples" / "patches"
PEER = Path(__file__).parent / "peers" / "patches.py"
RECIPE = "default+paper-no-encoder"
# Boosting on 2,494 features is slow to train, so few patches are known.
KNOWN, NEW = 100, 200
WAVELENGTHS_NM = np.linspace(462.08, 938.37, 150)
# As in HYPERVIEW's training set.
SMALLEST_SIDE, SMALLEST_SHARE = 11, 650 / 1732
# P₂O₅, K, Mg and pH: the lowest value, the range, and the wavelength that each darkens.
LOWEST, RANGE = np.array([35, 120, 80, 6]), np.array([100, 220, 140, 1.5])
DIPS = np.exp(-(((WAVELENGTHS_NM - np.array([[520], [640], [760], [880]])) / 45) ** 2))
TARGET = 5

Floats = NDArray[np.float64]


def outline(side: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """A disc around a sampling point, or a field that lies askew. Each fills about two thirds."""
    if side == SMALLEST_SIDE:
        y, x = np.mgrid[-5:6, -5:6] + random.uniform(-0.5, 0.5, (2, 1, 1))
        return np.asarray(x * x + y * y < 25)
    stretch = random.uniform(0.75, 1.33)
    y, x = np.meshgrid(
        np.linspace(-1, 1, round(side * stretch)),
        np.linspace(-1, 1, round(side / stretch)),
        indexing="ij",
    )
    skew = random.uniform(0.05, 0.5) * random.choice([-1, 1])
    reach = (1 + skew**2) / (1 + abs(skew))
    return np.asarray((abs(x + skew * y) < reach) & (abs(y - skew * x) < reach))


def simulate(folder: Path, count: int, seed: int) -> Floats:
    """Writes patches and their lab values, and gives the true values."""
    random = np.random.default_rng(seed)
    smallest = round(count * SMALLEST_SHARE)
    spread = statistics.NormalDist(np.log(55), 0.55)
    larger = [
        np.exp(spread.inv_cdf(at / (count - smallest))) for at in np.r_[0.5 : count - smallest]
    ]
    sides = random.permutation([SMALLEST_SIDE] * smallest + larger)
    masks = [outline(side, random) for side in sides]
    levels = random.random((count, len(DIPS)))
    cubes = []
    for mask, level in zip(masks, levels, strict=True):
        soil = (WAVELENGTHS_NM - 350) / 2200 * (1 - 0.08 * level @ DIPS) * random.uniform(0.8, 1.2)
        # Damp and dry stretches, clods, and the sensor's noise in each band.
        drift = random.normal(size=mask.shape).cumsum(0).cumsum(1)
        shade = 1 + 0.06 * (drift - drift.mean()) / drift.std() + random.normal(0, 0.03, mask.shape)
        cube = 0.006 * (random.random((len(soil), mask.size), np.float32) - 0.5)
        cubes.append((cube + np.outer(np.float32(soil), np.float32(shade))).ravel())
    folder.mkdir()
    np.save(folder / "wavelengths.npy", WAVELENGTHS_NM)
    np.save(folder / "shapes.npy", [mask.shape for mask in masks])
    np.save(folder / "usable.npy", np.concatenate([mask.ravel() for mask in masks]))
    np.save(folder / "reflectance.npy", np.concatenate(cubes))
    unexplained = random.uniform(-0.3, 0.3, levels.shape)
    np.save(folder / "lab.npy", LOWEST + RANGE * (levels + unexplained))
    return np.asarray(LOWEST + RANGE * levels)


def check_features(folder: Path) -> None:
    """Each array of each patch agrees to a millionth of its largest value."""
    bands = len(WAVELENGTHS_NM)
    theirs = np.load(folder / "peer-features.npy")
    ours = np.load(folder / "soilflow-features.npy").reshape(theirs.shape)
    wavelet = [bands]
    for _ in range(4):
        wavelet.append(pywt.dwt_coeff_len(wavelet[-1], pywt.Wavelet("dmey"), "symmetric"))
    # Lengths, and how many arrays are interleaved: singular values and ratios are judged by rank.
    spectral = [bands] * 4 + [wavelet[4], *wavelet[:0:-1], bands + 2]
    layout = [(length, 1) for length in spectral] + [(bands, 5), (bands, 4), (16 * bands, 1)]
    start = 0
    for length, ranks in layout:
        found, expected = (
            side[:, start : start + length * ranks].reshape(NEW, length, ranks)
            for side in (ours, theirs)
        )
        error = (abs(found - expected).max(1) / abs(expected).max(1)).max()
        if not error <= 1e-6:
            raise RuntimeError(f"the features from column {start} differ by {error:.1e}")
        start += length * ranks


def check_estimates(folder: Path, truth: Floats) -> None:
    """Values and intervals agree to a thousandth of the property's range, and flags exactly.

    Rounding in a feature can send a patch down another branch of a tree.
    """
    theirs = np.load(folder / "peer-estimates.npy")
    ours = np.load(folder / "soilflow-estimates.npy").reshape(theirs.shape)
    error = (abs(ours - theirs)[..., :3] / RANGE[:, None]).max()
    if not error <= 1e-3 or (ours[..., 3] != theirs[..., 3]).any():
        raise RuntimeError(f"the flags differ, or the estimates, by {error:.1e} of their range")
    r2 = 1 - ((ours[..., 0] - truth) ** 2).mean(0) / truth.var(0)
    if not (r2 > 0.7).all():
        raise RuntimeError(f"the estimates miss the planted values: R² {r2}")


def run() -> list[Result]:
    with scratch() as folder:
        simulate(folder / "known", KNOWN, seed=0)
        truth = simulate(folder / "new", NEW, seed=1)
        measure([EXAMPLE, "train", folder, RECIPE])
        sides: list[list[str | Path]] = [[EXAMPLE, "predict"], [sys.executable, PEER]]
        runs = [
            [measure([*side, folder]).printed.split()[-2:] for side in sides] for _ in range(RUNS)
        ]
        check_features(folder)
        check_estimates(folder, truth)
    seconds = np.array(runs, float)

    def compare(stages: slice) -> tuple[str, float]:
        ours, theirs = 1000 * np.median(seconds[..., stages].sum(2), axis=0)
        return f"{ours:.1f} ms against {theirs:.1f} ms: {theirs / ours:.1f}×", float(theirs / ours)

    figure, ratio = compare(np.s_[:])
    return [
        Result(f"Features and estimates of {NEW} patches", figure, f"≥ {TARGET}×", ratio >= TARGET),
        Result("Their features alone", compare(np.s_[:1])[0]),
        Result("Their estimates alone", compare(np.s_[1:])[0]),
    ]
