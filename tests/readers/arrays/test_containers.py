from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from native_files import sway

import kinetrust as kt
from kinetrust.readers.arrays.matlab import is_level_5, read_matlab
from kinetrust.readers.source import Source

# PyTables warns that pandas pickles the names of columns.
pytestmark = pytest.mark.filterwarnings("ignore:.*pickle")
ACC = sway(np.arange(200) / 50)


def save_hdf5(path, variables):
    def fill(group, content):
        for name, value in content.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
            elif np.ndim(value):
                group.create_dataset(name, data=value, compression="gzip")
            else:
                group.attrs[name] = value

    with h5py.File(path, "w") as file:
        fill(file, variables)


@pytest.fixture(params=["a.mat", "a.h5"])
def save(request, tmp_path):
    def save(variables):
        path = tmp_path / request.param
        (scipy.io.savemat if path.suffix == ".mat" else save_hdf5)(path, variables)
        return path

    return save


def test_the_only_signal_is_taken_with_its_rate_and_labels(save):
    variables = {"acc": ACC.T * 9.80665, "gyro": ACC, "Fs": 50, "label": np.arange(200) // 100}
    (recording,) = kt.load(save(variables))
    assert recording.rate_hz == 50
    np.testing.assert_allclose(recording.samples, np.vstack([ACC, ACC]), atol=1e-6)
    assert recording.spans == ((0, 100, "0"), (100, 200, "1"))


def test_several_signals_are_listed_and_one_is_named(save):
    trial = {"Acc": ACC.T, "Gyr": ACC.T, "time": 1.7e9 + np.arange(200) / 50}
    path = save({"data": {"walk": {"back": trial}, "sit": {"back": trial | {"Acc": ACC.T[::-1]}}}})
    with pytest.raises(
        kt.InputError, match=r"2 signals.*data/sit/back \(200 rows of Acc.*`variable`"
    ):
        kt.load(path)
    for name in ("data.walk.back", "walk/back", "walk.back.Acc,walk.back.Gyr"):
        assert kt.load(path, variable=name)[0].samples.shape == (6, 200)
    (alone,) = kt.load(path, variable="walk.back.Acc")
    assert (alone.samples.shape, alone.rate_hz, alone.origin_ns) == ((3, 200), 50, 17 * 10**17)
    assert len(kt.load(path, variable="data.*.back")) == 2
    labelled = kt.load(path, variable="data.{label}.back")
    assert sorted(recording.spans[0].label for recording in labelled) == ["sit", "walk"]
    (joined,) = kt.load(path, variable="data.{sensor}.back.Acc")
    assert [c.source for c in joined.channels][::3] == ["sit_acc", "walk_acc"]
    for name, problem in [("run", "no signal named 'run'"), ("back", "2 signals named")]:
        with pytest.raises(kt.InputError, match=problem):
            kt.load(path, variable=name)


def test_a_lone_matrix_is_a_table_without_a_header(save):
    path = save({"d_iner": np.vstack([ACC, 2 * ACC]).T})
    names = [f"acc_{axis}=column {n + 1}" for n, axis in enumerate("xyz")]
    np.testing.assert_allclose(kt.load(path, rate_hz=50, channels=names)[0].samples, ACC, atol=1e-6)


def test_a_cube_is_a_skeleton_only_if_it_is_known_to_be(save):
    places = np.random.default_rng(0).uniform(1, 2, (25, 3, 1))
    path = save({"poses": places + 0.01 * np.arange(18)})
    with pytest.raises(kt.InputError, match="frames, joints and"):
        kt.load(path)
    (recording,) = kt.load(path, layout="ntu25", rate_hz=30)
    assert recording.samples.shape == (75, 18)
    np.testing.assert_allclose(recording.samples[:, 0], places.ravel(), rtol=1e-6)


def test_matlab_structure_arrays_and_version_7_3(tmp_path):
    trials = np.array([(ACC.T, 50), (ACC.T[:99], 25)], dtype=[("acc", object), ("fs", object)])
    scipy.io.savemat(tmp_path / "a.mat", {"trials": trials, "note": "text"}, do_compression=True)
    (second,) = kt.load(tmp_path / "a.mat", variable="trials(2).acc")
    assert (len(second), second.rate_hz) == (99, 25)
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        cells = [file.create_dataset(f"#refs#/{n}", data=ACC[:, :n]).ref for n in (99, 200)]
        file.create_dataset("trials", data=[cells], dtype=h5py.ref_dtype)
        file.create_dataset("note", data=np.arange(99)).attrs["MATLAB_class"] = np.bytes_("char")
        file["fs"] = [[50.0]]
    assert [*map(len, kt.load(tmp_path / "b.mat", variable="trials.*"))] == [99, 200]


def test_a_damaged_matlab_variable_costs_only_itself(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"gyro": ACC, "acc": ACC, "fs": 50}, do_compression=True)
    path.write_bytes(path.read_bytes()[:300] + bytes(9) + path.read_bytes()[309:])
    data = kt.load(path)
    np.testing.assert_allclose(data[0].samples, ACC, atol=1e-6)
    assert "damaged-blocks" in {finding.code for finding in data.findings}


