import numpy as np
import pytest
from samples import noise_windows
from sklearn.metrics import recall_score, roc_auc_score

import kinetrust as kt
from kinetrust.data.channels import describe_channels
from kinetrust.tasks.positive_class import positive_class


@pytest.fixture(scope="module")
def diagnosed():
    rng, recordings = np.random.default_rng(0), []
    for person in range(16):
        label, level = ("healthy", "ataxia")[person % 2], rng.normal(0.25 * (person % 2), 0.15)
        for visit in "ab":
            samples = rng.normal(level, size=(1, 200)).astype(np.float32)
            recordings.append(
                kt.Recording(
                    visit,
                    str(person),
                    samples,
                    describe_channels("a"),
                    50,
                    (kt.Span(0, 200, label),),
                )
            )
    return kt.evaluate(kt.window(recordings, length_s=0.8, overlap=0), "naive-bayes", protocols=[])


@pytest.mark.parametrize(("level", "size"), [("window", 160), ("recording", 32), ("person", 16)])
def test_each_level_agrees_with_scikit_learn(diagnosed, level, size):
    chances = (
        diagnosed.predictions["new_subject"]
        .probabilities.astype(float)
        .reshape(size, -1, 2)
        .mean(axis=1)
    )
    ill, found = diagnosed.windows.labels[:: 160 // size] == "ataxia", chances.argmax(axis=1) == 0
    outcome = diagnosed.outcomes["new_subject"][level]
    expected = {
        "accuracy": np.mean(ill == found),
        "sensitivity": recall_score(ill, found),
        "specificity": recall_score(~ill, ~found),
        "auc": roc_auc_score(ill, chances[:, 0] / chances[:, 1]),
    }
    assert (outcome.size, diagnosed.positive) == (size, "ataxia")
    for name, value in expected.items():
        assert outcome.metrics[name].value == pytest.approx(value)
        assert outcome.metrics[name].low < value <= outcome.metrics[name].high


def test_labels_that_change_within_a_person_have_no_person_score(result):
    assert not result.outcomes["new_subject"]
    binary = kt.evaluate(noise_windows([0, 1] * 10, np.arange(20) // 4), protocols=[])
    assert list(binary.outcomes["new_subject"]) == ["window"]


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        (("0", "1"), None, 1),
        (("control", "PD"), None, 1),
        (("fall", "no_fall"), None, 0),
        (("a", "b"), "A", 0),
        (("ASD", "Controls"), None, 0),
        (("depressed", "healthy_control"), None, 0),
        (("fall", "NonFall"), None, 0),
        (("nonsmoker", "smoker"), None, 1),
        (("abnormal", "normal"), None, 0),
        (("healthy", "not healthy"), None, 1),
        (("impaired", "unimpaired"), None, 0),
        (("CO", "MS"), None, 1),
        (("fall", "walking"), None, 0),
        (("No", "Yes"), None, 1),
        (("1", "2"), None, None),
        (("left", "right"), None, None),
    ],
)
def test_the_class_to_detect(classes, given, expected):
    assert positive_class(classes, given) == expected
    with pytest.raises(kt.InputError, match="one of two classes"):
        positive_class(classes, "other")


def test_classes_that_no_name_settles_get_their_own_rates():
    people = np.arange(160) // 16
    result = kt.evaluate(noise_windows(1 + people % 2, people, shift=0.4), protocols=[])
    page, tested = kt.report(result), result.predictions["new_subject"]
    scores = page.summary["scores"]["new_subject"]
    assert result.positive is None
    assert "auc" in scores
    assert "sensitivity" not in scores
    assert "<th>Sensitivity" not in page.html
    assert "“2” found" in page.html
    expected = recall_score(people % 2, tested.predicted, average=None)
    found = scores["by_window"]["detection_rates"]
    assert [found[name]["value"] for name in "12"] == pytest.approx(expected)
