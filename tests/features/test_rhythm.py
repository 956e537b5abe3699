"""The features of a day, against closed forms and plain loops."""

import numpy as np
import pytest

from kinetrust.data.channels import Channel
from kinetrust.data.features import FeaturePlan
from kinetrust.data.modality import Counts
from kinetrust.features.counts.rhythm import RHYTHM


def measured(day):
    channel = Channel("activity", "activity", quantity="counts")
    extractor = RHYTHM.build(FeaturePlan(RHYTHM, (channel,), len(day) / 86_400, len(day), Counts()))
    names = [feature.name.removeprefix("activity.") for feature in extractor.features]
    values = dict(zip(names, extractor(day[None, None].astype(float))[0], strict=True))
    return {
        name.removeprefix("log_"): np.expm1(value) if name.startswith("log_") else value
        for name, value in values.items()
    }


def test_a_cosine_gives_its_own_parameters():
    hours = (np.arange(1440) + 0.5) / 60
    found = measured(300 + 200 * np.cos(2 * np.pi * (hours - 14) / 24))
    expected = {
        "mean": 300,
        "cosinor_amplitude": 200,
        "cosinor_fit": 1,
        "peak_midday": np.cos(np.pi / 6),
        "peak_evening": np.sin(np.pi / 6),
        "m10": 300 + 200 * np.sinc(10 / 24),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("n_epochs", [24, 1440, 2880])
def test_they_agree_with_plain_loops(n_epochs):
    rng = np.random.default_rng(0)
    day = rng.exponential(300, n_epochs).round() * (rng.random(n_epochs) < 0.7)
    hourly = np.array([hour.mean() for hour in np.split(day, 24)])
    m10 = max(np.roll(hourly, -first)[:10].mean() for first in range(24))
    l5 = min(np.roll(hourly, -first)[:5].mean() for first in range(24))
    angles = 2 * np.pi * np.arange(n_epochs) / n_epochs
    design = np.column_stack([np.ones(n_epochs), np.cos(angles), np.sin(angles)])
    weights, (residual,), *_ = np.linalg.lstsq(design, day)
    centred, lag = day - day.mean(), n_epochs // 24
    expected = {
        "p90": np.quantile(day, 0.9),
        "zero_share": np.mean(day == 0),
        "variation": day.std() / day.mean(),
        "m10": m10,
        "l5": l5,
        "relative_amplitude": (m10 - l5) / (m10 + l5),
        "intradaily_variability": sum(np.diff(hourly) ** 2) / 23 / hourly.var(),
        "hours_08_12": hourly[8:12].mean(),
        "cosinor_amplitude": np.hypot(*weights[1:]),
        "cosinor_fit": 1 - residual / (centred @ centred),
        f"autocorrelation_{lag}": centred[lag:] @ centred[:-lag] / (centred @ centred),
    }
    found = measured(day)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("level", [0, 7])
def test_a_flat_day_has_finite_features(level):
    assert np.isfinite([*measured(np.full(1440, level)).values()]).all()
