"""The node stream in Python: `main.py bytewax|quix SETTINGS.json FOLDER`, in one process a core.

It prints the seconds from the first process being ready to read to the last commit.

Unlike soilflow it keeps no journal and no durable state of its nodes. It takes no late, repeated or
corrected data, makes no reading of a chirp that lacks a row or of a row that lacks a permittivity
and a chirp, fits no drift or orientation, refuses no capture, and forecasts nothing.
"""

import gc
import importlib
import json
import multiprocessing
import os
import socket
import sys
from contextlib import ExitStack
from multiprocessing.connection import wait
from pathlib import Path

import tables
from job import Job, Settings, warm
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
from watch import Rule


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


def main() -> None:
    engine = importlib.import_module(f"on_{sys.argv[1]}")
    given = json.loads(Path(sys.argv[2]).read_text())
    counts = {(topic, partition): count for topic, partition, count in given["counts"]}
    processes = min(len(os.sched_getaffinity(0)), len({partition for _, partition in counts}))
    settings = Settings(
        brokers=given["brokers"],
        folder=Path(sys.argv[3]),
        model=Path(given["model"]),
        nodes=given["nodes"],
        rule=Rule(**given["rule"]),
        counts=counts,
        processes=processes,
        addresses=free_addresses(processes),
    )
    threadpool_limits(1)
    warm(settings)
    # The collector would otherwise walk the libraries' objects again and again.
    gc.freeze()

    # Forked processes share the pages of the libraries and kernels that are loaded by now.
    fork = multiprocessing.get_context("fork")
    ready = fork.Barrier(processes)
    started, committed = fork.Array("d", processes), fork.Array("d", processes)

    def work(shard: int) -> None:
        if shard == 0:
            tables.create(settings.folder)
        ready.wait()
        job = Job(settings, shard)
        engine.run(job)
        started[shard], committed[shard] = job.started, job.committed

    workers = [fork.Process(target=work, args=[shard]) for shard in range(processes)]
    for worker in workers:
        worker.start()
    while running := [worker.sentinel for worker in workers if worker.is_alive()]:
        if any(worker.exitcode for worker in workers):
            for worker in workers:
                worker.kill()
        wait(running)
    if any(worker.exitcode for worker in workers):
        sys.exit("a process failed")
    print(max(committed[:]) - min(started[:]))


if __name__ == "__main__":
    main()
