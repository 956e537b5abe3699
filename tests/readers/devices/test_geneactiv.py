import numpy as np
import pytest
from native_files import START_NS, geneactiv, sway

import kinetrust as kt
from kinetrust.readers.devices import geneactiv as reader

ACC = sway(np.arange(1800) / 50)


@pytest.mark.parametrize("mark", ".,")
def test_pages_are_calibrated_and_timed(write, monkeypatch, mark):
    monkeypatch.setattr(reader, "_CHUNK_BYTES", 5000)
    data = kt.load(write("a.bin", geneactiv(ACC, mark=mark)))
    (recording,) = data
    np.testing.assert_allclose(recording.samples, ACC, atol=0.0021)
    assert (recording.rate_hz, recording.utc_offset_s) == (50, 19_800)
    assert recording.origin_ns == START_NS - 19_800 * 10**9
    assert recording.temperature[::6].tolist() == [20.5, 21.5, 22.5, 23.5, 24.5, 25.5]
    assert not {"gap", "damaged-blocks"} & {finding.code for finding in data.findings}


def test_a_rounded_rate_makes_no_gaps(write):
    (recording,) = kt.load(write("a.bin", geneactiv(ACC, rate="85.7", page_s=3.5)))
    assert recording.rate_hz == pytest.approx(600 / 7)
    np.testing.assert_allclose(recording.samples, ACC, atol=0.0021)


def test_a_rounded_stamp_is_no_gap_but_a_pause_is(write):
    data = kt.load(write("a.bin", geneactiv(ACC, starts=[0, 6.5, 12, 100, 106, 112])))
    assert [(part.start, len(part)) for part in data] == [(0, 900), (5000, 900)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"00:00:02:000", b"07:00:02:000"),
        (b"00:00:02:000", b"00:0?:02:000"),
        (b"Temperature:22.5\r\n", b""),
        (b"Recorded Data\r\nDevice Unique Serial Code:1\r\nSequence Number:2", b"\0" * 20),
    ],
)
def test_a_damaged_page_costs_only_itself(write, old, new):
    data = kt.load(write("a.bin", geneactiv(ACC).replace(old, new)))
    assert [(part.start, len(part)) for part in data] == [(0, 600), (900, 900)]
    np.testing.assert_allclose(data[1].samples, ACC[:, 900:], atol=0.0021)
    assert any("1 damaged block" in finding.message for finding in data.findings)


def test_a_cut_file_keeps_its_whole_pages_and_a_header_needs_its_gains(write):
    assert len(kt.load(write("a.bin", geneactiv(ACC)[:-99]))[0]) == 1500
    with pytest.raises(kt.InputError, match="`y gain`"):
        kt.load(write("b.bin", geneactiv(ACC).replace(b"y gain:255", b"y gain:2?5")))


def test_a_real_file_agrees_with_scikit_digital_health(real_data):
    data = kt.load(real_data / "formats/skdh/gnactv_sample.bin")
    with np.load(real_data / "formats/skdh/gnactv_data.npz") as expected:
        np.testing.assert_allclose(
            np.hstack([r.samples for r in data]).T, expected["accel"], atol=6e-5
        )
        local = [
            r.origin_ns / 1e9 + r.utc_offset_s + (r.start + np.arange(len(r))) / 50 for r in data
        ]
        np.testing.assert_allclose(np.hstack(local), expected["time"], rtol=0, atol=1e-4)
        assert data[0].temperature[0] == pytest.approx(expected["temperature"][0])
