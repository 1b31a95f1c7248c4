"""What is kept of each node: its newest trusted moisture, and its episodes of dry soil."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

NEVER = -1
FIRED, RESOLVED = 1, 2
READING = np.dtype(
    [("time", "i8"), ("value", "f8"), ("low", "f8"), ("high", "f8"), ("is_inferred", "?")]
)


class Rule(NamedTuple):
    name: str
    below: float
    clear_at: float
    hold_seconds: int


class Watch:
    def __init__(self, nodes: list[str], rule: Rule) -> None:
        self.nodes, self.rule = nodes, rule
        self.since, self.has_fired = np.full(len(nodes), NEVER), np.zeros(len(nodes), bool)
        self.latest = np.zeros(len(nodes), READING)
        self.alerts: list[dict[str, Any]] = []
        self.open: dict[int, dict[str, Any]] = {}

    def observe(self, nodes: Array, readings: Array) -> None:
        """Takes trusted readings, each node's in order of time."""
        name, below, clear_at, hold_seconds = self.rule
        limits, state = (below, clear_at, hold_seconds * 10**6), (self.since, self.has_fired)
        events, starts = advance(nodes, readings, limits, *state, self.latest)
        for row in np.flatnonzero(events):
            node, (time, value, low, high, _) = int(nodes[row]), readings[row].item()
            if events[row] == RESOLVED:
                self.open.pop(node)["resolved_at"] = time
                continue
            node_id, started_at = self.nodes[node], int(starts[row])
            episode = f"{name} {node_id} {started_at}".encode()
            self.open[node] = {
                "rule": name,
                "subject": node_id,
                "started_at": started_at,
                "fired_at": time,
                "node_id": node_id,
                "property": "moisture",
                "value": value,
                "direction": "below",
                "threshold": below,
                "basis": "estimated",
                "low": low,
                "high": high,
                "severity": "warning",
                "alert_id": hashlib.blake2b(episode, digest_size=6).hexdigest(),
            }
            self.alerts.append(self.open[node])


@njit(cache=True)
def advance(
    nodes: Array,
    readings: Array,
    limits: tuple[float, float, int],
    since: Array,
    has_fired: Array,
    latest: Array,
) -> tuple[Array, Array]:
    """What each reading does to its node's episode, and the starts of those that fire."""
    below, clear_at, hold_us = limits
    events, starts = np.zeros(len(nodes), np.int8), np.zeros(len(nodes), np.int64)
    for row, node in enumerate(nodes):
        time, value = readings[row]["time"], readings[row]["value"]
        latest[node] = readings[row]
        if has_fired[node]:
            if value >= clear_at:
                events[row], has_fired[node], since[node] = RESOLVED, False, NEVER
        elif value < below:
            if since[node] == NEVER:
                since[node] = time
            if time >= since[node] + hold_us:
                events[row], starts[row], has_fired[node] = FIRED, since[node], True
        else:
            since[node] = NEVER
    return events, starts
