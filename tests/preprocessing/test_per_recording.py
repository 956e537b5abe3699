import numpy as np
import polars as pl

import kinetrust as kt
from kinetrust.preprocessing import per_recording


def test_threads_change_no_sample_and_no_finding(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for recording in kt.simulate(people=3, seconds_per_class=6):
        times = 1_700_000_000_000 + 20 * np.arange(len(recording))
        times += rng.integers(-4, 5, len(times)) + 5000 * (np.arange(len(times)) > 900)
        frame = pl.DataFrame(recording.samples.T, [c.name for c in recording.channels])
        frame = frame.with_columns(timestamp=times)
        pl.concat([frame, frame.tail(3)]).write_csv(tmp_path / f"{recording.subject}.csv")
    in_turn = kt.load(tmp_path, pattern="{subject}.csv")
    monkeypatch.setattr(per_recording, "_ROWS_FOR_THREADS", 1)
    in_threads = kt.load(tmp_path, pattern="{subject}.csv")
    assert {"gap", "rows-repeated", "resampled"} <= {f.code for f in in_turn.findings}
    assert in_threads.findings == in_turn.findings
    for first, second in zip(in_turn, in_threads, strict=True):
        np.testing.assert_array_equal(first.samples, second.samples)
