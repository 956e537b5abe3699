import numpy as np
import polars as pl
import pytest
from samples import codes, message

import kinetrust as kt


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=60)
    return pl.DataFrame(
        {
            "": rng.permutation(60),
            "counter2": np.arange(60),
            "time": rng.integers(500, size=60),
            "elapsed_in_lab": np.tile(np.cumsum(rng.random(20)), 3),
            "acc_x_mean": label + rng.normal(size=60),
            "acc_x_std": pl.Series(rng.random(60)).scatter([3, 4], None),
            "sensor.gyroscope#max": rng.random(60),
            "stride_time_mean": rng.random(60),
            "latitude_mean": rng.random(60),
            "is_walking": label,
            "target": np.array(["Still", "Walk"])[label],
            "user": np.repeat(["U1", "U2", "U10"], 20),
        }
    )


def test_only_features_are_features(frame, write):
    windows = kt.window(kt.load(write("a.csv", frame)))
    described = [(f.name, f.sources, f.family) for f in windows.table.features]
    assert described == [
        ("acc_x_mean", ("acc",), "mean"),
        ("acc_x_std", ("acc",), "std"),
        ("sensor.gyroscope#max", ("sensor.gyroscope",), "max"),
        ("stride_time_mean", ("stride_time",), "mean"),
    ]
    assert (windows.people, windows.classes, windows.signal) == (
        ("U1", "U2", "U10"),
        ("Still", "Walk"),
        None,
    )
    np.testing.assert_allclose(windows.table.values[:, 1], frame["acc_x_std"].to_numpy(), rtol=1e-6)
    assert "2 empty cells" in message(windows, "empty-cells")


def test_a_repeated_row_is_a_copy():
    values = np.random.default_rng(0).random((30, 9))
    frame = pl.DataFrame(values[[*range(30), 4]]).with_columns(subject=pl.int_range(31) % 3)
    windows = kt.window(kt.load(frame))
    assert (np.flatnonzero(windows.copies).tolist(), codes(windows)) == (
        [30],
        {"duplicate-recording"},
    )


def test_ready_features_cannot_be_cut(frame):
    with pytest.raises(kt.InputError, match="no signal to cut"):
        kt.window(kt.load(frame), length_s=2)


def test_arff(write):
    text = "% a comment\n@relation r\n@attribute 'user' \n@ATTRIBUTE f1 numeric\n"
    text += "@attribute class {a,b}\n@data\n1,0.5,a\n2,?,b\n"
    windows = kt.window(kt.load(write("a.arff", text)))
    np.testing.assert_array_equal(windows.table.values, [[0.5], [np.nan]])
    assert (windows.people, windows.classes) == (("1", "2"), ("a", "b"))


def test_a_shuffled_table_is_put_back_in_order(frame):
    shuffled = (
        frame.drop("", "counter2").with_row_index("id").sample(fraction=1, shuffle=True, seed=0)
    )
    assert kt.window(kt.load(shuffled)).starts.tolist() == (shuffled["id"] % 20).to_list()


def test_a_time_column_does_not_make_features_a_signal(frame):
    plain = frame.select("user", "target", "time", cadence="acc_x_mean", speed="stride_time_mean")
    assert [f.name for f in kt.window(kt.load(plain)).table.features] == ["cadence", "speed"]


@pytest.mark.parametrize("pattern", [None, "{subject}.csv"])
def test_a_folder_of_feature_tables_reads_as_one(write, pattern):
    values = np.random.default_rng(0).normal(size=(30, 2))
    whole = pl.DataFrame(values, ["acc_mean", "acc_std"]).with_columns(
        Subject=np.arange(30) // 10, activity=np.arange(30) % 2
    )
    for (person,), own in whole.group_by("Subject"):
        own = own.with_columns(Subject=pl.lit(9)) if pattern else own
        text = own.write_csv(separator=";", decimal_comma=True) if person else own
        folder = write(f"study/{person}.csv", text).parent
    given, expected = kt.window(kt.load(folder, pattern=pattern)), kt.window(kt.load(whole))
    np.testing.assert_array_equal(given.table.values, expected.table.values)
    np.testing.assert_array_equal(given.subjects, expected.subjects)
    np.testing.assert_array_equal(given.labels, expected.labels)
    write("study/3.csv", whole.drop("acc_std"))
    with pytest.raises(kt.InputError, match=r"3.csv and 0.csv differ in the columns acc_std"):
        kt.load(folder, pattern=pattern)
