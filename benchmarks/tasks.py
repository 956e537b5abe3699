"""Every task through the commands, from a cold start: on a practice study, and on a real one.

`STUDIES=falls,gist-gait` chooses among them.
"""

import os
import shlex
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import data, timed_process

BY_TRIAL = "--pattern {subject}/{label}_{trial}.csv"
INSOLES = (
    "--pattern {subject}_{trial:digits}.txt --participants gaitpdb/demographics.txt "
    "--columns time,{left,right}_force{1..8},{left,right}_total"
)
# Each one's folder, how its files are read, and how they are labelled.
STUDIES = {
    "phone": ("phone/study", BY_TRIAL, ""),
    "clinic": (
        "clinic/study",
        "--pattern {subject}.csv --participants clinic/people.csv",
        "--label diagnosis",
    ),
    "falls": (
        "falls/study",
        "--pattern {subject}.csv",
        "--spans falls/falls.csv --background daily",
    ),
    "gait": ("gait/study", BY_TRIAL, ""),
    "hapt": ("hapt", "", ""),
    "weda-fall": (
        "weda-fall",
        "--pattern 50Hz/{label}/{subject}_R{trial:digits}_{sensor:accel,gyro}.csv",
        "--spans weda-fall/fall_timestamps.csv --relabel D*=daily --relabel F*=fall "
        "--background daily",
    ),
    "depresjon": ("depresjon", "--pattern {label}/{subject}.csv", ""),
    "gaitpdb, diagnosis": ("gaitpdb", INSOLES, "--label Group"),
    "gaitpdb, speed": ("gaitpdb", INSOLES, "--label Speed_01 --task regression"),
    "gaitpdb, grade": ("gaitpdb", INSOLES, "--label HoehnYahr --task ordinal"),
    "gist-gait": (
        "gist-gait",
        "--pattern human{subject:digits}_{label:[a-z_]+}{trial:digits}/{}.csv --layout kinect-v2",
        "",
    ),
}


def measure(source, reading, labels):
    labels, option, task = labels.partition("--task")
    labelled = f"{source} {reading} {labels}"
    commands = [
        f"inspect {labelled}",
        f"run {labelled} {option}{task} --out run",
        "export run --out model.onnx",
        f"predict model.onnx {source} {reading.partition('--participants')[0]} --out answers.csv",
        f"score model.onnx {labelled} --out scored",
        "compare run run --out comparison.html",
    ]
    for verb, *options in map(shlex.split, commands):
        seconds, memory, _ = timed_process("-m", "kinetrust", verb, *options)
        yield f"{verb} {seconds:.1f} s" + f" ({memory:.1f} GB)" * (verb == "run")


def main():
    wanted = os.environ.get("STUDIES", "").split(",")
    for name, (source, *options) in STUDIES.items():
        if not name.startswith(tuple(wanted)):
            continue
        top = source.partition("/")[0]
        real = None if top != source else data(top).resolve()
        with TemporaryDirectory() as folder, chdir(folder):
            if real:
                Path(top).symlink_to(real)
            else:
                timed_process("-m", "kinetrust", "example", top, "--out", top)
            print(f"  {name}: {', '.join(measure(source, *options))}", flush=True)
