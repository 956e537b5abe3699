import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinetrust as kt

COLUMNS = {
    "age": [61, 61, 70, 70],
    "bmi": [22.5, 22.5, None, None],
    "site": ["01", "01", "b", None],
}


def windows_of(x=None, **options):
    x = np.random.default_rng(0).normal(size=(4, 3, 32)) if x is None else x
    given = {"labels": ["a", "b"] * (len(x) // 2), "subjects": ["p"] * len(x), "rate_hz": 50}
    return kt.Windows.from_arrays(x, **given | options)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_columns_keep_their_types_and_follow_their_rows(frame):
    known = windows_of(metadata=frame(COLUMNS)).only(np.array([True, False, False, True])).metadata
    assert known["age"].tolist() == [61, 70]
    assert known["age"].dtype.kind == "i"
    np.testing.assert_array_equal(known["bmi"], [22.5, np.nan])
    assert known["site"].tolist() == ["01", ""]


@pytest.mark.parametrize(
    ("metadata", "message"), [({"age": [1, 2]}, "`age` must have one entry"), ([1], "data frame")]
)
def test_unusable_metadata_is_refused(metadata, message):
    with pytest.raises(kt.InputError, match=message):
        windows_of(metadata=metadata)


def test_windows_are_chained_within_their_given_recording():
    signals = np.random.default_rng(0).normal(size=(2, 3, 400))
    starts = [0, 16, 32, 200]
    x = np.stack([signal[:, at : at + 32] for signal in signals for at in starts])
    windows = windows_of(x, labels=["a"] * 8, recordings=np.repeat(["am", "pm"], 4))
    assert windows.recordings.tolist() == ["am"] * 4 + ["pm"] * 4
    assert windows.starts.tolist() == [0, 16, 32, 64] * 2
    assert not windows.copies.any()


def test_window_carries_over_attributes_and_setup(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["acc_x", "acc_y", "acc_z"]).assign(
        subject=np.repeat(["p", "q"], 600),
        label=np.tile(np.repeat(["sit", "walk"], 300), 2),
        device=np.repeat(["old", "new", "new", "new"], 300),
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    people = pd.DataFrame({"subject": ["p", "q"], "age": [61, 70], "ward": ["007", "12"]})
    windows = kt.window(kt.load(tmp_path / "rows.csv", rate_hz=50, participants=people))
    first = windows.subjects == "p"
    assert windows.metadata["age"].tolist() == np.where(first, 61, 70).tolist()
    assert windows.metadata["ward"].tolist() == np.where(first, "007", "12").tolist()
    old = first & (windows.labels == "sit")
    assert windows.metadata["device"].tolist() == np.where(old, "old", "new").tolist()
