import struct
import zipfile

import numpy as np
import pytest
from native_files import START_NS, gt3x, gt3x_record, gt3x_seconds, sway, twelve_bits

import kinetrust as kt

COUNTS = np.rint(256 * sway(np.arange(300) / 30)).astype(int)
RECORDS = gt3x_seconds(COUNTS, range(10))


def load(write, records, **options):
    return kt.load(write("a.gt3x", gt3x({"log.bin": b"".join(records)}, **options)))


def findings(data):
    return {finding.code: finding.message for finding in data.findings}


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("rate_hz", [25, 30])
def test_both_kinds_of_record(write, packed, rate_hz):
    records = gt3x_seconds(COUNTS, range(300 // rate_hz), packed=packed)
    records[3:3] = [b"\0\0\0", gt3x_record(2, 3, b"\x1e\x1e")]
    data = load(write, records, rate_hz=rate_hz, compression=zipfile.ZIP_DEFLATED)
    (recording,) = data
    np.testing.assert_array_equal(recording.samples, COUNTS / 256)
    assert (recording.rate_hz, recording.utc_offset_s) == (rate_hz, -18_000)
    assert recording.origin_ns == START_NS + 18_000 * 10**9
    assert not {"gap", "damaged-blocks"} & {finding.code for finding in data.findings}


def test_the_old_layout_and_the_makers_example(write):
    example = bytes.fromhex("006008EBD007009EBF007008EBF0")
    (recording,) = kt.load(write("a.gt3x", gt3x({"activity.bin": example}, serial="NEO1")))
    np.testing.assert_allclose(recording.samples[:, 1], [0.026, 0.021, -0.941], atol=5e-4)
    packed = bytes.fromhex(twelve_bits(COUNTS[[1, 0, 2]].T.ravel()))
    (recording,) = kt.load(write("b.gt3x", gt3x({"activity.bin": packed}, serial="NEO1")))
    np.testing.assert_allclose(recording.samples, COUNTS / 341, rtol=1e-6)


def test_the_logs_scale_comes_before_the_serial_numbers(write):
    parameters = gt3x_record(21, -60, struct.pack("<HH4s", 0, 55, bytes.fromhex("00004009")))
    np.testing.assert_array_equal(
        load(write, [parameters, *RECORDS], serial="NEO1")[0].samples, COUNTS / 256
    )
    with pytest.raises(kt.InputError, match="scale"):
        load(write, RECORDS, serial="NEW1")


def test_idle_sleep_is_filled_and_another_absence_is_a_gap(write):
    records = gt3x_seconds(COUNTS, [0, 1, 2, 20, 21, 22, 40, 41, 42, 43])
    records[3:3] = [gt3x_record(3, 3, b"\x08"), gt3x_record(3, 20, b"\x09")]
    data = load(write, [*records, gt3x_record(3, 44, b"\x08")], stop_s=50)
    assert [(part.start, len(part)) for part in data] == [(0, 23 * 30), (40 * 30, 10 * 30)]
    assert (COUNTS[:, 89] / 256 == data[0].samples[:, 89:600].T).all()
    assert "23 seconds" in findings(data)["idle-sleep"]


@pytest.mark.parametrize("place", [0, 3, 6, 50])
def test_a_damaged_record_costs_only_itself(write, place):
    content = bytearray(gt3x({"log.bin": b"".join(RECORDS)}))
    content[content.index(RECORDS[4]) + place] ^= 0x10
    data = kt.load(write("a.gt3x", bytes(content)))
    assert [(part.start, len(part)) for part in data] == [(0, 120), (150, 150)]
    np.testing.assert_array_equal(data[1].samples, COUNTS[:, 150:] / 256)
    assert "1 damaged block" in findings(data)["damaged-blocks"]


def test_what_is_not_read_is_named(write):
    assert "IMU" in findings(load(write, [*RECORDS, gt3x_record(25, 9, b"12")]))["signals-not-read"]
    with pytest.raises(kt.InputError, match=r"no raw acceleration.*raw CSV"):
        load(write, [gt3x_record(27, 0, bytes(135))])
    members = {"log.bin": RECORDS[0], "calibration.json": '{"isCalibrated": false}'}
    with pytest.raises(kt.InputError, match="uncalibrated"):
        kt.load(write("b.gt3x", gt3x(members)))


@pytest.mark.parametrize(
    ("name", "export", "n_samples"),
    [("pygt3x/neo", ".csv", 18_004), ("read.gt3x/TAS1H30182785_2019-09-17", ".csv.gz", 215_200)],
)
def test_real_files_agree_with_actilife(real_data, name, export, n_samples):
    data = kt.load(real_data / f"formats/{name}.gt3x")
    expected = np.loadtxt(real_data / f"formats/{name}{export}", delimiter=",", skiprows=11).T
    assert sum(map(len, data)) == n_samples
    for part in data:
        exported = expected[:, part.start :][:, : len(part)]
        np.testing.assert_allclose(part.samples[:, : exported.shape[1]], exported, atol=5.1e-4)
    start = kt.load(real_data / f"formats/{name}{export}")[0].origin_ns
    assert data[0].origin_ns + data[0].utc_offset_s * 10**9 == start


def test_real_idle_sleep_lasts_as_long_as_a_device_without_it(real_data):
    for name in ("ISM_Enabled", "ISM_Disabled"):
        (recording,) = kt.load(real_data / f"formats/pygt3x/{name}.gt3x")
        assert len(recording) == 300 * 30
