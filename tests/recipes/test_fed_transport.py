import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.recipes.fed_transport import recipe as fed_transport
from kinetrust.recipes.fed_transport.tables import half_width

SIGNALS = [f"{s}{axis}" for s in ("acc", "gyro", "mag") for axis in "XYZ"] + [
    "lat",
    "long",
    "speed",
]
COLUMNS = [f"{signal}_{measure}" for signal in SIGNALS for measure in ("mean", "std")]


@pytest.fixture
def table(write, tmp_path):
    """Laid out as the authors' files, with each vehicle in its own town."""
    rng = np.random.default_rng(0)
    for name in ("train1", "train2", "train3", "test"):
        y = rng.integers(1, 4, 20)
        frame = pl.DataFrame(rng.normal(size=(20, 24)), COLUMNS).with_columns(
            pl.col("accY_std") + 2 * y, pl.col("lat_mean") + 20 * y, y=y
        )
        write(f"FedTM/{name}.csv", frame.rename({"accX_mean": "accX_man"}))
    return tmp_path / "FedTM"


def test_location_is_left_out_unless_it_is_asked_for(table):
    usual = kt.window(kt.load(table))
    assert (len(usual), usual.people, usual.classes) == (80, ("",), ("1", "2", "3"))
    assert {own.name for own in usual.table.features} == {*COLUMNS} - {*COLUMNS[18:22]}
    frame = pl.read_csv(table / "train1.csv").rename({"y": "label"})
    frame = frame.with_columns(subject=np.arange(20) % 2, lat_acc_x_mean="accY_std")
    for channels, flagged in [(["*_std", "lat_acc*"], False), (["*_std", "long_mean"], True)]:
        result = kt.evaluate(kt.window(kt.load(frame, channels=channels)), "linear", protocols=[])
        assert ("location-shortcut" in [own.code for own in result.findings]) == flagged


def test_the_recipe(table, tmp_path, monkeypatch):
    smaller = {"N_SPLITS": 3, "EPOCHS": 3, "BY_EPOCHS": (1,), "BY_SIZE": (30,), "BY_CLIENTS": (4,)}
    for name, value in (smaller | {"TIMED_ROWS": 40}).items():
        monkeypatch.setattr(fed_transport, name, value)
    out = tmp_path / "out"
    assert main(["reproduce", "fed-transport", str(table), "--out", str(out)]) == 0
    summary = json.loads((out / "summary.json").read_text())
    assert [*summary["scores"]] == ["mixed"]
    assert {"location-shortcut", "inflated-by-mixing"} <= {
        own["code"] for own in summary["findings"]
    }
    assert "does not say who drove" in (out / "report.html").read_text(encoding="utf-8")
    predictions = pl.read_csv(out / "predictions.csv")
    accuracy = (predictions["label"] == predictions["predicted"]).mean()
    assert len(predictions) == 3 * 20
    assert summary["scores"]["mixed"]["accuracy"] == pytest.approx(accuracy)
    published = pl.read_csv(out / "published.csv").filter(model="FedTM")
    assert published["measured (%)"].item().startswith(f"{100 * accuracy:.1f} ±")
    curves, tests = (pl.read_csv(out / f"{name}.csv") for name in ("by_size", "kolmogorov_smirnov"))
    assert tests["distance"][0] == ks_2samp(curves["FedTM"], curves["RF"]).statistic
    _, position, rest = (float(own.split()[0]) for own in pl.read_csv(out / "location.csv")[:, 1])
    assert position > 95 > rest


def test_the_interval_is_the_corrected_resampled_t():
    values = np.arange(10.0)
    assert half_width(values) == pytest.approx(2.2622 * np.sqrt(55 / 6 * (0.1 + 1 / 3)), rel=1e-4)


def test_other_data_is_refused(write, tmp_path, capsys):
    other = write(
        "other.csv", pl.DataFrame({"a_mean": [1.0, 2], "b_std": [3.0, 1], "label": [1, 2]})
    )
    assert main(["reproduce", "fed-transport", str(other), "--out", str(tmp_path / "out")]) == 2
    assert "is not the FedTM table" in capsys.readouterr().err


def test_the_real_table(real_data):
    windows = kt.window(kt.load(real_data / "fedtm", channels=["*"]))
    assert (int((~windows.copies).sum()), len(windows.table.features)) == (131, 24)
