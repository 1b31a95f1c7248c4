"""VNIR rows from Kafka, through 3CL and alerts, to committed tables."""

from agreement import Agreement
from broker import Message, broker, preload
from harness import Result, scratch
from season import Season
from stream import Race, Stream

NODES = 1000
READINGS = 500
EVERY_SECONDS = 900
# Enough to hold all rows within the broker's limit.
PARTITIONS = 32
WORK = "VNIR rows through 3CL and alerts to tables"


def run() -> list[Result]:
    season = Season.simulate(NODES, READINGS, EVERY_SECONDS)
    rows, partitions = season.times.size, min(PARTITIONS, len(season.nodes))
    messages = (
        Message("soil.vnir", node % partitions, season.nodes[node].encode(), row)
        for node, row in season.rows(with_permittivity=True)
    )
    # Only 3CL differs by more than rounding, since its encoders work in single precision.
    agreement = Agreement(rows, permittivity=1e-12, moisture=1e-12, estimate=1e-4)
    with broker({"soil.vnir": partitions}) as address, scratch() as folder:
        stream = Stream(address, preload(address, messages), season.nodes, folder)
        race = Race.run(stream, agreement.check)
    return [*race.results(WORK, rows, 2), Result(f"{WORK}: memory", race.memory())]
