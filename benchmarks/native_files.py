"""A week of Axivity CWA at 100 Hz through `kt.load`, against scikit-digital-health's reader."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import compare, timed_process
from tests.native_files import cwa_blocks, cwa_header, sway

HOUR_ROWS = 360_000
# Prints the seconds of a first call, which imports what it needs, and of a second one.
TIMED = """
import sys, time
{imports}
for _ in range(int(sys.argv[2])):
    wall, cpu = time.perf_counter(), time.process_time()
    {call}
    print(time.perf_counter() - wall, time.process_time() - cpu)
"""
OURS = TIMED.format(imports="from kinetrust import load", call="load(sys.argv[1])")
THEIRS = TIMED.format(
    imports="from skdh.io import ReadCwa", call="ReadCwa().predict(file=sys.argv[1], tz_name='UTC')"
)
MEASURES = {
    "a process that imports and reads": "s",
    "its peak memory": "GB",
    "the first call": "s",
    "the first call's processor time": "s",
    "a second call": "s",
    "a second call's processor time": "s",
}


def write_week(path, hours=168):
    """Hours of movement and of rest, from a sensor that runs 1% slow and drifts."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(cwa_header())
        for hour in range(hours):
            rows = hour * HOUR_ROWS + np.arange(HOUR_ROWS)
            seconds = rows / 99 + 20 * np.sin(rows / (24 * HOUR_ROWS) * 2 * np.pi)
            moving = sway(seconds, rng.uniform(0.5, 2)) if hour % 24 < 16 else sway([hour / 7])
            acc = moving + rng.normal(0, 0.01, (3, HOUR_ROWS))
            # The AX3 resolves 1/64 g at its usual range of 8 g.
            file.write(cwa_blocks(np.rint(acc * 64) / 64, seconds, first_number=rows[0] // 120))


def measure(script, path, python):
    seconds, memory, _ = timed_process("-c", script, path, 1, python=python)
    calls = timed_process("-c", script, path, 2, python=python)[2]
    return [seconds, memory, *map(float, calls.split())]


def main():
    peer = os.environ.get("PEER_PYTHON", sys.executable)
    with TemporaryDirectory() as folder:
        write_week(path := Path(folder) / "week.cwa")
        runs = [
            (measure(OURS, path, sys.executable), measure(THEIRS, path, peer)) for _ in range(3)
        ]
    for (what, unit), ours, theirs in zip(MEASURES.items(), *np.min(runs, axis=0), strict=True):
        compare(what, ours, "scikit-digital-health", theirs, unit)
