import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.preprocessing.gravity_calibration import fit_gravity
from tests.wearing import RATE_HZ, Wearer, acc_frame

GAIN, OFFSET = np.array([[1.03], [0.97], [1.015]]), np.array([[0.04], [-0.025], [0.06]])
FACES = np.hstack([np.eye(3), -np.eye(3)])


def postures(person, directions):
    return np.hstack([p for d in directions for p in (person.table(1.5, d), person.walking(0.5))])


def messages(data):
    return {finding.code: finding.message for finding in data.findings}


@pytest.mark.parametrize("seed", range(3))
def test_a_known_gain_and_offset_are_recovered_within_5_mg(seed):
    person = Wearer(seed, noise_g=0.01)
    true = postures(person, [person.direction() for _ in range(30)])
    data = kt.load(acc_frame(true * GAIN + OFFSET), rate_hz=RATE_HZ)
    assert np.abs(data[0].samples - true).max() < 0.005
    assert "gains by up to 3.1% and offsets by up to 59 mg" in messages(data)["gravity-calibrated"]


def test_the_parts_of_a_file_share_one_calibration():
    true = postures(Wearer(), [*FACES.T] * 2 + [FACES[:, 0]])
    seconds = np.arange(true.shape[1]) / RATE_HZ
    frame = acc_frame(true * GAIN + OFFSET, time=seconds + 600 * (seconds >= 1440))
    parts = [recording.samples for recording in kt.load(frame)]
    assert len(parts) == 2
    assert np.abs(np.hstack(parts) - true).max() < 0.005


@pytest.mark.parametrize("is_upright", [True, False])
def test_a_sound_sensor_and_one_that_never_turns_over_are_left_alone(is_upright):
    person = Wearer()
    directions = np.array([person.direction() for _ in range(30)])
    directions[:, 2] = np.abs(directions[:, 2]) if is_upright else directions[:, 2]
    given = postures(person, directions) + OFFSET * is_upright
    data = kt.load(acc_frame(given), rate_hz=RATE_HZ)
    np.testing.assert_array_equal(data[0].samples, given.astype(np.float32))
    assert "gravity-calibrated" not in messages(data)


def test_the_users_frame_is_not_changed():
    frame = acc_frame(postures(Wearer(), [*FACES.T] * 2) * GAIN + OFFSET).cast(pl.Float32)
    before = frame.to_numpy().copy()
    assert "gravity-calibrated" in messages(kt.load(frame, rate_hz=RATE_HZ))
    np.testing.assert_array_equal(frame.to_numpy(), before)


def test_a_circle_of_directions_fixes_no_sphere_though_it_spans_every_axis():
    angle = np.linspace(0, 2 * np.pi, 200)
    plane = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)]).T
    assert fit_gravity(plane @ [np.cos(angle), np.sin(angle)] * GAIN + OFFSET) is None


def test_a_few_rides_in_a_lift_do_not_bend_the_fit_and_noise_gives_none():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 200))
    points /= np.linalg.norm(points, axis=0)
    assert fit_gravity(points * rng.uniform(0.8, 1.2, 200)) is None
    points[:, :10] *= 1.1
    fit = fit_gravity(points * GAIN + OFFSET)
    np.testing.assert_allclose(1 / fit.gain, GAIN[:, 0], atol=1e-3)
    np.testing.assert_allclose(-fit.offset / fit.gain, OFFSET[:, 0], atol=1e-3)
