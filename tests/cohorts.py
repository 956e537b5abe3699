"""Small cohorts whose label is an amount."""

import numpy as np

import kinetrust as kt


def amounts(level="window", people=16, seed=0, metadata=None):
    """The label is the size of a swing in `acc_x`. Each person has 3 recordings of 4 windows."""
    rng, rows = np.random.default_rng(seed), np.arange(people * 12)
    sizes = rng.uniform(1, 3, len(rows)).round(3)[
        rows // {"window": 1, "recording": 4, "person": 12}[level]
    ]
    x = rng.normal(0, 0.1, (len(rows), 3, 64)) + np.array([0, 0, 1])[:, None]
    x[:, 0] += 0.3 * sizes[:, None] * np.sin(np.arange(64) / 2 + rng.uniform(0, 7, (len(rows), 1)))
    return kt.Windows.from_arrays(
        x,
        labels=sizes,
        subjects=rows // 12,
        recordings=rows // 4,
        channels=["acc_x", "acc_y", "acc_z"],
        rate_hz=32,
        metadata=metadata,
    )


def as_recordings(windows):
    """Join each recording's windows end to end."""
    signal, recordings = windows.signal, []
    for code in np.unique(windows.recording_codes):
        rows = np.flatnonzero(windows.recording_codes == code)
        names = str(windows.recordings[rows[0]]), str(windows.subjects[rows[0]])
        samples = np.hstack(windows.take(rows))
        recordings.append(kt.Recording(*names, samples, signal.channels, signal.rate_hz))
    return recordings
