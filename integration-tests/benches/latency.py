"""From Kafka's produce call to a row in SQL, at 1,000 readings a second, on a year's tables."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import confluent_kafka as kafka  # type: ignore[import-untyped]
import numpy as np
import year
from broker import broker
from harness import RUNS, Result
from numpy.typing import NDArray
from year import END, NODES, STEPS_A_DAY, Live

TOPIC = "soil.probes"
PARTITIONS = 8
RUN_SECONDS = 20
MOST_P99_SECONDS = 2
POLL_SECONDS = 0.05
PATIENCE_SECONDS = 120
SECOND = timedelta(seconds=1)
SINCE = "SELECT time, node_id FROM readings WHERE time >= %s"

# The clock's reading, by second of measurement time and node.
Moments = NDArray[np.float64]


def produce(address: str, seconds: range) -> Moments:
    """Sends each node's reading of each second, evenly spaced, and gives when."""
    producer = kafka.Producer({"bootstrap.servers": address})
    producer.list_topics(TOPIC, timeout=PATIENCE_SECONDS)
    step = year.DAYS * STEPS_A_DAY
    levels = year.moisture(range(step, step + 1))[:, 0]
    sent = np.empty((len(seconds), len(NODES)))
    started = time.perf_counter()
    for row, second in enumerate(seconds):
        when = year.stamp(END + second * SECOND)
        for column, node in enumerate(NODES):
            moisture = round(levels[column] + second % 7 * 1e-4, 4)
            message = json.dumps({"node_id": node, "time": when, "moisture": moisture})
            time.sleep(max(0, started + row + column / len(NODES) - time.perf_counter()))
            sent[row, column] = time.perf_counter()
            producer.produce(TOPIC, message.encode(), node.encode())
    if sent[-1, -1] - started > 1.02 * len(seconds):
        raise RuntimeError("the producer fell behind its rate")
    if producer.flush(PATIENCE_SECONDS):
        raise RuntimeError("the broker did not take every message")
    return sent


def watch(live: Live, seconds: range) -> Moments:
    """Polls until every reading has been in an answer, and gives when each first was."""
    seen = np.full((len(seconds), len(NODES)), np.inf)
    rows = {END + second * SECOND: row for row, second in enumerate(seconds)}
    columns = {node: column for column, node in enumerate(NODES)}
    deadline = time.perf_counter() + len(seconds) + PATIENCE_SECONDS
    with live.connect() as connection:
        while missing := [when for when, row in rows.items() if np.isinf(seen[row]).any()]:
            if time.perf_counter() > deadline:
                raise RuntimeError(f"{np.isinf(seen).sum()} readings never became visible")
            time.sleep(POLL_SECONDS)
            answer = connection.execute(SINCE, [missing[0]], binary=True).fetchall()
            now = time.perf_counter()
            found = [rows[when] for when, _ in answer], [columns[node] for _, node in answer]
            seen[found] = np.minimum(seen[found], now)
    return seen


def run() -> list[Result]:
    delays = []
    with year.aged() as farm, broker({TOPIC: PARTITIONS}) as address:
        farm.write("farm.toml", f'{year.RULES}[kafka]\nbrokers = "{address}"\n')
        now = END + RUNS * RUN_SECONDS * SECOND
        with year.running(farm, now, "--postgres", "127.0.0.1:0") as live:
            live.wait_for_metric(f'kafka_lag{{topic="{TOPIC}"}}')
            for first in range(0, RUNS * RUN_SECONDS, RUN_SECONDS):
                seconds = range(first, first + RUN_SECONDS)
                with ThreadPoolExecutor(1) as pool:
                    sent = pool.submit(produce, address, seconds)
                    delays.append(watch(live, seconds) - sent.result())
        year.expect_readings(farm, (year.DAYS * STEPS_A_DAY + RUNS * RUN_SECONDS) * len(NODES))
    p99s = [float(np.percentile(run, 99)) for run in delays]
    p99 = statistics.median(p99s)
    return [
        Result(
            f"Produce to visible in SQL, at 1,000 readings a second, after {year.DAYS} days",
            f"p99 {p99:.2f} s ({max(p99s):.2f} s in the worst run); p50 {np.median(delays):.2f} s",
            f"p99 ≤ {MOST_P99_SECONDS} s",
            p99 <= MOST_P99_SECONDS,
        )
    ]
