"""Many small files without a header, as DSADS has them, against `np.loadtxt` alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kinetrust as kt
from benchmarks.common import compare, timed

PATTERN = "a{label}/p{subject}/s{trial}.txt"
COLUMNS = "{torso,right_arm,left_arm,right_leg,left_leg}_{acc,gyro,mag}_{x,y,z}"


def write_segments(folder):
    """Write 320 files of 5 s at 25 Hz, from five devices of nine channels."""
    rng = np.random.default_rng(0)
    level = np.tile([9.3, 2.5, 1.8, 0, 0, 0, -0.7, 0.2, 0.4], 5)
    for activity, person, segment in np.ndindex(4, 8, 10):
        phase = 2 * np.pi * (1 + 0.3 * activity) * np.arange(125)[:, None] / 25
        motion = rng.uniform(0.1, 1, 45) * np.sin(phase + rng.uniform(0, 2 * np.pi, 45))
        path = folder / f"a{activity}" / f"p{person}" / f"s{segment}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, level + motion + rng.normal(0, 0.05, motion.shape), "%.5g", ",")


def main():
    with TemporaryDirectory() as name:
        write_segments(folder := Path(name))
        theirs, _ = timed(lambda: [np.loadtxt(p, delimiter=",") for p in folder.rglob("*.txt")], 7)
        for what, columns in [("as they are", None), ("with --columns", COLUMNS)]:
            options = {"pattern": PATTERN, "rate_hz": 25, "columns": columns}
            ours, data = timed(lambda options=options: kt.load(folder, **options), 7)
            assert [recording.samples.shape for recording in data] == [(45, 125)] * 320
            compare(f"320 files of 125 by 45, {what}", ours, "np.loadtxt", theirs)
