import edfio
import numpy as np
import pytest
from native_files import START_NS, edf, sway

import kinetrust as kt

ACC = sway(np.arange(250) / 25)
SIGNALS = {
    (f"Accelerometer_{axis}", "mg"): 1000 * row for axis, row in zip("XYZ", ACC, strict=True)
}
SIGNALS[("ECG", "uV")] = np.sin(np.arange(1000) / 9) * 900


def codes(data):
    return {finding.code for finding in data.findings}


@pytest.mark.parametrize("bdf", [False, True])
def test_motion_sensors_are_read_unless_others_are_named(write, bdf):
    path = write("a.bdf" if bdf else "a.edf", edf(SIGNALS, 10, bdf=bdf))
    data = kt.load(path)
    np.testing.assert_allclose(data[0].samples, ACC, atol=1e-4)
    assert (data[0].rate_hz, data[0].origin_ns) == (25, START_NS)
    assert data.columns["ECG"].startswith("not used")
    (ecg,) = kt.load(path, channels=["heart=ECG"])
    assert (ecg.rate_hz, ecg.channels[0].name, ecg.channels[0].unit) == (100, "heart", "uV")
    np.testing.assert_allclose(ecg.samples[0], SIGNALS["ECG", "uV"], atol=0.07)
    assert kt.load(path, channels=["*"])[0].samples.shape == (4, 250)


def test_pauses_and_annotations(write):
    notes = [f"+{onset}\x14\x14\0" for onset in [0.5, 1.5, 2.5, 3.5, 60, 61, 62, 63, 64, 65]]
    notes[0] += "+1.5\x152\x14går\x14\0+2\x14a moment\x14\0"
    notes[9] = "damaged"
    data = kt.load(write("a.edf", edf(SIGNALS, 10, notes, paused=True)))
    assert [(part.start, len(part)) for part in data] == [(0, 100), (1488, 125)]
    assert data[0].origin_ns == START_NS + 5 * 10**8
    assert data[0].spans == ((25, 75, "går"),)
    assert {"gap", "damaged-blocks"} <= codes(data)


def test_a_cut_file_keeps_its_whole_records(write):
    data = kt.load(write("a.edf", edf(SIGNALS, 10)[:-5]))
    assert len(data[0]) == 225
    assert "file-cut-short" in codes(data)
    with pytest.raises(kt.InputError, match="damaged EDF header"):
        kt.load(write("b.edf", edf(SIGNALS, 10)[:700]))


@pytest.mark.parametrize(
    "name",
    [
        "devicely/Faros_test_data/testfile_read.EDF",
        "pyedflib/test_generator.bdf",
        "pyedflib/test_subsecond.edf",
        "pyedflib/test_utf8.edf",
    ],
)
def test_real_files_agree_with_edfio(real_data, name):
    path = real_data / "formats" / name
    expected = edfio.read_bdf(path) if name.endswith("bdf") else edfio.read_edf(path)
    for signal in (s for s in expected.signals if np.diff(s.data).any() and s.label != "Marker"):
        (recording,) = kt.load(path, channels=[signal.label])
        factor = 1000 if signal.physical_dimension == "mg" else 1
        np.testing.assert_allclose(recording.samples[0] * factor, signal.data, rtol=1e-6, atol=1e-6)
        assert recording.rate_hz == signal.sampling_frequency
        start = np.datetime64(expected.startdatetime, "ns").astype(int)
        assert abs(recording.origin_ns - start) < 1000
