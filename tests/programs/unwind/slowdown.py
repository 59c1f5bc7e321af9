"""Prints how much slower it runs while it is sampled. It switches the recorder on and off through two FIFOs.

A machine's speed drifts by more than sampling costs, so short spells with and without it take turns.
"""

import json
import statistics
import sys
import time

PAIRS = 150


def spell(command: str) -> float:
    print(command, file=control, flush=True)
    answers.readline()
    start = time.perf_counter()
    for _ in range(200):
        json.loads(json.dumps([{"a": [i, "b"]} for i in range(200)]))
    return time.perf_counter() - start


with open(sys.argv[1], "w") as control, open(sys.argv[2]) as answers:
    ratios = [spell("enable") / spell("disable") for _ in range(PAIRS)]
print(f"{100 * (statistics.median(ratios) - 1):.1f}%")
