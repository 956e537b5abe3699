"""A week of Axivity CWA at 100 Hz through `kt.load`, against scikit-digital-health's reader."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import compare, timed_process
from tests.native_files import cwa_blocks, cwa_header, sway

HOUR_ROWS = 360_000
# Each prints the seconds that the call took, on the wall and on the processor.
TIMED = (
    "import sys, time; {imports}; wall, cpu = time.perf_counter(), time.process_time(); {call};"
    "print(time.perf_counter() - wall, time.process_time() - cpu)"
)
OURS = TIMED.format(imports="from kinetrust import load", call="load(sys.argv[1])")
THEIRS = TIMED.format(
    imports="from skdh.io import ReadCwa", call="ReadCwa().predict(file=sys.argv[1], tz_name='UTC')"
)


def write_week(path, hours=168):
    """Hours of movement and of rest, from a sensor that runs 1% slow and drifts, as real ones do."""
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


def best_of(script, path, python, repeats=3):
    runs = [timed_process("-c", script, path, python=python) for _ in range(repeats)]
    wall, cpu = np.min([[*map(float, output.split()[-2:])] for *_, output in runs], axis=0)
    return wall, cpu, min(whole for whole, *_ in runs), max(memory for _, memory, _ in runs)


def main():
    with TemporaryDirectory() as folder:
        write_week(path := Path(folder) / "week.cwa")
        ours = best_of(OURS, path, sys.executable)
        theirs = best_of(THEIRS, path, os.environ.get("PEER_PYTHON", sys.executable))
    measures = ["the call", "its processor time", "the process, with imports", "peak memory"]
    for what, mine, other, unit in zip(measures, ours, theirs, ["s", "s", "s", "GB"], strict=True):
        compare(what, mine, "scikit-digital-health", other, unit)
