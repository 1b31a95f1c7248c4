"""The job as a Quix Streams application, whose checkpoints flush a sink and commit offsets."""

from typing import Any

from confluent_kafka import TopicPartition  # type: ignore[import-untyped]
from job import BATCH_CAPTURES, BATCH_ROWS, CHIRPS, COMMIT_SECONDS, Job
from quixstreams import Application
from quixstreams.models import Topic, TopicAdmin, TopicConfig, TopicManager
from quixstreams.sinks import BaseSink


class App(Application):
    def assign(self, job: Job) -> None:
        """In place of joining a group, whose members the mock cluster can keep waiting a minute."""

        def subscribe(topics: list[Topic], on_assign: Any, **_: Any) -> None:
            self._consumer._topics = {topic.name: topic for topic in topics}
            on_assign(self._consumer, [TopicPartition(*key, 0) for key in job.start()])

        self._consumer.subscribe = subscribe  # type: ignore[assignment, method-assign]


class Topics(TopicManager):
    """The mock cluster lacks the request by which Quix would ask for a topic's settings."""

    def _fetch_topic(self, topic: Topic) -> Topic:
        partitions = self._admin.list_topics()[topic.name].partitions
        found = Topic(topic.name)
        found.broker_config = TopicConfig(len(partitions), 1)
        return found


class Sink(BaseSink):
    """Quix has no batched operator, and its `BatchingSink` would hold all of a checkpoint's IQ."""

    def __init__(self, job: Job, app: Application) -> None:
        super().__init__()
        self.job, self.app = job, app
        self.captures: list[tuple[bytes, bytes]] = []
        self.lines: list[bytes] = []

    def add(
        self,
        value: Any,
        key: Any,
        timestamp: int,
        headers: Any,
        topic: str,
        partition: int,
        offset: int,
    ) -> None:
        if topic == CHIRPS:
            self.captures.append((dict(headers)["sigmf"], value))
        else:
            self.lines.append(value)
        captures, lines = len(self.captures), len(self.lines)
        if captures == BATCH_CAPTURES or lines == BATCH_ROWS or captures + lines == self.job.left:
            self.hand_over()

    def hand_over(self) -> None:
        self.job.take(self.captures, self.lines)
        self.captures, self.lines = [], []
        if not self.job.left:
            self.app.stop()

    def flush(self) -> None:
        self.hand_over()
        self.job.commit()


def run(job: Job) -> None:
    settings, group = job.settings, "peer"
    app = App(
        settings.brokers,
        consumer_group=group,
        commit_interval=COMMIT_SECONDS,
        consumer_extra_config=settings.consumer(),
        state_dir=settings.folder / f"state-{job.shard}",
        topic_manager=Topics(TopicAdmin(settings.brokers), group),
        loglevel="WARNING",
        broker_availability_timeout=0,
    )
    app.assign(job)
    sink = Sink(job, app)
    for name in sorted({topic for topic, _ in settings.counts}):
        app.dataframe(app.topic(name, value_deserializer="bytes")).sink(sink)
    app.run()
