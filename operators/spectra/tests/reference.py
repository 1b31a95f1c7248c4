"""Prints a HYPERVIEW patch's features as JSON, by NumPy, SciPy and PyWavelets.

Usage: reference.py WAVELENGTHS.csv PATCH.npz...
"""

import json
import sys

import numpy as np
import pywt  # type: ignore[import-untyped]
from scipy import fft, linalg  # type: ignore[import-untyped]


def features(path: str, wavelengths_nm: list[float]) -> dict[str, object]:
    """Every feature as a list of arrays, each to be compared on its own scale."""
    patch = np.load(path)
    reflectance = (patch["data"].astype(np.float32) / np.float32(1e4)).astype(float)
    cube = np.ma.masked_array(reflectance, patch["mask"])
    mean = cube.mean(axis=(1, 2)).filled()
    curves = [mean]
    for _ in range(3):
        curves.append(np.gradient(curves[-1], wavelengths_nm))
    singular = np.array([linalg.svdvals(band)[:5] for band in cube.filled(0.0)])
    spectrum = fft.rfft(mean)
    arrays = {
        "mean": [mean],
        "derivatives": curves[1:],
        "wavelet": pywt.wavedec(mean, "dmey", level=4),
        "fourier": [spectrum.real, spectrum.imag],
        "singular_values": singular.T,
        "singular_ratios": (singular[:, 1:] / singular[:, :-1]).T,
    }
    return {name: [row.tolist() for row in rows] for name, rows in arrays.items()}


def main() -> None:
    """One object per patch, in the order given."""
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    json.dump([features(path, table[:, 1].tolist()) for path in sys.argv[2:]], sys.stdout)


if __name__ == "__main__":
    main()
