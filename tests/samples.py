"""Small data whose right answers are known."""

from itertools import combinations
from math import comb

import numpy as np
import polars as pl

import kinetrust as kt

ACC = ["acc_x", "acc_y", "acc_z"]
GYRO = ["gyro_x", "gyro_y", "gyro_z"]


def motion(seconds, phase=0.0):
    """A slow sway with gravity on z, in g, shaped (3, samples)."""
    turn = 2 * np.pi * np.asarray(seconds)
    return np.array(
        [
            0.3 * np.sin(1.3 * turn + phase),
            0.2 * np.cos(0.7 * turn + phase),
            1 + 0.1 * np.sin(2.1 * turn + phase),
        ]
    )


def trial(rate_hz=50, duration_s=8, *, phase=0.0, seconds=None, names=ACC, scale=1, **columns):
    seconds = np.arange(round(duration_s * rate_hz)) / rate_hz if seconds is None else seconds
    values = dict(zip(names, (scale * motion(seconds, phase)).round(6), strict=True))
    frame = pl.DataFrame({"time": np.round(seconds, 6), **values})
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def study(subjects=("s1", "s2"), labels=("sit", "walk"), duration_s=6):
    """A long table in which each subject does each label in turn, on one clock."""
    frames = [
        trial(
            seconds=np.arange(duration_s * 50) / 50 + duration_s * j,
            phase=i + 0.3 * j,
            subject=subject,
            label=label,
        ).with_columns(pl.col("acc_x") * (j + 1))
        for i, subject in enumerate(subjects)
        for j, label in enumerate(labels)
    ]
    return pl.concat(frames).select("subject", "label", "time", *ACC)


def codes(holder):
    return {finding.code for finding in holder.findings}


def message(holder, code):
    (text,) = (finding.message for finding in holder.findings if finding.code == code)
    return text


def assert_same(first, second, atol=1e-5):
    """Two data sets hold the same people, samples and labels."""
    assert len(first) == len(second)
    for a, b in zip(first, second, strict=True):
        assert (a.subject, a.rate_hz, a.spans) == (b.subject, b.rate_hz, b.spans)
        assert [(c.source, c.axis) for c in a.channels] == [(c.source, c.axis) for c in b.channels]
        np.testing.assert_allclose(a.samples, b.samples, atol=atol)


def noise_windows(labels, subjects, *, seed=0, channels=ACC, n_samples=32, shift=0.0):
    """White noise, in which the first channel's level rises by `shift` with each class."""
    x = np.random.default_rng(seed).normal(size=(len(labels), len(channels), n_samples))
    x[:, 0] += shift * np.unique(labels, return_inverse=True)[1][:, None]
    return kt.Windows.from_arrays(
        x, labels=labels, subjects=subjects, channels=channels, rate_hz=50
    )


def feature_windows(n_people=6, n_rows=30, n_features=5, n_classes=3, seed=0):
    """Ready features, of which the first two carry the class."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_people * n_rows)
    values = rng.normal(size=(len(labels), n_features))
    values[:, 0] += 2.5 * labels
    values[:, 1] += 1.5 * (labels == 1)
    frame = pl.DataFrame(values, [f"f{i}" for i in range(n_features)]).with_columns(
        subject=np.repeat(np.arange(n_people), n_rows), label=labels
    )
    return kt.window(kt.load(frame))


def brute_force_shapley(worth, n_players):
    """Shapley values from the definition; `worth` takes the set of players that are present."""
    values = []
    for player in range(n_players):
        others = [other for other in range(n_players) if other != player]
        values.append(
            sum(
                (worth({*present, player}) - worth(set(present)))
                / (n_players * comb(n_players - 1, size))
                for size in range(n_players)
                for present in combinations(others, size)
            )
        )
    return np.array(values)


UCI_STEMS = [f"{stem}_{axis}" for stem in ("total_acc", "body_gyro", "body_acc") for axis in "xyz"]
UCI_SIGNALS = np.random.default_rng(0).normal(size=(6, 9, 256)).astype(np.float32)
UCI_WINDOWS = np.array(
    [signal[:, start : start + 128] for signal in UCI_SIGNALS for start in (0, 64, 128)]
)


def fixed_width(rows):
    return "".join("".join(f"{value:17.8e}" for value in row) + "\r\n" for row in rows)


def shoaib_file(labels, phase, label_header=""):
    places = ["Left_pocket", "Right_pocket", "Wrist", "Upper_arm", "Belt"]
    names = ["time_stamp", *(sensor + axis for sensor in "ALGM" for axis in "xyz"), ""] * 5
    rows = [",".join(place + "," * 13 for place in places), ",".join([*names[:-1], label_header])]
    for row, label in enumerate(labels):
        blocks = [
            ["1.39E+12", *(9.80665 * motion(row / 50, phase + n)), *[*motion(row / 50, n)] * 3, ""]
            for n in range(5)
        ]
        rows.append(",".join([*[str(cell) for block in blocks for cell in block][:-1], label]))
    return "\n".join(rows)
