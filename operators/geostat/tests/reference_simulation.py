"""Simulates a block with GSTools: reads a case as JSON, prints its means and shares over a limit.

GSTools' `CondSRF` scales a free field by the kriging variance, which gets each point right but not
their covariances. So its free fields are conditioned here with its ordinary kriging.
"""

import json
import sys

import gstools  # type: ignore[import-untyped]
import numpy as np

REALISATIONS = 2000
MODES = 128


def main() -> None:
    """Prints the block's mean in each realisation, and its share over the limit."""
    case = json.loads(sys.argv[1])
    variogram = case["variogram"]
    nugget = variogram["sill"] * variogram["nugget_share"]
    model = gstools.Exponential(
        dim=2,
        var=variogram["sill"] - nugget,
        nugget=nugget,
        len_scale=variogram["range_m"] / 3,
        anis=1 / variogram["anisotropy"],
        angles=variogram["direction_rad"],
    )
    points, targets = np.transpose(case["points"]), np.transpose(case["targets"])
    samples = points.shape[1]
    units = np.eye(samples)
    weights = np.array([gstools.krige.Ordinary(model, points, one)(targets)[0] for one in units])

    # Each target stands for many spots, each with its own nugget.
    spots = np.sqrt(nugget) * np.random.default_rng(1).normal(size=(targets.shape[1], 100))
    noise = np.sqrt(nugget) * np.random.default_rng(2).normal(size=(REALISATIONS, samples))
    model.nugget = 0
    generator = gstools.SRF(model, mode_no=MODES)
    means, shares = [], []
    for seed in range(REALISATIONS):
        free = generator(np.hstack([points, targets]), seed=seed)
        field = free[samples:] + (case["values"] - free[:samples] - noise[seed]) @ weights
        means.append(field.mean())
        shares.append((field[:, None] + spots > case["limit"]).mean())
    print(json.dumps([means, shares]))


if __name__ == "__main__":
    main()
