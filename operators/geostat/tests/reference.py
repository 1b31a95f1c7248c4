"""Kriges with PyKrige: reads a case as JSON from the first argument, prints means and variances."""

import json
import sys

import numpy as np
from numpy.typing import NDArray
from pykrige.ok import OrdinaryKriging  # type: ignore[import-untyped]


def matern(parameters: list[float], lag: NDArray[np.float64]) -> NDArray[np.float64]:
    """Matérn's variogram with a smoothness of 3/2, which PyKrige lacks."""
    partial_sill, range_m, nugget = parameters
    scaled = 4.75 * lag / range_m
    return nugget + partial_sill * (1 - (1 + scaled) * np.exp(-scaled))


def main() -> None:
    """Prints one mean and variance for each of the case's targets."""
    case = json.loads(sys.argv[1])
    variogram = case["variogram"]
    nugget = variogram["sill"] * variogram["nugget_share"]
    partial_sill, range_m = variogram["sill"] - nugget, variogram["range_m"]
    custom = variogram["shape"] == "Matern"
    kriging = OrdinaryKriging(
        *np.transpose(case["points"]),
        case["values"],
        variogram_model="custom" if custom else variogram["shape"].lower(),
        variogram_function=matern if custom else None,
        variogram_parameters=[partial_sill, range_m, nugget]
        if custom
        else {"psill": partial_sill, "range": range_m, "nugget": nugget},
        anisotropy_scaling=variogram["anisotropy"],
        anisotropy_angle=np.degrees(variogram["direction_rad"]),
    )
    means, variances = kriging.execute(
        "points",
        *np.transpose(case["targets"]),
        backend="loop",
        n_closest_points=case["neighbours"],
    )
    print(json.dumps(list(zip(means.tolist(), variances.tolist(), strict=True))))


if __name__ == "__main__":
    main()
