"""The binary's size, and the memory of a small farm that has nothing to do."""

import time

import psutil
import year
from harness import SOILFLOW, Farm, Result, scratch

FIELDS, NODES, DAYS = 4, 20, 7
MOST_BINARY_MB, MOST_IDLE_MB = 150, 120
IDLE_SECONDS = 12


def idle_mb(farm: Farm) -> float:
    """Resident, after the start and a look at the dashboard."""
    with year.running(farm, year.START + DAYS * year.STEPS_A_DAY * year.STEP) as live:
        live.wait_for("the first page", lambda: live.get(""))
        time.sleep(IDLE_SECONDS)
        return psutil.Process(live.process.pid).memory_info().rss / 1e6


def run() -> list[Result]:
    lines = year.readings(range(DAYS * year.STEPS_A_DAY)).splitlines(keepends=True)
    places = (year.centre(number % FIELDS) for number in range(NODES))
    listed = (f"{node},{lon},{lat}\n" for node, (lon, lat) in zip(year.NODES, places, strict=False))
    with scratch() as folder:
        farm = Farm.new(folder / "farm", year.RULES)
        farm.write("fields.geojson", year.fields(FIELDS))
        farm.write("nodes.csv", "node_id,lon,lat\n" + "".join(listed))
        farm.write("inbox/probes/week.csv", "".join(lines[: 1 + NODES * DAYS * year.STEPS_A_DAY]))
        farm.run("run", "--once", "--now", year.stamp(year.END))
        idle = idle_mb(farm)
    size = SOILFLOW.stat().st_size / 1e6
    work = f"Memory of an idle farm with {FIELDS} fields and {NODES} probes"
    return [
        Result("The binary", f"{size:.0f} MB", f"≤ {MOST_BINARY_MB} MB", size <= MOST_BINARY_MB),
        Result(work, f"{idle:.0f} MB", f"≤ {MOST_IDLE_MB} MB", idle <= MOST_IDLE_MB),
    ]
