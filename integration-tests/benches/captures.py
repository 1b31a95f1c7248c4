"""Captures from Kafka to committed tables, against the Python peer and on one worker."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import orjson
from agreement import Agreement
from broker import Message, broker, preload
from harness import RUNS, Result, median, scratch
from numpy.typing import NDArray
from season import Season
from stream import CORES, Race, Stream

# Each node has a partition, which holds 70 captures within the broker's limit.
NODES = 720
PACKETS = 70
EVERY_SECONDS = 3600
WORK = "Captures from Kafka to committed tables"

SPREADING_FACTOR, BANDWIDTH_HZ, SAMPLE_RATE_HZ, CARRIER_HZ = 9, 125e3, 250e3, 915e6
CHIRPS_PER_ANTENNA, SNR_DB, CRYSTAL_PPM = 1.5, 10, 20
CHIPS = 2**SPREADING_FACTOR
CHIRP_SAMPLES = round(CHIPS * SAMPLE_RATE_HZ / BANDWIDTH_HZ)
SAMPLES = round(15.5 * CHIRP_SAMPLES)
SPACING_WAVELENGTHS = 0.132 * CARRIER_HZ / 299_792_458
# Antennas 2, 3 and 4 seen from antenna 1, which is on top (SoilX, equation 10).
EDGES = np.array([[2, 0, -(8**0.5)], [-1, -(3**0.5), -(8**0.5)], [-1, 3**0.5, -(8**0.5)]]) / 12**0.5


def packet(rng: np.random.Generator) -> tuple[NDArray[np.complex64], NDArray[np.int64]]:
    """A node's packet, with its crystal's error, and the antenna that sends each sample."""
    error = rng.uniform(-CRYSTAL_PPM, CRYSTAL_PPM) * 1e-6
    samples = np.arange(SAMPLES) + rng.random()
    chirps = samples / CHIRP_SAMPLES * (1 + error)
    # Eight up-chirps, the sync word 0x12, two and a quarter down-chirps, and the payload.
    is_down = (chirps >= 10) & (chirps < 12.25)
    whole, part = np.divmod(np.where(chirps < 12.25, chirps, chirps + 0.75), 1)
    symbol = np.array([*[0] * 8, 8, 16, 0, 0, 0, *rng.integers(CHIPS, size=4)])[whole.astype(int)]
    chip = part * CHIPS
    turns = chip * ((chip / 2 + symbol) / CHIPS - 0.5) - np.maximum(chip + symbol - CHIPS, 0)
    turns = np.where(is_down, -turns, turns) + samples * error * CARRIER_HZ / SAMPLE_RATE_HZ
    turn = (chirps / CHIRPS_PER_ANTENNA).astype(np.int64)
    return np.exp(2j * np.pi * turns).astype(np.complex64), np.where(turn < 4, turn, 0)


def header(node_id: str, time: np.datetime64) -> bytes:
    about = {
        "core:datatype": "ci16_le",
        "core:extensions": [{"name": "soilflow", "optional": True, "version": "1.0.0"}],
        "core:sample_rate": SAMPLE_RATE_HZ,
        "core:version": "1.2.0",
        "soilflow:bandwidth": BANDWIDTH_HZ,
        "soilflow:chirps_per_antenna": CHIRPS_PER_ANTENNA,
        "soilflow:node_id": node_id,
        "soilflow:spreading_factor": SPREADING_FACTOR,
    }
    segment = {"core:datetime": f"{time}Z", "core:frequency": CARRIER_HZ, "core:sample_start": 0}
    return orjson.dumps({"annotations": [], "captures": [segment], "global": about})


def captures(season: Season) -> Iterator[Message]:
    """Of upright nodes, each with its own gateway. A capture comes 2 s before its VNIR row."""
    rng = np.random.default_rng(1)
    noise_power = SAMPLE_RATE_HZ / BANDWIDTH_HZ / 10 ** (SNR_DB / 10)
    amplitude = 0.3 * 2**15 / np.sqrt(1 + noise_power)
    # Each capture takes a stretch of this, since fresh noise would take longer than the benchmark.
    noise = rng.normal(0, amplitude * np.sqrt(noise_power / 2), 2**23).astype(np.float32)
    for node, node_id in enumerate(season.nodes):
        waveform, antennas = packet(rng)
        level = np.cos(np.radians(rng.uniform(2, 60))) * np.exp(2j * np.pi * rng.random())
        for time, permittivity in zip(
            season.times[:, node], season.permittivity[:, node], strict=True
        ):
            # Snell's law: the wave's level part is the same in the soil as in the air.
            wave = [level.real, level.imag, np.sqrt(permittivity - abs(level) ** 2)]
            turns = np.append(0, SPACING_WAVELENGTHS * EDGES @ wave) + rng.random()
            gains = (amplitude * np.exp(2j * np.pi * turns)).astype(np.complex64)
            at, lead = rng.integers(len(noise) - 2 * SAMPLES), rng.uniform(0.2, 1.8) * CHIRP_SAMPLES
            iq = noise[at : at + 2 * SAMPLES].copy()
            iq.view(np.complex64)[int(lead) :] += (waveform * gains[antennas])[: -int(lead)]
            sigmf = {"sigmf": header(node_id, time - np.timedelta64(2, "s"))}
            yield Message("soil.chirps", node, node_id.encode(), iq.astype("<i2").tobytes(), sigmf)


def scaling(stream: Stream, race: Race, total: int) -> list[Result]:
    """One worker leaves the other core to the threads that read and commit, unless it is pinned."""
    two = race.ours if len(CORES) == 2 else median(stream.soilflow(2) for _ in range(RUNS))

    def against_one(is_pinned: bool) -> tuple[str, float]:
        one = median(stream.soilflow(1, is_pinned) for _ in range(RUNS))
        ratio = one.seconds / two.seconds
        rates = f"{total / two.seconds:,.0f} captures a second; one {total / one.seconds:,.0f}"
        return f"{rates}: {ratio:.2f}×", ratio

    (pinned, ratio), (free, _) = against_one(is_pinned=True), against_one(is_pinned=False)
    return [
        Result("Two workers, against one on one core", pinned, "≥ 1.7×", ratio >= 1.7),
        Result("Two workers, against one with every core", free),
    ]


def run() -> list[Result]:
    season = Season.simulate(NODES, PACKETS, EVERY_SECONDS)
    total = season.times.size
    rows = (
        Message("soil.vnir", node, season.nodes[node].encode(), row)
        for node, row in season.rows(with_permittivity=False)
    )
    # Only soilflow allows for drift, so the two receivers weigh the same noise differently. A
    # reading at a limit can then fall on either side of it, which moves an episode's start or end.
    agreement = Agreement(
        total,
        radians=0.03,
        permittivity=0.1,
        moisture=0.003,
        estimate=0.02,
        episode_seconds=2 * EVERY_SECONDS,
        least_share_of_episodes=0.95,
    )
    topics = dict.fromkeys(["soil.chirps", "soil.vnir"], len(season.nodes))
    with broker(topics) as address, scratch() as folder:
        counts = preload(address, chain(captures(season), rows))
        stream = Stream(address, counts, season.nodes, folder)
        race = Race.run(stream, agreement.check)
        is_lean = race.ours.peak_mib <= race.peer.peak_mib / 2
        return [
            *race.results(WORK, total, 2),
            Result(f"{WORK}: memory", race.memory(), "≤ 0.5×", is_lean),
            *scaling(stream, race, total),
        ]
