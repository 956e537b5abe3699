"""The public sets' readers and downloads, on small generated copies."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from samples import UCI_SIGNALS, UCI_WINDOWS, fixed_width, motion

import kinetrust as kt
from kinetrust.datasets.public import DOWNLOADS
from kinetrust.runtime.progress import listening


def test_uci_har(uci):
    data = kt.load(uci)
    windows = kt.window(data)
    np.testing.assert_array_equal(windows.x, UCI_WINDOWS)
    assert windows.starts.tolist() == [0, 64, 128] * 6
    assert windows.subjects[windows.official_folds == 0].tolist() == ["3"] * 6
    assert windows.labels[:4].tolist() == ["WALKING"] * 3 + ["SITTING"]
    longer = kt.window(kt.load(uci.parent), length_s=5.12)
    np.testing.assert_array_equal(longer.x, UCI_SIGNALS)
    assert longer.official_folds.tolist() == [-1] * 4 + [0] * 2


def test_uci_hars_own_features(uci_with_features):
    result = kt.evaluate(kt.window(kt.load(uci_with_features)), "linear", features="ready")
    np.testing.assert_array_equal(result.features.values, UCI_WINDOWS[:, 0, :4])
    assert [f.sources for f in result.features.features] == [
        ("acc",),
        ("gyro",),
        ("gyro",),
        ("acc",),
    ]
    assert "official" in result.scores


@pytest.mark.parametrize("content", [None, "", "1 2 3\n", "words\n"])
@pytest.mark.parametrize("name", ["y_test.txt", "Inertial Signals/body_acc_y_test.txt"])
def test_a_damaged_copy_is_named(uci, write, name, content):
    (uci / "test" / name).unlink()
    if content is not None:
        write(uci / "test" / name, content)
    with pytest.raises(kt.InputError, match=name):
        kt.load(uci)


def test_hapt(write):
    for experiment, user in [(1, 1), (2, 2)]:
        for source in ("acc", "gyro"):
            rows = motion(np.arange(300) / 50, user).T
            write(f"RawData/{source}_exp0{experiment}_user0{user}.txt", fixed_width(rows))
    write("RawData/labels.txt", "1 1 5 1 130\n1 1 7 131 300\n2 2 5 21 200\n")
    data = kt.load(write("activity_labels.txt", "5 STANDING   \n7 STAND_TO_SIT\n").parent)
    assert [r.spans for r in data] == [
        ((0, 130, "STANDING"), (130, 300, "STAND_TO_SIT")),
        ((20, 200, "STANDING"),),
    ]
    assert kt.window(data).official_folds.tolist() == [-1, 0]


@pytest.fixture
def served(uci, tmp_path, monkeypatch):
    """The official archive, a zip within a zip, on a local server."""
    shutil.make_archive(tmp_path / "outer" / "UCI HAR Dataset", "zip", tmp_path, uci.name)
    shutil.make_archive(tmp_path / "www" / "set", "zip", tmp_path / "outer")
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    )
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    monkeypatch.setenv("KINETRUST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    digest = hashlib.sha256((tmp_path / "www/set.zip").read_bytes()).hexdigest()

    def point_at(file="set.zip", sha256=digest):
        url = f"http://127.0.0.1:{server.server_port}/{file}"
        monkeypatch.setitem(DOWNLOADS, "uci-har", (url, sha256))

    yield point_at
    server.shutdown()
    server.server_close()


def test_a_download_shows_progress_and_happens_once(served, tmp_path):
    served()
    steps = []
    with listening(lambda *step: steps.append(step)):
        np.testing.assert_array_equal(kt.window(kt.load("uci-har")).x, UCI_WINDOWS)
    size = (tmp_path / "www/set.zip").stat().st_size
    assert ("Downloading uci-har", size, size) in steps
    assert len(kt.load(tmp_path / "www/set.zip")) == 6
    served("gone.zip")
    assert len(kt.load("uci-har")) == 6


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"sha256": "0" * 64}, "checksum is wrong"), ({"file": "gone"}, "HTTPError")],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(served, tmp_path, fault, cause):
    served(**fault)
    with pytest.raises(kt.InputError, match=f"{cause}.*yourself, and give the path"):
        kt.load("uci-har")
    assert not list((tmp_path / "cache").iterdir())


def test_the_simulated_cohort_is_seeded_and_says_what_it_is():
    first, again, other = (kt.simulate(people=2, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first[1].samples, again[1].samples)
    assert not np.allclose(first[1].samples, other[1].samples)
    assert "simulated" in repr(first)
    assert "simulated" in repr(kt.window(first))
