"""From a corrected lab result to its revised rate, and the report, on a farm of 200 fields."""

import json
import random
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime

import confluent_kafka as kafka  # type: ignore[import-untyped]
import year
from broker import broker
from harness import ROOT, RUNS, Farm, Result, scratch

FIELDS = 200
ZONES = 4
SIDE_DEGREES = 0.004
TOPIC = "soil.samples"
MOST_SECONDS = 1
MOST_REPORT_SECONDS = 60
NOW = datetime(2026, 10, 1, tzinfo=UTC)
HEADER = (
    "sample_id,field_id,zone,date,depth (cm),pH,Olsen P (mg/kg),K NH4NO3 (mg/kg),Mg (mg/kg),OM (%)"
)
ATTRIBUTES = {"crop": "winter wheat", "straw": "removed", "land_use": "arable", "soil_type": "clay"}
LIME = "SELECT rate FROM rates WHERE name = 'lime' AND field_id = %s AND zone = 1"


def feature(field: int, left: float, right: float, properties: dict[str, str]) -> object:
    """The part of a field between two shares of its width."""
    west, south = 0.005 * (field % 20), 52 + 0.005 * (field // 20)
    x0, x1, north = west + left * SIDE_DEGREES, west + right * SIDE_DEGREES, south + SIDE_DEGREES
    ring = [[x0, south], [x1, south], [x1, north], [x0, north], [x0, south]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def collection(features: list[object]) -> str:
    return json.dumps({"type": "FeatureCollection", "features": features})


def row(field: int, zone: int, ph: float) -> str:
    rng = random.Random(field * ZONES + zone)
    others = rng.randint(5, 40), rng.randint(50, 300), rng.randint(30, 150), rng.randint(2, 6)
    return f"{field}-{zone},f{field},{zone},2026-09-01,0-15,{ph}," + ",".join(map(str, others))


def fill(farm: Farm) -> None:
    """Every zone has a composite, and all are of one date, which is the dearest to correct."""
    zones = [(field, zone) for field in range(FIELDS) for zone in range(1, ZONES + 1)]
    fields = [feature(n, 0, 1, {"field_id": f"f{n}"} | ATTRIBUTES) for n in range(FIELDS)]
    strips = [feature(n, (z - 1) / ZONES, z / ZONES, {"zone": str(z)}) for n, z in zones]
    farm.write("fields.geojson", collection(fields))
    farm.write("zones.geojson", collection(strips))
    farm.run("run", "--once")
    farm.run("zones", "lock", "--from", farm.root / "zones.geojson")
    farm.write(
        "inbox/samples/lab.csv", "\n".join([HEADER, *(row(n, z, 6.2) for n, z in zones), ""])
    )
    farm.run("run", "--once")
    if (rates := farm.count("rates WHERE rate IS NOT NULL")) != 3 * len(zones):
        raise RuntimeError(f"there are {rates} rates")


def delays(live: year.Live, fields: range, deliver: Callable[[int, str], object]) -> list[float]:
    """Corrects a pH from 6.2 to 5.5 in each field, and times the lime's change from 4 to 10 t/ha."""
    seconds = []
    with live.connect() as connection:

        def is_revised(field: int) -> bool:
            return connection.execute(LIME, [f"f{field}"]).fetchall() == [(10,)]

        for field in fields:
            if is_revised(field):
                raise RuntimeError("the rate was revised before its result")
            started = time.perf_counter()
            deliver(field, f"{HEADER}\n{row(field, 1, 5.5)}\n")
            live.wait_for("the rate", lambda: is_revised(field))  # noqa: B023
            seconds.append(time.perf_counter() - started)
            time.sleep(1)
    return seconds


def run() -> list[Result]:
    examples = [ROOT / "docs/recommendations" / f"ahdb-{name}.toml" for name in ("lime", "cereals")]
    settings = "".join(path.read_text() for path in examples)
    with scratch() as folder, broker({TOPIC: 1}) as address:
        farm = Farm.new(folder / "farm", settings)
        fill(farm)
        farm.write("farm.toml", f'{settings}\n[kafka]\nbrokers = "{address}"\n')
        producer = kafka.Producer({"bootstrap.servers": address, "linger.ms": 0})
        producer.list_topics(TOPIC, timeout=60)
        with year.running(farm, NOW, "--postgres", "127.0.0.1:0") as live:
            live.wait_for_metric(f'kafka_lag{{topic="{TOPIC}"}}')
            sent = delays(live, range(RUNS), lambda _, sheet: producer.produce(TOPIC, sheet))
            producer.flush()
            saved = delays(
                live,
                range(RUNS, 2 * RUNS),
                lambda field, sheet: farm.write(f"inbox/samples/fix-{field}.csv", sheet),
            )
        report = farm.run("export", "report", "--out", folder / "report.html")
        megabytes = (folder / "report.html").stat().st_size / 1e6
    size = f"{FIELDS} fields of {ZONES} zones"
    return [
        Result(
            f"A corrected result from Kafka to its rate in SQL, on {size}",
            f"{statistics.median(sent):.2f} s ({max(sent):.2f} s at worst)",
            f"< {MOST_SECONDS} s",
            max(sent) < MOST_SECONDS,
        ),
        Result(
            "The same from the inbox, where a sheet must first rest for a second",
            f"{statistics.median(saved):.2f} s ({max(saved):.2f} s at worst)",
        ),
        Result(
            f"The report on {size}",
            f"{report.seconds:.1f} s, {megabytes:.1f} MB",
            f"< {MOST_REPORT_SECONDS} s",
            report.seconds < MOST_REPORT_SECONDS,
        ),
    ]
