import numpy as np
import pytest
from samples import feature_windows
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.data.channels import describe_channels

NEAREST = make_pipeline(StandardScaler(), KNeighborsClassifier(1))


def noise_cohort(signature, overlap):
    """Noise whose label means nothing. Each person's level and spread differ by `signature`."""
    rng, channels, recordings = np.random.default_rng(0), describe_channels("abc"), []
    for person in range(12):
        level, spread = signature * rng.normal(size=(2, 3, 1))
        samples = (rng.normal(size=(3, 1600)) * np.exp(spread) + 3 * level).astype(np.float32)
        spans = (kt.Span(0, 1600, "xy"[person % 2]),)
        recordings.append(kt.Recording("r", str(person), samples, channels, 50, spans))
    return kt.window(recordings, length_s=1.28, overlap=overlap)


def test_inflation_from_overlap_alone():
    result = kt.evaluate(noise_cohort(0, 0.75), NEAREST, features="classic")
    overlap, person, _ = result.inflation_parts
    assert overlap.value > 0.3
    assert overlap.low > 0
    assert abs(person.value) < 0.12
    assert overlap.value + person.value == pytest.approx(result.inflation.value)


def test_inflation_from_knowing_the_person_alone():
    overlap, person, _ = kt.evaluate(
        noise_cohort(1, 0), NEAREST, features="classic"
    ).inflation_parts
    assert overlap == (0, 0, 0)
    assert person.value > 0.3


def test_inflation_is_not_split_where_that_cannot_be_measured():
    assert kt.evaluate(noise_cohort(0, 0.9), NEAREST, features="classic").inflation_parts is None
    assert kt.evaluate(feature_windows(), "linear").inflation_parts is None


def test_a_learning_curve(cohort):
    result = kt.evaluate(cohort, protocols=[], learning_curve=True)
    accuracies = {size: own.scores.accuracy.value for size, own in result.learning_curve.items()}
    assert list(accuracies) == [1, 2, 4, 7]
    assert accuracies[1] < accuracies[7] == result.accuracy.value
    assert not any(own.shares_people for own in result.learning_curve.values())
