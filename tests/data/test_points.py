import numpy as np
import polars as pl
from samples import codes, message

import kinetrust as kt
from kinetrust.data.layouts import named_layout

LAYOUT = named_layout("kinect-v1")
PELVIS, WRIST = LAYOUT.find("pelvis left_wrist")


def centred(seed=0):
    clip = np.random.default_rng(seed).normal(0, 0.01, (60, 20, 3))
    clip[..., 1] += np.linspace(-0.9, 0.9, 20)
    clip[:, LAYOUT.find("left_hip right_hip spine")] = [
        [-0.1, -0.1, 0],
        [0.1, -0.1, 0],
        [0, 0.2, 0],
    ]
    return (clip - clip[:, [PELVIS]] * [1, 0, 1]).astype(np.float32) * (np.arange(20) != PELVIS)[
        :, None
    ]


def wrap(clip):
    windows = kt.Windows.from_arrays(
        [clip], labels=["a"], subjects=["s"], rate_hz=30, layout=LAYOUT
    )
    return windows, windows.x[0].T.reshape(clip.shape)


def test_the_root_of_a_centred_skeleton_stays_at_zero():
    windows, points = wrap(centred())
    np.testing.assert_allclose(points, centred())
    assert not windows.findings


def test_so_does_that_of_a_table():
    names = [channel.name for channel in LAYOUT.channels(3)]
    frame = pl.DataFrame(centred().reshape(60, -1), schema=names, orient="row")
    data = kt.load(frame, rate_hz=30)
    assert np.isfinite(data[0].samples).all()
    assert not codes(data) & {"points-filled", "points-hidden"}


def test_zeros_far_from_the_body_are_missing_and_counted():
    clip = centred() + np.array([0, 0, 3])
    clip[:, PELVIS] = 0
    windows, points = wrap(clip)
    assert np.isnan(points[:, PELVIS]).all()
    assert "60 key points" in message(windows, "points-hidden")


def test_holes_in_a_centred_skeleton_are_filled_and_counted():
    clip = centred()
    clip[10:13, WRIST] = 0
    windows, points = wrap(clip)
    np.testing.assert_allclose(points, centred(), atol=0.08)
    assert "3 key points" in message(windows, "points-filled")


def test_predict_and_streamer_see_a_centred_skeleton_as_training_did(tmp_path):
    clips = [centred(seed) for seed in range(24)]
    for clip in clips[::2]:
        clip[:, WRIST, 0] += 0.2 * np.sin(np.arange(60) / 3)
    windows = kt.Windows.from_arrays(
        clips, labels=["wave", "rest"] * 12, subjects=np.arange(24) // 6, rate_hz=30, layout=LAYOUT
    )
    model = kt.export(kt.evaluate(windows, protocols=[], calibrate=False), tmp_path / "m.onnx")
    samples = clips[0].reshape(60, -1)
    names = [channel.name for channel in LAYOUT.channels(3)]
    frame = pl.DataFrame(samples, schema=names, orient="row")
    timeline = kt.predict(model, frame, rate_hz=30, smooth=False)
    assert not codes(timeline) & {"points-filled", "points-hidden"}
    (decision,) = kt.Streamer(model).push(samples.T)
    assert decision.label == timeline.windows["label"][0] == "wave"

    def chances(lost):
        clip = clips[0].copy()
        clip[20:23, WRIST] = lost
        return kt.Streamer(model).push(clip.reshape(60, -1).T)[0]

    assert chances(0) == chances(np.nan)
