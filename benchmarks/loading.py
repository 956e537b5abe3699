"""Loading a folder of CSVs, cleaning included, against reading and resampling with pandas."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import kinetrust as kt
from benchmarks.common import compare, data, timed, timed_process

PATTERN = "{subject}/{trial}.csv"


def pandas_script(paths, step, dialect):
    recordings = []
    for path in paths:
        frame = pd.read_csv(path, **dialect)
        frame.index = pd.to_datetime(frame.pop("timestamp"), unit="ms")
        bins = frame.sort_index().resample(step)
        even = bins.mean(numeric_only=True).interpolate()
        even["label"] = bins["label"].first().ffill()
        recordings.append(even)
    return recordings


def write_as_phones_do(recordings, folder, copies):
    """Write one CSV a recording, with millisecond timestamps that jitter."""
    rng = np.random.default_rng(0)
    for copy in range(copies):
        for recording in recordings:
            labels = np.full(len(recording), "none", dtype=object)
            for start, stop, label in recording.spans:
                labels[start:stop] = label
            noise = rng.normal(0, 1e-3, recording.samples.shape)
            frame = pl.DataFrame(
                (recording.samples + noise).T, [c.name for c in recording.channels]
            )
            times = 1_700_000_000_000 + 20 * np.arange(len(frame)) + rng.integers(-4, 5, len(frame))
            path = folder / f"{recording.subject}-{copy}" / f"{recording.name}.csv"
            path.parent.mkdir(exist_ok=True)
            frame.with_columns(timestamp=times, label=pl.Series(labels.tolist())).write_csv(
                path, float_precision=6
            )


def side_by_side(what, folder, pattern, step, repeats=3, **dialect):
    ours, _ = timed(lambda: kt.load(folder, pattern=pattern), repeats)
    theirs, _ = timed(lambda: pandas_script(sorted(folder.rglob("*.csv")), step, dialect), repeats)
    compare(what, ours, "pandas", theirs)


def other_dialects():
    source = data("timed-up-and-go/DATA")
    for decimal in ".,":
        with TemporaryDirectory() as folder:
            for path in source.rglob("*.csv"):
                (target := folder / path.relative_to(source)).parent.mkdir(exist_ok=True)
                text = path.read_text().replace(",", ";").replace(".", decimal)
                target.write_text(text)
            what = f"the same with semicolons and decimals as in 0{decimal}5"
            side_by_side(what, Path(folder), PATTERN, "10ms", sep=";", decimal=decimal)
    with TemporaryDirectory() as folder:
        for number, clip in enumerate(kt.load(data("utd-mhad"))):
            (path := Path(folder) / clip.subject / f"{number}.csv").parent.mkdir(exist_ok=True)
            pl.DataFrame(clip.samples.T, [c.name for c in clip.channels]).with_columns(
                timestamp=1_700_000_000_000 + np.arange(len(clip)) * 100 // 3,
                label=pl.lit(clip.spans[0].label),
            ).write_csv(path, float_precision=5)
        side_by_side("UTD-MHAD as 861 pose tables", Path(folder), PATTERN, "33ms")


def main():
    side_by_side("timed-up-and-go, 223 files", data("timed-up-and-go/DATA"), PATTERN, "10ms")
    other_dialects()
    hapt = kt.load(data("hapt"))
    idle = timed_process("-c", "from kinetrust import load")[1]
    for copies in (1, 10):
        with TemporaryDirectory() as folder:
            write_as_phones_do(hapt, Path(folder), copies)
            side_by_side(f"HAPT as CSVs, {copies} times", Path(folder), PATTERN, "20ms")
            memory = timed_process(
                "-c", f"from kinetrust import load; load({folder!r}, pattern={PATTERN!r})"
            )[1]
            print(f"    peak memory {memory - idle:.2f} GB above the imports' {idle:.2f} GB")
