"""Every step of the Python API on data of awkward shapes, in seconds."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import kinetrust as kt
from benchmarks.common import timed

# People, classes, channels, seconds of each class, and the window's seconds.
SHAPES = {
    "tiny": (5, 3, 3, 10, 2.56),
    "100 channels": (12, 5, 100, 60, 2.56),
    "100 channels, moving alike": (12, 5, 100, 60, 2.56),
    "60 classes": (20, 60, 6, 20, 2.56),
    "windows of 60 s": (12, 4, 6, 900, 60),
    "more features than rows": (10, 2, 24, 8, 2.56),
    "200 people": (200, 6, 6, 60, 2.56),
}
RATE_HZ = 50


def write_study(folder, n_people, n_classes, n_channels, seconds, are_alike=False):
    """Each class has its own rhythm, in noise.

    Unless people `are_alike`, each has their own phases, so that half of the devices seem turned.
    """
    rng, time = np.random.default_rng(0), np.arange(n_classes * seconds * RATE_HZ) / RATE_HZ
    codes = (time // seconds).astype(int)
    names = [
        f"unit{i // 6}_{('acc', 'gyro')[i // 3 % 2]}_{'xyz'[i % 3]}" for i in range(n_channels)
    ]
    for person in range(n_people):
        phases = 6 * (np.random.default_rng(1) if are_alike else rng).random((n_channels, 1))
        waves = np.sin(2 * np.pi * (0.5 + 0.2 * codes) * time + phases)
        samples = 0.1 * (waves + rng.normal(size=waves.shape)) + [
            ["acc_z" in name] for name in names
        ]
        frame = pl.DataFrame(samples.T, names).with_columns(time=time, label=codes, subject=person)
        frame.write_parquet(folder / f"{person}.parquet")


def measure(folder, window_s):
    times = {}

    def step(name, work):
        times[name], result = timed(work, 1)
        return result

    data = step("load", lambda: kt.load(folder / "study"))
    windows = step("window", lambda: kt.window(data, length_s=window_s))
    shape = step("extract_features", lambda: kt.extract_features(windows)).shape
    result = step("evaluate", lambda: kt.evaluate(windows))
    why = step("explain", lambda: kt.explain(result))
    check = step("verify", lambda: kt.verify(why))
    shift = step("explanation_shift", lambda: kt.explanation_shift(result))
    page = step(
        "report", lambda: kt.report(result, why, check, shift=shift).save(folder / "report.html")
    )
    model = step("export", lambda: kt.export(result, folder / "model.onnx"))
    step("predict", lambda: kt.predict(model, folder / "study"))
    step("Streamer", lambda: kt.Streamer(model).push(data[0].samples))
    return f"{shape[0]:,} x {shape[1]:,}, report {page.stat().st_size / 1e6:.1f} MB: " + ", ".join(
        f"{name} {seconds:.2f}" for name, seconds in times.items()
    )


def main(names=SHAPES):
    for name in names:
        *sizes, window_s = SHAPES[name]
        with TemporaryDirectory() as folder:
            (Path(folder) / "study").mkdir()
            write_study(Path(folder) / "study", *sizes, are_alike=name.endswith("alike"))
            print(f"  {name}, {measure(Path(folder), window_s)}", flush=True)
