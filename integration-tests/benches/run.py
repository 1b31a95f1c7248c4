"""Speed and memory of the release binary, beside its peers and against its targets.

`make bench` runs every benchmark, and `make bench ONLY=captures` one. A missed target fails.
"""

import importlib
import sys

from harness import RUNS, Result

# Each name with its module.
BENCHMARKS = {
    "captures": "captures",
    "radio": "radio_kernel",
    "vnir": "vnir",
    "scene": "lead_map",
    "patches": "patches",
    "years": "ageing",
    "late": "late",
    "latency": "latency",
    "queries": "queries",
    "footprint": "footprint",
    "kriging": "kriging",
    "library": "library",
    "zones": "zones",
    "photos": "photos",
    "scaling": "scaling",
    "water": "water",
    "rates": "rates",
}


def line(result: Result) -> str:
    verdict = f" (target {result.target}: {'met' if result.is_met else 'MISSED'})"
    return f"{result.work}: {result.figure}{verdict if result.target else ''}"


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {' '.join(BENCHMARKS)}")
    missed = []
    for name in names or BENCHMARKS:
        print(f"\n{name}, as the median of {RUNS}", flush=True)
        for result in importlib.import_module(BENCHMARKS[name]).run():
            print(f"  {line(result)}", flush=True)
            missed += [] if result.is_met else [result.work]
    if missed:
        print(f"\nMissed: {'; '.join(missed)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
