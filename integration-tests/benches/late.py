"""One reading that is half a year late, against deriving the farm's tables again."""

import os
from datetime import timedelta

import duckdb
import numpy as np
import year
from harness import RUNS, Cost, Farm, Result, median
from year import NODES, START, STEP, STEPS_A_DAY

REBUILDS = int(os.environ.get("REBUILDS", RUNS))
LEAST_RATIO = 100
NOW = ["--now", year.stamp(year.END)]
# Noon of the middle day. A late reading comes five minutes after it.
LATE_STEP = (year.DAYS - 1) // 2 * STEPS_A_DAY + STEPS_A_DAY // 2
WET = 0.25
# These may differ with the order of the input.
LOGS = {"observations", "rejects", "notifications"}


def take_in(farm: Farm, node: int, moisture: float, new_episodes: int) -> Cost:
    """Times a run on one late reading, and checks what came of it."""
    when = year.stamp(START + LATE_STEP * STEP + timedelta(minutes=5))
    episodes = f"alerts WHERE subject = '{NODES[node]}'"
    before = farm.count(episodes)
    row = f"{NODES[node]},{when},{moisture}"
    farm.write(f"inbox/probes/late-{node}.csv", f"node_id,time,moisture\n{row}\n")
    cost = farm.run("run", "--once", *NOW)
    is_stored = farm.count(f"readings WHERE node_id = '{NODES[node]}' AND time = '{when}'") == 1
    if not is_stored or farm.count(episodes) != before + new_episodes:
        raise RuntimeError(f"{row} should be stored, and add {new_episodes} episodes of alerts")
    return cost


def checksums(farm: Farm) -> dict[str, object]:
    """The count and the sum of hashes of each derived table's rows."""
    query = "SELECT count(*), sum(hash(stored)) FROM read_parquet(?) AS stored"
    tables = {folder.name for folder in farm.table("").iterdir()} - LOGS
    with duckdb.connect() as connection:
        return {
            table: connection.execute(query, [files]).fetchone()
            for table in tables
            if (files := year.live_files(farm, table))
        }


def run() -> list[Result]:
    ahead = year.moisture(range(LATE_STEP, LATE_STEP + 20 * STEPS_A_DAY))
    # A wet reading splits a dry spell in two, which changes the node's state for the rest of it.
    # The longest spells cost the most.
    dry_steps = np.argmax(ahead >= year.DRY_BELOW, axis=1)
    nodes = np.argsort(-dry_steps, kind="stable").tolist()
    plain, splitting = [], []
    with year.aged() as farm:
        for dry, moist in zip(nodes[:RUNS], reversed(nodes), strict=False):
            plain.append(take_in(farm, moist, round(ahead[moist, :2].mean(), 4), new_episodes=0))
            splitting.append(take_in(farm, dry, WET, new_episodes=1))
        incremental = checksums(farm)
        rebuild = median(farm.run("rebuild", *NOW) for _ in range(REBUILDS))
        if (rebuilt := checksums(farm)) != incremental:
            raise RuntimeError(f"the runs left {incremental}, and a rebuild gives {rebuilt}")
    return [
        Result(
            f"One late reading that {effect}, with {year.DAYS} days stored",
            f"{cost.seconds:.2f} s against {rebuild.seconds:.0f} s for a rebuild: "
            f"{rebuild.seconds / cost.seconds:.0f}×",
            f"≥ {LEAST_RATIO}×",
            rebuild.seconds >= LEAST_RATIO * cost.seconds,
        )
        for effect, cost in [
            ("splits an alert's episode", median(splitting)),
            ("changes no alert", median(plain)),
        ]
    ]
