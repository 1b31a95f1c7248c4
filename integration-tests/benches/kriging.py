"""From a lab sheet of 10,000 samples to its maps, with fitting."""

import land
import numpy as np
from harness import RUNS, Result, median, scratch

SAMPLES = 10_000
MOST_SECONDS = 60
MOST_MIB = 1024


def run() -> list[Result]:
    random = np.random.default_rng(1)
    columns, rows = random.random((2, SAMPLES)) * land.SIDE_PIXELS
    lead = (90 + 60 * np.sin(columns / 50) * np.cos(rows / 65)) * random.uniform(0.9, 1.1, SAMPLES)
    costs = []
    with scratch() as folder:
        for _ in range(RUNS):
            farm = land.new_farm(folder / "farm")
            land.send_sheet(farm, columns, rows, lead)
            costs.append(farm.run("run", "--once"))
            complete = "validated AND area_over_limit_high_ha IS NOT NULL"
            found = farm.count("maps"), farm.count(f"field_estimates WHERE {complete}")
            if found != (5, land.FIELDS):
                raise RuntimeError(f"there are {found[0]} layers and {found[1]} field estimates")
    cost = median(costs)
    return [
        Result(
            f"{SAMPLES:,} samples kriged, from lab sheet to maps",
            f"{cost.seconds:.1f} s, {cost.peak_mib:.0f} MiB",
            f"< {MOST_SECONDS} s, < 1 GiB",
            cost.seconds < MOST_SECONDS and cost.peak_mib < MOST_MIB,
        )
    ]
