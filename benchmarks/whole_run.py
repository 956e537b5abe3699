"""The whole command on UCI HAR against the usual script, each in a fresh process."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import UCI_HAR, compare, data, timed_process


def main():
    with TemporaryDirectory() as out:
        ours, memory, _ = timed_process("-m", "kinetrust", "run", data(UCI_HAR), "--out", out)
        scores = json.loads((Path(out) / "summary.json").read_text())["scores"]
    accuracies = ", ".join(f"{name} {own['accuracy']:.2%}" for name, own in scores.items())
    print(f"  Kinetrust: peak memory {memory:.2f} GB; {accuracies}", flush=True)
    theirs, _, output = timed_process("-m", "benchmarks.usual_script", data(UCI_HAR))
    print(f"  usual script: {output}")
    compare("Kinetrust", ours, "usual script", theirs)
