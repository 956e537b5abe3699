import ezc3d
import numpy as np
import pytest
from native_files import MARKERS, c3d, walking_markers

import kinetrust as kt
from kinetrust.features.skeleton.body import prepare

POINTS = walking_markers()


def points_of(recording):
    return recording.samples.T.reshape(len(recording), -1, 3)


def codes(data):
    return {finding.code for finding in data.findings}


@pytest.mark.parametrize("processor", [84, 85, 86])
@pytest.mark.parametrize("scale", [-1.0, 0.1])
def test_markers_are_a_skeleton_in_metres(write, processor, scale):
    points = POINTS.copy()
    points[50:150, 2] = np.nan
    path = write("a.c3d", c3d(points, MARKERS, processor=processor, scale=scale))
    (recording,) = kt.load(path)
    assert recording.rate_hz == 100
    assert recording.layout.joints == ("lasi", "rasi", "lkne", "rkne", "lank", "rank")
    assert recording.layout.parts[1:4] == ("trunk", "left leg", "right leg")
    np.testing.assert_allclose(points_of(recording), points / 1000, atol=6e-5)


def test_plug_in_gaits_markers_are_turned_to_one_view():
    layout = kt.Layout.of([*MARKERS, "LSHO", "RSHO"])
    points = np.hstack([POINTS, POINTS[:, :2] + np.array([0, 0, 500])])
    facing, leaving = (prepare(clip[None], layout) for clip in (points, points * [-1, -1, 1]))
    np.testing.assert_allclose(facing.joints, leaving.joints, atol=1e-9)
    assert facing.upright.argmax() == 2


def test_props_unlabelled_points_and_model_outputs_are_no_joints(write):
    labels = [*(f"Ann:{name}" for name in MARKERS), "Box:lid", "*7", "Ann:LKneeAngles"]
    points = np.hstack([POINTS, POINTS[:, 3:] / 10])
    path = write("a.c3d", c3d(points, labels, more={"POINT:ANGLES": labels[-1:]}))
    data = kt.load(path)
    np.testing.assert_allclose(points_of(data[0]), POINTS / 1000, atol=1e-6)
    assert {"several-people", "signals-not-read", "column-ignored"} <= codes(data)
    assert len(kt.load(path, channels=["Ann:*"])[0].layout.joints) == 6
    assert kt.load(path, ignore=["*ANK"])[0].layout.joints == ("lasi", "rasi", "lkne", "rkne")
    (angles,) = kt.load(path, kind="signal")
    assert [(c.name, c.unit) for c in angles.channels] == [
        (f"LKneeAngles_{a}", "deg") for a in "xyz"
    ]
    np.testing.assert_allclose(angles.samples, points[:, -1].T, rtol=1e-6)


@pytest.mark.parametrize(("kind", "zero"), [("SIGNED", 2048), ("UNSIGNED", 40_000)])
def test_analog_channels_are_scaled(write, kind, zero):
    swing = np.random.default_rng(0).integers(-999, 999, (200, 4, 2))
    more = {"ANALOG:LABELS": ["Mx", "EMG"], "ANALOG:UNITS": ["Nmm", "V"], "ANALOG:FORMAT": [kind]}
    more |= {"ANALOG:SCALE": [0.5, 3.0], "ANALOG:GEN_SCALE": [2.0], "ANALOG:OFFSET": [zero] * 2}
    path = write("a.c3d", c3d(POINTS, MARKERS, swing + zero, scale=0.1, more=more))
    (recording,) = kt.load(path, channels=["EMG"])
    assert (recording.rate_hz, recording.channels[0].unit) == (400, "V")
    np.testing.assert_array_equal(recording.samples[0], 6 * swing[..., 1].ravel())
    assert not any(channel.quantity for channel in kt.load(path, kind="signal")[0].channels)


def test_more_frames_than_the_header_counts_and_a_cut_file(write):
    ends = {"TRIAL:ACTUAL_START_FIELD": [1, 0], "TRIAL:ACTUAL_END_FIELD": [70_000 - 2**16, 1]}
    content = c3d(walking_markers(70_000)[:, :2], MARKERS[:2], scale=0.1, more=ends)
    assert len(kt.load(write("a.c3d", content))[0]) == 70_000
    data = kt.load(write("b.c3d", c3d(POINTS, MARKERS)[:-100]))
    assert len(data[0]) == 198
    assert "file-cut-short" in codes(data)


def test_a_real_file_agrees_with_ezc3d(real_data):
    path = real_data / "formats/pyomeca/markers_analogs.c3d"
    expected = ezc3d.c3d(str(path))
    (recording,) = kt.load(path)
    points = expected["data"]["points"][:3, 8:].T / 1000
    seen = np.isfinite(points)
    np.testing.assert_allclose(points_of(recording)[seen], points[seen], atol=1e-6)
    (emg,) = kt.load(path, channels=["Biceps.EMG4"])
    assert emg.rate_hz == 2000
    np.testing.assert_allclose(emg.samples[0], expected["data"]["analogs"][0, 16], rtol=1e-6)
