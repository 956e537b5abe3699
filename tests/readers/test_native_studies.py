"""Devices' and labs' own files along the whole path, and formats that are only recognised."""

import gzip
import json
from datetime import timedelta

import native_files as formats
import numpy as np
import polars as pl
import pytest
import scipy.io

import kinetrust as kt
from kinetrust.readers.unsupported import UNSUPPORTED

PEOPLE = ["p1", "p2", "p3", "p4"]
PACES = {"slow": 0.7, "fast": 2.3}


def acceleration(rate_hz, seed):
    """Twelve seconds of each pace."""
    seconds = np.arange(12 * rate_hz) / rate_hz
    acc = np.hstack([formats.sway(seconds + seed, hz) for hz in PACES.values()])
    return acc + np.random.default_rng(seed).normal(0, 0.03, acc.shape)


def cwa(seed):
    acc = acceleration(100, seed)
    return formats.cwa_header() + formats.cwa_blocks(acc, np.arange(2400) / 99.9)


def gt3x(seed):
    records = formats.gt3x_seconds(np.rint(256 * acceleration(30, seed)), range(24))
    return formats.gt3x({"log.bin": b"".join(records)})


def edf(seed):
    signals = {
        (f"acc_{a}", "mg"): 1000 * v for a, v in zip("xyz", acceleration(25, seed), strict=True)
    }
    return formats.edf(signals, 24)


@pytest.mark.parametrize(
    ("suffix", "content", "ahead_h"),
    [
        ("cwa", cwa, 0),
        ("cwa.gz", lambda seed: gzip.compress(cwa(seed)), 0),
        ("gt3x", gt3x, -5),
        ("bin", lambda seed: formats.geneactiv(acceleration(50, seed)), 5.5),
        ("edf", edf, 0),
    ],
)
@pytest.mark.slow
def test_a_diary_in_local_time_labels_a_wearables_files(write, tmp_path, suffix, content, ahead_h):
    for seed, person in enumerate(PEOPLE):
        write(f"data/{person}.{suffix}", content(seed))
    edges = [str(formats.START + timedelta(seconds=s)) for s in (0, 12, 24)]
    rows = [
        f"{p},{edges[n]},{edges[n + 1]},{label}" for p in PEOPLE for n, label in enumerate(PACES)
    ]
    diary = write("diary.csv", "\n".join(["subject,start,end,label", *rows]))
    data = kt.load(tmp_path / "data", pattern=f"{{subject}}.{suffix}", spans=diary)
    assert [span.label for span in data[0].spans] == [*PACES]
    assert data[0].spans[0].stop == pytest.approx(12 * data[0].rate_hz, abs=1)
    if suffix in ("cwa", "gt3x"):
        kt.export(kt.evaluate(kt.window(data)), tmp_path / "model.onnx")
        bouts = kt.predict(tmp_path / "model.onnx", write(f"new.{suffix}", content(9))).bouts
        assert [label for label in bouts["label"] if label in PACES] == [*PACES]
        late = bouts["start_time"][0] - (formats.START - timedelta(hours=ahead_h))
        assert abs(late.total_seconds()) < 0.01


@pytest.mark.slow
def test_markers_with_a_table_of_participants(write, tmp_path):
    groups = {f"p{n}": [*PACES][n % 2] for n in range(8)}

    def trial(pace, seed):
        return formats.c3d(formats.walking_markers(300, PACES[pace], seed), formats.MARKERS)

    for n, (person, pace) in enumerate(groups.items()):
        for number in range(2):
            write(f"data/{person}_{number}.c3d", trial(pace, 2 * n + number))
    people = pl.DataFrame({"subject": [*groups], "group": [*groups.values()]})
    data = kt.load(
        tmp_path / "data", pattern="{subject}_{trial}.c3d", participants=people, label="group"
    )
    kt.export(kt.evaluate(kt.window(data)), tmp_path / "model.onnx")
    timeline = kt.predict(tmp_path / "model.onnx", write("new.c3d", trial("fast", 99)))
    assert timeline.bouts["label"].to_list() == ["fast"]


def test_a_named_variable_is_read_from_every_file(tmp_path):
    for seed, person in enumerate(PEOPLE):
        halves = zip(PACES, np.split(acceleration(50, seed).T, 2), strict=True)
        scipy.io.savemat(
            tmp_path / f"{person}.mat", {"fs": 50} | {k: {"acc": v} for k, v in halves}
        )
    data = kt.load(tmp_path, pattern="{subject}.mat", variable="{label}.acc")
    assert {(r.subject, r.spans[0].label) for r in data} == {(p, k) for p in PEOPLE for k in PACES}


def test_gzip_and_edge_impulse_give_what_the_plain_table_gives(write):
    acc = (acceleration(50, 0) * 9.80665).round(3)
    table = pl.DataFrame(acc.T, ["accX", "accY", "accZ"]).with_columns(time_ms=20 * np.arange(1200))
    sensors = [{"name": f"acc{axis}", "units": "m/s2"} for axis in "XYZ"]
    sample = {"payload": {"interval_ms": 20, "sensors": sensors, "values": acc.T.tolist()}}
    (plain,) = kt.load(write("a.csv", table))
    for name, content in [
        ("a.csv.gz", gzip.compress(table.write_csv().encode())),
        ("a.json", json.dumps(sample)),
    ]:
        (recording,) = kt.load(write(name, content))
        assert recording.rate_hz == 50
        np.testing.assert_allclose(recording.samples, plain.samples, atol=1e-6)
    with pytest.raises(kt.InputError, match="unpacks to over 500 times"):
        kt.load(write("b.csv.gz", gzip.compress(bytes(2**20)) * 70))


def test_other_files_beside_a_table_do_not_count_as_data(write, tmp_path):
    table = pl.DataFrame(acceleration(50, 0).T, ["acc_x", "acc_y", "acc_z"])
    write("walk.csv", table)
    for name in ("walk.gt3x", "walk.mp4", "settings.json", "firmware.bin"):
        write(name, b"{}")
    assert kt.load(tmp_path, rate_hz=50)[0].name == "walk.csv"


@pytest.mark.parametrize(
    ("name", "suffixes", "advice"), UNSUPPORTED, ids=[s for _, s, _ in UNSUPPORTED]
)
def test_a_format_that_is_not_read_is_named_with_its_export(write, name, suffixes, advice):
    for suffix in suffixes.split():
        path = write(f"{suffix[1:]}/take{suffix.upper()}", b"\1\2\3")
        for given in (path, path.parent):
            with pytest.raises(kt.InputError) as caught:
                kt.load(given)
            assert str(caught.value) == f"{path.name} is {name}. {advice}"
