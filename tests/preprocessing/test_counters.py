import numpy as np
import polars as pl
import pytest
from samples import ACC, study

import kinetrust as kt
from kinetrust.preprocessing.counters import column_counts


def table(**columns):
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=240)
    return pl.DataFrame(
        {
            "subject": np.arange(240) // 40,
            "label": label,
            "cadence": 4 * label + rng.normal(size=240),
            "sway": rng.normal(size=240),
        }
    ).with_columns(**columns)


def features(frame):
    return [feature.name for feature in kt.load(frame, kind="features").ready.table.features]


@pytest.mark.parametrize("by", [["cadence"], ["subject", "cadence"]])
@pytest.mark.parametrize("descending", [False, True])
def test_a_table_sorted_by_a_feature_keeps_it(by, descending):
    frame = table().sort(by, descending=descending).with_columns(k=np.arange(240))
    assert features(frame) == ["cadence", "sway"]


@pytest.mark.parametrize("n", [21, 60, 500, 20_000])
@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "standard_cauchy"])
def test_sorted_measurements_are_never_counters(n, draw):
    for seed in range(25):
        values = np.sort(getattr(np.random.default_rng(seed), draw)(size=n))
        for shown in (values, values.round(3), (1000 * values).round()):
            assert not column_counts("f", np.diff(shown), shown[0], in_time_order=False)


def test_the_counters_of_a_table_are_left_out():
    rng = np.random.default_rng(1)
    frame = table(
        stepped=np.arange(240) * 64,
        restarting=np.arange(240) % 40 * 1.28,
        jittery=np.cumsum(1.28 + 0.1 * rng.normal(size=240)),
        with_pauses=np.cumsum(np.where(rng.random(240) < 0.1, 300 * rng.random(240), 1.28)),
        filtered=np.sort(rng.choice(1000, 240, replace=False)),
        since_1970=1.7e9 + np.cumsum(rng.exponential(60, 240)),
        uptime=np.cumsum(rng.exponential(60, 240)),
        remaining=500 - np.arange(240) * 2,
    )
    assert features(frame) == ["cadence", "sway"]
    in_time_order = table(time=np.arange(240) * 2.5, total=np.cumsum(rng.exponential(size=240)))
    assert features(in_time_order) == ["cadence", "sway"]


@pytest.mark.parametrize("name", ["pelvis_tx", "c7"])
def test_a_position_that_only_moves_forward_is_kept(name):
    frame, rng = study(), np.random.default_rng(0)
    seconds, n = frame["time"].to_numpy(), len(frame)
    frame = frame.with_columns(
        pl.Series(name, 1.2 * seconds + 0.02 * np.sin(11 * seconds)),
        second_clock=seconds + 0.002 * rng.random(n),
        c1=seconds * 1000.5 + 2 * rng.random(n),
        c2=np.arange(n) * 0.02,
        c3=np.cumsum(rng.random(n) < 0.04),
        c4=4.2 - 0.01 * (np.arange(n) // 100),
        c5=np.cumsum(rng.integers(19, 22, n)),
    )
    assert [channel.name for channel in kt.load(frame)[0].channels] == [*ACC, name]
    assert name in features(frame.drop("time"))
