"""The job on a Bytewax cluster, which keeps the offsets in its recovery store."""

from datetime import timedelta
from typing import Any

import bytewax.operators as op
import confluent_kafka as kafka  # type: ignore[import-untyped]
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from job import BATCH_CAPTURES, BATCH_ROWS, CHIRPS, COMMIT_SECONDS, Job

Batch = tuple[list[tuple[bytes, bytes]], list[bytes]]
Offsets = dict[tuple[str, int], int]


class Reader(StatefulSourcePartition[tuple[str, Batch], Offsets]):
    def __init__(self, job: Job, offsets: Offsets) -> None:
        settings, own = job.settings, job.start()
        self.job, self.left = job, job.left
        self.size = BATCH_CAPTURES if (CHIRPS, 0) in settings.counts else BATCH_ROWS
        fixed = {"bootstrap.servers": settings.brokers, "enable.auto.commit": False}
        self.consumer = kafka.Consumer(settings.consumer() | fixed | {"group.id": "peer"})
        self.consumer.assign([kafka.TopicPartition(*key, offsets.get(key, 0)) for key in own])

    def next_batch(self) -> list[tuple[str, Batch]]:
        if not self.left:
            raise StopIteration
        captures, lines = [], []
        for message in self.consumer.consume(min(self.size, self.left), 0.01):
            if message.error():
                raise kafka.KafkaException(message.error())
            if message.topic() == CHIRPS:
                captures.append((dict(message.headers())["sigmf"], message.value()))
            else:
                lines.append(message.value())
        self.left -= len(captures) + len(lines)
        return [(str(self.job.shard), (captures, lines))]

    def snapshot(self) -> Offsets:
        positions = self.consumer.position(self.consumer.assignment())
        return {(at.topic, at.partition): max(at.offset, 0) for at in positions}

    def close(self) -> None:
        self.consumer.close()


class Source(FixedPartitionedSource[tuple[str, Batch], Offsets]):
    """One consumer a process. Bytewax's own opens one a partition, and wraps each message."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def list_parts(self) -> list[str]:
        return [str(self.job.shard)]

    def build_part(self, step_id: str, for_part: str, resume_state: Offsets | None) -> Reader:
        return Reader(self.job, resume_state or {})


class Writer(StatefulSinkPartition[Batch, None]):
    def __init__(self, job: Job) -> None:
        self.job = job

    def write_batch(self, values: list[Batch]) -> None:
        for batch in values:
            self.job.take(*batch)

    def snapshot(self) -> None:
        self.job.commit()


class Sink(FixedPartitionedSink[Batch, None]):
    """Each batch stays in the process that read it, so none is pickled."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.parts = sorted(map(str, range(job.settings.processes)))

    def list_parts(self) -> list[str]:
        return [str(self.job.shard)]

    def part_fn(self, item_key: str) -> int:
        return self.parts.index(item_key)

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> Writer:
        return Writer(self.job)


def run(job: Job) -> None:
    flow = Dataflow("nodes")
    op.output("tables", op.input("kafka", flow, Source(job)), Sink(job))
    # The first process holds the only partition of the recovery store.
    store = job.settings.folder / f"recovery-{job.shard}"
    store.mkdir()
    if job.shard == 0:
        init_db_dir(store, 1)  # type: ignore[no-untyped-call]
    cli_main(  # type: ignore[no-untyped-call]
        flow,
        process_id=job.shard,
        addresses=job.settings.addresses,
        epoch_interval=timedelta(seconds=COMMIT_SECONDS),
        recovery_config=RecoveryConfig(store),  # type: ignore[no-untyped-call]
    )
