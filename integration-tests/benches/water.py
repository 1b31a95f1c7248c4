"""A day's weather for 1,000 nodes in fields with a crop, after 36 days and after a year."""

import json
import statistics
import time
from datetime import timedelta

import year
from harness import Farm, Result, scratch
from year import FIELDS, NODES, START, STEPS_A_DAY

MOST_SECONDS = 2
MOST_GROWTH = 1.5
# A node's stored state moves on every fourth day, so this takes in each kind of day alike.
NEW_DAYS = 8
# A crop that stands all year, so that every stored day has a balance.
CROP = "crop = 'pasture'\nfield_capacity = 0.32\nwilting_point = 0.12\n"


def weather(days: range, ahead: int = 0) -> str:
    """Some days as observed, and a forecast of those after them."""
    text = "station_id,lon,lat,time,issued,rain,tmax,tmin,rhmax,rhmin,solar,wind\n"
    for day in range(days.start, days.stop + ahead):
        date = (START + timedelta(days=day)).date()
        issued = year.stamp(START + timedelta(days=days.stop)) if day >= days.stop else ""
        rain = 18 if day % 11 == 0 else 0
        text += f"s,15,52,{date},{issued},{rain},{22 + day % 7},11,90,45,5,2\n"
    return text


def readings(days: range) -> str:
    """One a day. The models take daily means, so more would add nothing to their work."""
    steps = (day * STEPS_A_DAY for day in days)
    rows = (year.readings(range(step, step + 1)).partition("\n")[2] for step in steps)
    return "node_id,time,moisture\n" + "".join(rows)


def commits(live: year.Live) -> list[float]:
    events = map(json.loads, live.log.read_text().splitlines())
    return [event["seconds"] for event in events if event.get("event") == "commit"]


def settle(live: year.Live) -> list[float]:
    """The times of all commits so far, once none has come for longer than a pass is put off."""
    seen: list[float] | None = None
    while seen != (now := commits(live)):
        seen = now
        time.sleep(2.5)
    return now


def day_seconds(days: int) -> float:
    """The median time of the commits that one more day's weather and forecast cause."""
    with scratch() as folder:
        crops = "".join(f"[water.fields.f{field:02}]\n{CROP}" for field in range(FIELDS))
        farm = Farm.new(folder / "farm", year.RULES + crops)
        farm.write("fields.geojson", year.fields(FIELDS))
        places = (year.centre(number % FIELDS) for number in range(len(NODES)))
        rows = (f"{node},{lon},{lat},20\n" for node, (lon, lat) in zip(NODES, places, strict=True))
        farm.write("nodes.csv", "node_id,lon,lat,depth_cm\n" + "".join(rows))
        farm.write("inbox/weather/past.csv", weather(range(days)))
        farm.write("inbox/probes/past.csv", readings(range(days)))
        now, seconds = START + timedelta(days=days + NEW_DAYS), []
        farm.run("run", "--once", "--now", year.stamp(now))
        with year.running(farm, now) as live:
            for count, day in enumerate(range(days, days + NEW_DAYS), 1):
                farm.write(f"inbox/probes/{day}.csv", readings(range(day, day + 1)))
                live.wait_for_metric(f'{{kind="probes"}} {count * len(NODES)}\n')
                before = len(settle(live))
                farm.write(f"inbox/weather/{day}.csv", weather(range(day, day + 1), ahead=7))
                live.wait_for_metric(f'{{kind="weather"}} {count * 8}\n')
                seconds.append(sum(settle(live)[before:]))
        stored = farm.count("water_balance WHERE rain IS NOT NULL AND NOT forecast")
        if stored != (days + NEW_DAYS) * (len(NODES) + FIELDS):
            raise RuntimeError(f"water_balance has {stored} days with weather")
        return statistics.median(seconds)


def run() -> list[Result]:
    young, old = day_seconds(year.YOUNG_DAYS), day_seconds(year.DAYS)
    work = f"A day's weather for {len(NODES):,} nodes"
    return [
        Result(
            f"{work}, with {year.DAYS} days stored",
            f"{old:.2f} s",
            f"< {MOST_SECONDS} s",
            old < MOST_SECONDS,
        ),
        Result(
            f"{work}, against {year.YOUNG_DAYS} days stored",
            f"{young:.2f} s and {old:.2f} s: {old / young:.2f}×",
            f"≤ {MOST_GROWTH}×",
            old <= MOST_GROWTH * young,
        ),
    ]
