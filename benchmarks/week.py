"""A week of CWA at 100 Hz to daily totals, against scikit-digital-health's calibration and wear."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kinetrust as kt
from benchmarks.common import compare, timed_process
from kinetrust.preprocessing.wear import stretches
from tests.native_files import cwa_blocks, cwa_header
from tests.wearing import Wearer

PEER = "scikit-digital-health"
GAIN, OFFSET = np.array([[1.03], [0.97], [1.015]]), np.array([[0.04], [-0.025], [0.06]])
# Minutes of each day. No breath is simulated, since the peer would take that rest for non-wear.
DAY = [("walking", 190), ("sitting", 120), ("walking", 60), ("table", 70), ("walking", 250)]
DAY += [("sitting", 90), ("table", 140), ("walking", 40), ("night", 480)]
# These print the days, the unworn stretches and the worn ones.
DAILY = "import sys, kinetrust as kt; print(kt.predict(sys.argv[2], sys.argv[1]).days.write_json())"
OURS = """
import json, sys, kinetrust as kt
[week] = kt.load(sys.argv[1])
print(json.dumps([[end / week.rate_hz for end in stretch] for stretch in week.unworn]))
"""
THEIRS = """
import json, sys
from skdh.io import ReadCwa
from skdh.preprocessing import AccelThresholdWearDetection, CalibrateAccelerometer
week = ReadCwa().predict(file=sys.argv[1], tz_name="UTC")
week |= CalibrateAccelerometer().predict(time=week["time"], accel=week["accel"], fs=week["fs"])
wear = AccelThresholdWearDetection(apply_setup_criteria=False).predict(
    time=week["time"], accel=week["accel"], fs=week["fs"]
)["wear"]
print(json.dumps((week["time"][wear] - week["time"][0]).tolist()))
"""


def write_week(path, days=7):
    """Write a sensor that is off by `GAIN` and `OFFSET`, and runs 1% slow. Give its non-wear."""
    person, row, unworn = Wearer(rate_hz=100), 0, []
    with path.open("wb") as file:
        file.write(cwa_header())
        for doing, minutes in DAY * days:
            acc = getattr(person, doing)(minutes) * GAIN + OFFSET
            seconds = (row + np.arange(acc.shape[1])) / 99
            # The AX3 resolves 1/64 g at its usual range of 8 g.
            file.write(cwa_blocks(np.rint(acc * 64) / 64, seconds, first_number=row // 120))
            row += acc.shape[1]
            unworn += [seconds[[0, -1]]] * (doing == "table")
    return marked(unworn, row // 99)


def marked(spans, n_seconds):
    seconds = np.zeros(n_seconds, bool)
    for start, stop in spans:
        seconds[round(start) : round(stop)] = True
    return seconds


def write_model(path):
    """The default model and features, on acceleration at 50 Hz."""
    windows = kt.window(kt.simulate().only_channels([0, 1, 2]))
    return kt.export(kt.evaluate(windows, protocols=[]), path)


def main():
    peer = os.environ.get("PEER_PYTHON", sys.executable)
    with TemporaryDirectory() as folder:
        truth = write_week(path := Path(folder) / "week.cwa")
        model = write_model(Path(folder) / "model.onnx")
        jobs = [(DAILY, sys.executable), (OURS, sys.executable), (THEIRS, peer)]
        runs = [
            [timed_process("-c", script, path, model, python=python) for script, python in jobs]
            for _ in range(3)
        ]
    daily, ours, theirs = np.min([[result[:2] for result in run] for run in runs], axis=0)
    compare("to daily totals, with the model", daily[0], PEER, theirs[0])
    compare("its peak memory", daily[1], PEER, theirs[1], "GB")
    compare("read, calibrate and find wear only", ours[0], PEER, theirs[0])
    days, unworn, worn = (json.loads(result[2]) for result in runs[0])
    print(f"  valid days: {sum(day['valid'] for day in days)} of {len(days)}")
    compare_wear(unworn, worn, truth)


def compare_wear(unworn, worn, truth):
    ours, theirs = marked(unworn, len(truth)), ~marked(worn, len(truth))
    # The peer marks only the first 15 minutes of each still hour.
    hours = marked(np.add(stretches(theirs[:-60]), [0, 45 * 60]), len(truth))
    for name, found in {"Kinetrust": ours, PEER: theirs, "its still hours, whole": hours}.items():
        print(
            f"  {name}: {found[truth].mean():.2%} of the non-wear, and "
            f"{found[~truth].sum() / 60:.1f} worn minutes; as Kinetrust in "
            f"{np.mean(found == ours):.1%} of the time"
        )
