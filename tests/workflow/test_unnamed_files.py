import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import codes

import kinetrust as kt
from kinetrust.data.layouts import named_layout

# Gravity alone would suggest x, y and z in their usual order.
COLUMNS = "acc_{z,x,y},label"


def exported(folder, **options):
    data = kt.load(folder / "study", pattern="{subject}.csv", **options)
    result = kt.evaluate(kt.window(data, length_s=2), "linear", protocols=[])
    return kt.export(result, folder / "model.onnx")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unnamed")
    (folder / "study").mkdir()
    for each in kt.simulate(people=3, seconds_per_class=10, classes=["sitting", "walking"]):
        labels = [label for start, stop, label in each.spans for _ in range(start, stop)]
        frame = pl.DataFrame(each.samples[[2, 0, 1], : len(labels)].T, ["acc_z", "acc_x", "acc_y"])
        frame = frame.with_columns(label=pl.Series(labels))
        frame.write_csv(folder / "study" / f"{each.subject}.csv", include_header=False)
    frame.write_csv(folder / "new.csv", include_header=False)
    frame.drop("label").write_csv(folder / "narrow.csv", include_header=False)
    frame.select(sorted(frame.columns)).write_csv(folder / "named.csv")
    exported(folder, columns=COLUMNS, rate_hz=50)
    return folder


@pytest.mark.parametrize("name", ["new.csv", "study"])
def test_files_without_a_header_are_read_as_the_study_was(folder, name):
    model = folder / "model.onnx"
    assumed = kt.predict(model, folder / name)
    told = kt.predict(model, folder / name, columns=COLUMNS, rate_hz=50)
    assert_frame_equal(assumed.windows, told.windows)
    (finding,) = (f for f in assumed.findings if f.code == "read-as-trained")
    assert f'`rate_hz=50` and `columns="{COLUMNS}"`' in finding.message
    assert "read-as-trained" not in codes(told)


def test_a_header_is_believed(folder):
    named = kt.predict(folder / "model.onnx", folder / "named.csv", rate_hz=50)
    assumed = kt.predict(folder / "model.onnx", folder / "new.csv")
    assert "read-as-trained" not in codes(named)
    assert_frame_equal(named.windows.drop("recording"), assumed.windows.drop("recording"))


def test_another_number_of_columns_is_an_error(folder):
    with pytest.raises(kt.InputError, match=r"model.onnx learnt from: .*narrow.csv has 3 columns"):
        kt.predict(folder / "model.onnx", folder / "narrow.csv")


def test_joints_without_names_take_the_layout_of_the_study(tmp_path):
    rng, n_values = np.random.default_rng(0), 3 * len(named_layout("kinect-v2").joints)
    pose, steps = rng.normal(size=n_values), np.arange(120)[:, None]
    (tmp_path / "study").mkdir()
    for person in "abc":
        points = pose + 0.1 * np.sin(
            steps * np.where(steps < 60, 0.2, 0.6) + rng.normal(size=n_values)
        )
        frame = pl.DataFrame(points).insert_column(0, pl.Series("t", steps[:, 0] / 15))
        frame.write_csv(tmp_path / "study" / f"{person}.csv", include_header=False)
    spans = pl.DataFrame(
        [(p, t, t + 4, label) for p in "abc" for t, label in [(0, "slow"), (4, "fast")]],
        ["subject", "start", "end", "label"],
        orient="row",
    )
    model = exported(tmp_path, layout="kinect-v2", spans=spans)
    assumed = kt.predict(model, tmp_path / "study/a.csv")
    told = kt.predict(model, tmp_path / "study/a.csv", layout="kinect-v2")
    assert_frame_equal(assumed.windows, told.windows)
    assert "read-as-trained" in codes(assumed)
