"""librdkafka's mock cluster as the benchmarks' broker, and the most that it can deliver."""

import ctypes
import os
import socket
import struct
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import confluent_kafka as kafka  # type: ignore[import-untyped]
from harness import KEEP_BUFFERS

# The mock cluster silently drops a partition's oldest messages beyond this.
PARTITION_BYTES = 5 * 2**20
# With two, the broker fills one answer while the other is read.
CONNECTIONS = 2
FETCH_BYTES = 2**20

Partition = tuple[str, int]


@dataclass(frozen=True)
class Message:
    topic: str
    partition: int
    key: bytes
    value: bytes
    headers: dict[str, Any] = field(default_factory=dict)


@contextmanager
def broker(topics: dict[str, int]) -> Iterator[str]:
    """Runs a broker on loopback, with so many partitions of each topic. Yields its address."""
    command = [sys.executable, __file__, *(f"{name}={count}" for name, count in topics.items())]
    pipe, env = subprocess.PIPE, os.environ | KEEP_BUFFERS
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as child:
        address = child.stdout.readline().decode().strip() if child.stdout else ""
        if not address:
            raise RuntimeError("the mock cluster did not start")
        yield address


def serve(topics: dict[str, int]) -> None:
    """Serves until standard input closes, so that the broker cannot outlive its benchmark."""
    libraries = Path(kafka.__file__).parents[1] / "confluent_kafka.libs"
    rd = ctypes.CDLL(str(next(libraries.glob("librdkafka*"))))
    rd.rd_kafka_new.restype = rd.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    rd.rd_kafka_conf_new.restype = ctypes.c_void_p
    rd.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

    settings = ctypes.c_void_p(rd.rd_kafka_conf_new())
    rd.rd_kafka_conf_set(settings, b"log_level", b"3", None, ctypes.c_size_t(0))
    client = ctypes.c_void_p(rd.rd_kafka_new(0, settings, None, ctypes.c_size_t(0)))
    cluster = ctypes.c_void_p(rd.rd_kafka_mock_cluster_new(client, 1))
    for name, partitions in topics.items():
        if rd.rd_kafka_mock_topic_create(cluster, name.encode(), partitions, 1):
            raise RuntimeError(f"cannot create the topic {name}")
    print(rd.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)
    sys.stdin.read()


def preload(address: str, messages: Iterable[Message]) -> dict[Partition, int]:
    """Sends to empty topics in full batches, and gives the count that each partition holds."""
    producer = kafka.Producer({"bootstrap.servers": address, "linger.ms": 60_000})
    counts: Counter[Partition] = Counter()
    for message in messages:
        counts[message.topic, message.partition] += 1
        where: dict[str, Any] = {"partition": message.partition, "headers": message.headers}
        try:
            producer.produce(message.topic, message.value, message.key, **where)
        except BufferError:
            producer.flush(60)
            producer.produce(message.topic, message.value, message.key, **where)
    producer.flush(60)

    consumer = kafka.Consumer({"bootstrap.servers": address, "group.id": "preload"})
    for partition, count in counts.items():
        held = consumer.get_watermark_offsets(kafka.TopicPartition(*partition), timeout=10)
        if held != (0, count):
            raise RuntimeError(f"{partition} was sent {count} messages, and holds offsets {held}")
    consumer.close()
    return dict(counts)


def ceiling_seconds(address: str, counts: dict[Partition, int]) -> float:
    """The time to fetch all that `preload` sent over bare sockets, and drop it undecoded."""
    shares = [dict(list(counts.items())[first::CONNECTIONS]) for first in range(CONNECTIONS)]
    started = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(drain, [address] * CONNECTIONS, shares))
    return time.perf_counter() - started


def drain(address: str, counts: dict[Partition, int]) -> None:
    """Speaks version 4 of Kafka's Fetch, to one partition at a time."""
    host, port = address.split(":")
    answer = memoryview(bytearray(PARTITION_BYTES))
    with socket.create_connection((host, int(port))) as link:
        for (topic, partition), count in counts.items():
            name, offset = topic.encode(), 0
            # Key, version, correlation, no client id; no replica, no wait, sizes, isolation.
            head = struct.pack(">hhihiiiib", 1, 4, 0, -1, -1, 0, 1, FETCH_BYTES, 0)
            head += struct.pack(">ih", 1, len(name)) + name
            while offset < count:
                request = head + struct.pack(">iiqi", 1, partition, offset, FETCH_BYTES)
                link.sendall(struct.pack(">i", len(request)) + request)
                size = int.from_bytes(link.recv(4, socket.MSG_WAITALL))
                # The first record batch follows 48 bytes of fixed fields and the topic's name.
                at = 48 + len(name)
                if link.recv_into(answer, size, socket.MSG_WAITALL) != size or size <= at:
                    raise RuntimeError(f"no messages from {topic} {partition} at {offset}")
                while at < size:
                    base, length, last_delta = struct.unpack_from(">qi11xi", answer, at)
                    offset, at = base + last_delta + 1, at + 12 + length


if __name__ == "__main__":
    serve({name: int(count) for name, count in (topic.split("=") for topic in sys.argv[1:])})