def test_hdf5_rows_with_fields_and_nothing_from_other_files(tmp_path):
    save_hdf5(tmp_path / "other.h5", {"secret": ACC})
    rows = np.rec.fromarrays([np.arange(200) * 20, *ACC], names="time_ms,acc_x,acc_y,acc_z")
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["log"], file["link"] = rows, h5py.ExternalLink("other.h5", "secret")
        file.create_dataset("outside", (99,), "u1", external=[(tmp_path / "other.h5", 0, 99)])
    np.testing.assert_allclose(kt.load(tmp_path / "a.hdf5")[0].samples, ACC, atol=1e-6)


def test_an_array_that_claims_to_be_huge_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("acc", (10**9, 3), "f4", chunks=True)
    with pytest.raises(kt.InputError, match=r"a\.h5"):
        kt.load(tmp_path / "a.h5", rate_hz=50)


def deeplabcut_frame(*animals):
    levels = [
        ["net"],
        *([animals] if animals else []),
        ["nose", "left_wrist", "tail"],
        ["x", "y", "likelihood"],
    ]
    columns = pd.MultiIndex.from_product(levels)
    values = np.random.default_rng(0).uniform(50, 99, (40, len(columns)))
    values[:, 2::3] = np.linspace(0.5, 1, len(columns) // 3)
    return pd.DataFrame(values, columns=columns)


@pytest.mark.parametrize("layout", ["table", "fixed"])
@pytest.mark.parametrize("animals", [(), ("faint", "clear")])
def test_deeplabcut_frames_are_read_without_unpickling(tmp_path, layout, animals):
    frame = deeplabcut_frame(*animals)
    frame.to_hdf(tmp_path / "a.h5", key="df_with_missing", format=layout)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["df_with_missing"].attrs["info"] = np.bytes_(b"cos\nabort\n(tR.")
    (recording,) = kt.load(tmp_path / "a.h5", rate_hz=30)
    assert recording.layout.joints == ("nose", "left_wrist", "tail")
    expected = frame.to_numpy()[:, -9:].reshape(40, 3, 3)[..., :2].reshape(40, 6)
    np.testing.assert_allclose(recording.samples.T, expected, rtol=1e-6)


def test_other_data_frames_get_advice(tmp_path):
    pd.DataFrame(ACC.T, columns=[*"xyz"]).to_hdf(tmp_path / "a.h5", key="data")
    with pytest.raises(kt.InputError, match="to_parquet"):
        kt.load(tmp_path / "a.h5")


@pytest.mark.filterwarnings("ignore")
def test_files_from_matlab_itself_agree_with_scipy():
    def leaves(value):
        if value.dtype.names:
            return [leaf for item in value.ravel("F") for part in item for leaf in leaves(part)]
        if value.dtype == object:
            return [leaf for item in value.ravel("F") for leaf in leaves(item)]
        return [value] * (value.dtype.kind in "iufb" and value.size > 0)

    folder, n_arrays = Path(scipy.io.matlab.__file__).parent / "tests/data", 0
    for kind in (
        "double",
        "matrix",
        "3dmatrix",
        "multi",
        "struct",
        "structarr",
        "structnest",
        "cellnest",
    ):
        for path in folder.glob(f"test{kind}_[67].*.mat"):
            if is_level_5(source := Source(path, path.name)):
                variables = [v for k, v in scipy.io.loadmat(path).items() if k[0] != "_"]
                expected = [leaf for value in variables for leaf in leaves(value)]
                for ours, theirs in zip(read_matlab(source).values(), expected, strict=True):
                    np.testing.assert_array_equal(ours, theirs)
                    n_arrays += 1
    assert n_arrays > 40 or not folder.exists()


def test_real_files_agree_with_their_libraries(real_data):
    path = real_data / "formats/mobgap/001/data.mat"
    trial = scipy.io.loadmat(path, simplify_cells=True)["data"]["TimeMeasure1"]["Test5"]["Trial1"]
    with pytest.raises(kt.InputError, match="such as data/TimeMeasure1/Test5/Trial1/SU/LowerBack"):
        kt.load(path)
    (recording,) = kt.load(path, variable="Test5.Trial1.SU.LowerBack")
    sensor = trial["SU"]["LowerBack"]
    expected = np.hstack([sensor["Acc"], np.radians(sensor["Gyr"])])
    np.testing.assert_allclose(recording.samples[:6].T, expected, atol=1e-6)
    assert recording.rate_hz == 100
    assert abs(recording.origin_ns / 1e9 - sensor["Timestamp"][0]) < 1e-3
    assert len(kt.load(path, variable="SU.*")) == 3

    path = real_data / "formats/sit2standpy/sample.h5"
    (recording,) = kt.load(path)
    with h5py.File(path) as file:
        expected = file["Sensors/Lumbar/Accelerometer"][()] / 9.80665
    # Its clock is slightly uneven, so it is resampled.
    assert abs(len(recording) - len(expected)) <= 1
    np.testing.assert_allclose(recording.samples.T[:200], expected[:200], atol=2e-3)

    path = real_data / "formats/deeplabcut/reachingDEMO_2D.h5"
    (recording,) = kt.load(path, min_confidence=0)
    frame = pd.read_hdf(path).drop(columns="likelihood", level="coords")
    np.testing.assert_allclose(recording.samples.T, frame, rtol=1e-6)
