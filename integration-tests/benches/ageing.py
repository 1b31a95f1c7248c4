"""Whether a farm costs more after a year than after 36 days, and the time of its pages."""

import json
import statistics
import time
from pathlib import Path

import year
from harness import RUNS, Farm, Result
from year import NODES, START, STEP, STEPS_A_DAY, Live

# Enough for two checkpoints, and for merges of the two smaller sizes of file.
COMMITS = 80
MOST_GROWTH = 1.5
MOST_RESTART_SECONDS = 10
MOST_PAGE_SECONDS = 1
PAGES = [
    *["", "alerts", "nodes", "models", "inputs", "sql"],
    *["node?id=n500", "node?id=n500&range=year", "field?id=f07", "field?id=f07&range=month"],
]
# Each figure's name and format.
COSTS = [
    ("peak memory", "{:.0f} MiB"),
    ("restart", "{:.2f} s"),
    ("time for a commit of 1,000 readings", "{:.3f} s"),
    ("written for that commit", "{:.0f} KiB"),
]


def kernel_figure(live: Live, file: str, name: str) -> int:
    """The number after a name in one of the files that Linux keeps on a process."""
    return int(Path(f"/proc/{live.process.pid}/{file}").read_text().split(name)[1].split()[0])


def page_seconds(live: Live, page: str) -> float:
    started = time.perf_counter()
    if live.get(page) is None:
        raise RuntimeError(f"the page /{page} failed")
    return time.perf_counter() - started


def stored(farm: Farm) -> str:
    tables = [folder.name for folder in farm.table("").iterdir()]
    sizes = [Path(file).stat().st_size for name in tables for file in year.live_files(farm, name)]
    return f"{len(sizes)} files of {sum(sizes) >> 20} MiB"


def go_on(days: int) -> tuple[list[float], dict[str, list[float]], str]:
    """The farm's `COSTS` after so many days, the times of each page, and what it stores."""
    steps = range(days * STEPS_A_DAY, days * STEPS_A_DAY + COMMITS)
    now = START + steps.stop * STEP
    with year.aged(days) as farm:
        restarts = []
        for _ in range(RUNS):
            started = time.perf_counter()
            with year.running(farm, now):
                restarts.append(time.perf_counter() - started)
        with year.running(farm, now) as live:
            written = kernel_figure(live, "io", "\nwrite_bytes:")
            for count, step in enumerate(steps, 1):
                farm.write("inbox/probes/now.csv", year.readings(range(step, step + 1)))
                live.wait_for_metric(f'{{kind="probes"}} {count * len(NODES)}\n')
            written = kernel_figure(live, "io", "\nwrite_bytes:") - written
            peak_mib = kernel_figure(live, "status", "VmHWM:") / 1024
            pages = {page: [page_seconds(live, page) for _ in range(RUNS)] for page in PAGES}
            events = map(json.loads, live.log.read_text().splitlines())
            seconds = sum(event["seconds"] for event in events if event.get("event") == "commit")
        year.expect_readings(farm, steps.stop * len(NODES))
        costs = [peak_mib, statistics.median(restarts), seconds / COMMITS, written / 1024 / COMMITS]
        return costs, pages, stored(farm)


def run() -> list[Result]:
    young, young_pages, young_files = go_on(year.YOUNG_DAYS)
    old, old_pages, old_files = go_on(year.DAYS)
    ages = f"After {year.YOUNG_DAYS} and {year.DAYS} days"
    rate = year.DAYS * STEPS_A_DAY * len(NODES) / year.backlog_seconds()
    results = [
        Result(f"A backlog of {year.DAYS} days", f"{rate:,.0f} readings a second"),
        Result(f"{ages}: stored", f"{young_files}, and {old_files}"),
    ]
    for (name, form), before, after in zip(COSTS, young, old, strict=True):
        target, is_met = f"≤ {MOST_GROWTH}×", after <= before * MOST_GROWTH
        if name == "restart":
            target += f", and < {MOST_RESTART_SECONDS} s"
            is_met &= after < MOST_RESTART_SECONDS
        figure = f"{form.format(before)} and {form.format(after)}: {after / before:.2f}×"
        results.append(Result(f"{ages}: {name}", figure, target, is_met))
    for page, times in old_pages.items():
        before, after = statistics.median(young_pages[page]), statistics.median(times)
        figure = f"{before:.2f} s and {after:.2f} s ({times[0]:.2f} s the first time)"
        target = f"< {MOST_PAGE_SECONDS} s"
        results.append(Result(f"{ages}: /{page}", figure, target, after < MOST_PAGE_SECONDS))
    return results
