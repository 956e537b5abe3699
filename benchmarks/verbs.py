"""Every command from a cold start, on a tiny study, and Numba's first compile."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import kinetrust as kt
from benchmarks.common import timed


def write_study(folder):
    """Five people, with each bout of 5 s in a file of its own."""
    for recording in kt.simulate(people=5, seconds_per_class=15, seed=7):
        (folder / recording.subject).mkdir(parents=True)
        for number, (start, stop, label) in enumerate(recording.spans):
            frame = pl.DataFrame(
                recording.samples[:, start:stop].T, [c.name for c in recording.channels]
            )
            frame = frame.with_columns(time=np.arange(stop - start) / recording.rate_hz)
            frame.write_csv(folder / recording.subject / f"{label}_{number}.csv")


def main():
    with TemporaryDirectory() as folder:
        write_study(Path(folder) / "study")
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/numba"}

        def seconds(*command, repeats=1):
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            return timed(lambda: subprocess.run(command, **options), repeats)[0]

        program = Path(sys.executable).with_name("kinetrust")
        bare, overview = (
            seconds(*own, repeats=20)
            for own in [(sys.executable, "-c", "pass"), (program, "--help")]
        )
        print(f"  --help: {1000 * overview:.0f} ms, {overview / bare:.1f} times python -c pass")
        study = "study --pattern {subject}/{label}_{trial}.csv"
        for name, command in {
            "run --help": "run --help",
            "demo": "demo",
            "inspect": f"inspect {study}",
            "run --model forest, compiling": f"run {study} --model forest",
            "run --model forest": f"run {study} --model forest",
            "run --model mlp, compiling": f"run {study} --model mlp",
            "run": f"run {study} --out linear",
            "export": "export linear",
            "predict": "predict model.onnx study",
            "federate simulate": f"federate simulate {study}",
            "federate invite": "federate invite north south",
        }.items():
            print(f"  {name}: {seconds(program, *command.split()):.2f} s", flush=True)
