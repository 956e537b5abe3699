import numpy as np
import pytest
from native_files import START_NS, cwa, cwa_blocks, cwa_header, sway

import kinetrust as kt
from kinetrust.preprocessing.resampling import resample
from kinetrust.readers.devices import cwa as reader


def findings(data):
    return {finding.code: finding.message for finding in data.findings}


def error(recording):
    seconds = (recording.origin_ns - START_NS) / 1e9 + (
        recording.start + np.arange(len(recording))
    ) / 100
    return np.abs(recording.samples[:3] - sway(seconds)).max()


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("true_hz", [97.3, 100.0, 103.1])
def test_samples_are_placed_by_the_real_time_clock(write, monkeypatch, packed, true_hz):
    monkeypatch.setattr(reader, "_CHUNK_ROWS", 701)
    data = kt.load(write("a.cwa", cwa(true_hz=true_hz, packed=packed)))
    (recording,) = data
    assert [(c.name, c.unit) for c in recording.channels] == [(f"acc_{a}", "g") for a in "xyz"]
    assert (recording.rate_hz, recording.measured_hz) == (100, pytest.approx(true_hz, abs=0.01))
    assert abs(recording.origin_ns - START_NS) < 1e5
    assert error(recording) < 0.004
    assert set(recording.temperature) == {25}
    assert recording.utc_offset_s is None
    assert "resampled" in findings(data)


def test_a_drifting_clock_and_old_firmware(write):
    rows = np.arange(12_000)
    times = rows / 100 + 0.5 * np.sin(rows / 3000)
    (drifting,) = kt.load(write("a.cwa", cwa_header() + cwa_blocks(sway(times), times)))
    assert error(drifting) < 0.02
    # Whole seconds tie a sample to within half a step.
    (old,) = kt.load(write("b.cwa", cwa(true_hz=98.6, fractions=False, packed=False)))
    assert error(old) < 0.025


def test_an_ax6_gives_rotation_in_radians(write):
    times = np.arange(2000) / 100
    path = write("a.CWA", cwa_header() + cwa_blocks(sway(times), times, 500 * sway(times, 0.5)))
    (recording,) = kt.load(path)
    assert [c.unit for c in recording.channels] == ["g"] * 3 + ["rad/s"] * 3
    assert error(recording) < 0.001
    np.testing.assert_allclose(recording.samples[3:], np.radians(500 * sway(times, 0.5)), atol=3e-3)
    assert kt.load(path, ignore=["acc*"])[0].channels[0].name == "gyro_x"


def test_large_values_use_the_exponent_and_clipping_is_found(write):
    times = np.arange(1200) / 100
    acc = np.clip(sway(times) * [[20], [12], [1]], -7.99, 7.99)
    data = kt.load(write("a.cwa", cwa_header() + cwa_blocks(acc, times)))
    np.testing.assert_allclose(data[0].samples, acc, atol=0.02)
    assert "clipped" in findings(data)


def test_a_damaged_block_costs_only_itself(write):
    content = bytearray(cwa(seconds=24))
    content[1024 + 5 * 512 + 100] ^= 1
    data = kt.load(write("a.cwa", bytes(content) + b"\xff" * 1024))
    assert [(part.start, len(part)) for part in data] == [(0, 600), (720, 1680)]
    assert max(map(error, data)) < 0.004
    assert "1 damaged block" in findings(data)["damaged-blocks"]
    with pytest.raises(kt.InputError, match="no undamaged block"):
        kt.load(write("empty.cwa", cwa_header()))


def test_a_pause_is_a_gap_and_a_clock_that_restarts_a_new_recording(write):
    times = np.arange(1200) / 100
    later = cwa_blocks(sway(times + 3600), times + 3600, first_number=10)
    data = kt.load(write("a.cwa", cwa(seconds=12) + later))
    assert [part.start for part in data] == [0, 360_000]
    again = cwa_blocks(sway(times, 2), times)
    assert "clock-restart" in findings(kt.load(write("b.cwa", cwa(seconds=12) + again)))


def test_another_rate_and_two_devices(write, tmp_path):
    write("s1_wrist.cwa", cwa(true_hz=98))
    times = 1.234 + np.arange(2400) / 102
    write("s1_hip.cwa", cwa_header() + cwa_blocks(sway(times), times))
    (recording,) = kt.load(tmp_path, pattern="{subject}_{sensor}.cwa", rate_hz=50)
    assert [c.source for c in recording.channels][::3] == ["hip_acc", "wrist_acc"]
    expected = sway(1.234 + np.arange(len(recording)) / 50)
    np.testing.assert_allclose(recording.samples, np.vstack([expected] * 2), atol=0.006)


@pytest.mark.parametrize("device", ["ax3", "ax6"])
def test_real_files_agree_with_scikit_digital_health(real_data, device):
    path = real_data / f"formats/skdh/{device}_sample.cwa"
    with np.load(path.with_name(f"{device}_data.npz")) as expected:
        times, celsius, rate_hz = expected["time"], expected["temperature"], expected["fs"][0]
        gyro = [np.radians(expected["gyro"].T)] if "gyro" in expected else []
        values = np.vstack([expected["accel"].T, *gyro])
    blocks = np.fromfile(path, np.uint8, offset=1024).reshape(-1, 512)
    decoded = np.empty((len(values), len(times) + 3), np.float32)
    reader._decode(blocks, blocks[:, :30].copy().view(reader.HEADER)[:, 0], decoded)
    np.testing.assert_allclose(decoded[:, 1:-2], values, atol=1e-5)

    (recording,) = kt.load(path)
    seconds = times - recording.origin_ns / 1e9
    # It rounds each block's time to a whole sample.
    assert recording.rate_hz == rate_hz
    assert abs(seconds[0]) < 2 / rate_hz
    assert abs(seconds[-1] - (len(recording) - 1) / rate_hz) < 2 / rate_hz
    resampled = resample(values, seconds, np.arange(len(recording)) / rate_hz, rate_hz)
    assert all(
        np.corrcoef(pair)[0, 1] > 0.97 for pair in zip(recording.samples, resampled, strict=True)
    )
    # It uses an older formula for the thermistor.
    assert abs(recording.temperature.mean() - celsius.mean()) < 3
