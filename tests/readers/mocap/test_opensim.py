import numpy as np
import pytest
from native_files import MARKERS, walking_markers

import kinetrust as kt
from kinetrust.data.layouts import LAYOUTS

POINTS = walking_markers(120).round(3)


def trc(points=POINTS, names=MARKERS, rate_hz=120, unit="mm", stated_hz=None):
    lines = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
    ]
    lines += [f"{stated_hz or rate_hz}\t{rate_hz}\t{len(points)}\t{len(names)}\t{unit}"]
    lines += ["Frame#\tTime\t" + "\t\t\t".join(names), "\t\tX1\tY1\tZ1", ""]
    for number, frame in enumerate(points):
        cells = ["" if np.isnan(value) else str(value) for value in frame.ravel()]
        lines.append("\t".join([str(number + 1), f"{2 + number / rate_hz:.3f}", *cells, ""]))
    return "\r\n".join(lines)


@pytest.mark.parametrize(
    "dialect",
    [
        str,
        lambda t: t.replace("\t", ","),
        lambda t: t.replace(".", ","),
        lambda t: t.replace("\t", " "),
    ],
)
def test_trc_markers_in_any_dialect(write, dialect):
    (recording,) = kt.load(write("a.trc", dialect(trc())))
    assert (recording.rate_hz, recording.origin_ns) == (120, 2 * 10**9)
    np.testing.assert_allclose(recording.samples.T, POINTS.reshape(120, -1) / 1000, atol=1e-6)


def test_trc_names_give_a_known_layout_and_empty_cells_hidden_markers(write):
    points = np.random.default_rng(0).uniform(1, 2, (60, 17, 3)).round(4)
    points[10:, 3] = np.nan
    (recording,) = kt.load(write("a.trc", trc(points, LAYOUTS["coco17"].joints, 60, "m")))
    assert (recording.layout.name, recording.rate_hz, len(recording)) == ("coco17", 60, 60)
    np.testing.assert_allclose(recording.samples.T, points.reshape(60, -1), atol=1e-6)


def test_trc_times_come_before_a_rate_that_they_contradict(write):
    assert kt.load(write("a.trc", trc(rate_hz=50, stated_hz=100)))[0].rate_hz == 50


def test_a_bad_cell_is_found_by_its_line(write):
    with pytest.raises(kt.InputError, match="line 9"):
        kt.load(write("a.trc", trc().replace(str(POINTS[2, 1, 0]), "oops")))


@pytest.mark.parametrize(("degrees", "unit"), [("yes", "deg"), ("no", "rad")])
def test_mot_columns_have_their_units(write, degrees, unit):
    values = np.random.default_rng(0).normal(size=(50, 4)).round(5)
    rows = ("\t".join(f"{v:16.8f}" for v in [n / 100, *row]) for n, row in enumerate(values))
    names = ["ankle_angle_r_moment", "knee_angle_r", "pelvis_tx", "soleus_r/activation"]
    text = f"Results\nversion=1\ninDegrees={degrees}\n\nendheader\ntime\t" + "\t".join(names)
    (recording,) = kt.load(write("a.mot", "\n".join([text, *rows])))
    assert [(c.name, c.unit) for c in recording.channels] == [
        *zip(names, ["N m", unit, "m", ""], strict=True)
    ]
    np.testing.assert_allclose(recording.samples.T, values, atol=1e-6)


def test_opensense_vectors_are_spread_over_channels(write):
    values = np.random.default_rng(0).normal(size=(50, 6)).round(3)
    rows = (f"{n / 40}\t" + "{},{},{}\t{},{},{}".format(*row) for n, row in enumerate(values))
    text = "\n".join(["DataRate=40\nDataType=Vec3\nendheader\ntime\tfemur\ttibia", *rows])
    (recording,) = kt.load(write("a.sto", text))
    assert [c.name for c in recording.channels][2:4] == ["femur_z", "tibia_x"]
    np.testing.assert_allclose(recording.samples.T, values, atol=1e-6)


def test_real_files_agree_with_numpy(real_data):
    folder = real_data / "formats/pyomeca"
    expected = np.genfromtxt(folder / "markers.trc", delimiter=",", skip_header=6)[:, 2:155] / 1000
    (markers,) = kt.load(folder / "markers.trc")
    seen = np.isfinite(expected) & (expected != 0)
    np.testing.assert_allclose(markers.samples.T[seen], expected[seen], atol=1e-6)
    for name, skipped, channel, unit in [
        ("inverse_kin.mot", 10, "elbow_flexion", "deg"),
        ("inverse_dyn.sto", 6, "thorax_ty_force", "N"),
    ]:
        table = np.genfromtxt(folder / name, delimiter=",", skip_header=skipped, names=True)
        (recording,) = kt.load(folder / name)
        assert recording.rate_hz == 100
        assert {c.name: c.unit for c in recording.channels}[channel] == unit
        for described, values in zip(recording.channels, recording.samples, strict=True):
            np.testing.assert_allclose(values, table[described.name], rtol=1e-6)
