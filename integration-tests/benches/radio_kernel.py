"""The radio kernel alone, on one core, against one FFT pass over the same samples.

The receiver gets each capture once, as bytes. The FFT (rustfft, single precision, a chirp long)
gets the same samples as floats that are in the cache already, and the best of three tries.
"""

import json
import math
import statistics
from typing import Any

from harness import RELEASE, RUNS, Result, measure

MOST_PASSES = 5.0
# The link of the stream benchmark, and the one with the fewest samples for its fit.
JUDGED = ("SF9", "SF7")
# A phase may be this many of its reported standard errors from the one that was sent.
MOST_SIGMAS = 6.0
MOST_SIGMA_RAD = 0.25
MOST_REFUSED = 0.05
MOST_PERMITTIVITY_ERROR = 0.03

Json = dict[str, Any]


def check_phases(link: Json) -> None:
    if link["measured"].count(None) > MOST_REFUSED * len(link["sent"]):
        raise RuntimeError(f"{link['name']}: {link['measured'].count(None)} captures were refused")
    for sent, phases in zip(link["sent"], link["measured"], strict=True):
        if phases is None:
            continue
        pairs = zip(sent, phases["radians"], strict=True)
        error = max(abs(math.remainder(a - b, math.tau)) for a, b in pairs)
        if error > MOST_SIGMAS * phases["sigma_rad"] or phases["sigma_rad"] > MOST_SIGMA_RAD:
            raise RuntimeError(f"{link['name']}: sent {sent}, measured {phases}")


def check_permittivities(nodes: list[Json]) -> None:
    pairs = [pair for node in nodes for pair in zip(node["true"], node["found"], strict=True)]
    errors = [abs(found / true - 1) for true, found in pairs if found is not None]
    if len(errors) < (1 - MOST_REFUSED) * len(pairs) or max(errors) > MOST_PERMITTIVITY_ERROR:
        raise RuntimeError(f"{len(errors)} of {len(pairs)} permittivities were found, some wrong")


def kernel(runs: list[Json]) -> Result:
    """The median over the captures, and then over the runs."""
    own, fft = (
        statistics.median(statistics.median(run[side]) for run in runs)
        for side in ("measure_us", "fft_us")
    )
    figure = f"{own:.1f} µs against {fft:.1f} µs: {own / fft:.1f} FFT passes"
    work = f"The radio kernel ({runs[0]['name']})"
    if not runs[0]["name"].startswith(JUDGED):
        return Result(work, figure)
    return Result(work, figure, f"≤ {MOST_PASSES:g} passes", own / fft <= MOST_PASSES)


def per_packet_us(nodes: list[Json], work: str) -> float:
    return float(sum(node[work] for node in nodes) / sum(len(node["true"]) for node in nodes))


def run() -> list[Result]:
    command = [RELEASE / "examples" / "radio_speed"]
    runs = [json.loads(measure(command).printed) for _ in range(RUNS)]
    for printed in runs:
        for link in printed["links"]:
            check_phases(link)
        check_permittivities(printed["nodes"])
    links = zip(*(printed["links"] for printed in runs), strict=True)
    orient, choose = (
        statistics.median(per_packet_us(printed["nodes"], work) for printed in runs)
        for work in ("orient_us", "choose_us")
    )
    packets = len(runs[0]["nodes"][0]["true"])
    return [
        *(kernel(list(link)) for link in links),
        Result(f"Orientation, over a node's first {packets} packets", f"{orient:.1f} µs a packet"),
        Result("Choosing a permittivity", f"{choose:.2f} µs a packet"),
    ]
