"""A feature set from outside the package goes along the whole path, through public names."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import kinetrust as kt


def level_and_spread(x):
    xp = x.__array_namespace__()
    return {"level": xp.mean(x, axis=2), "spread": xp.std(x, axis=2)}


@pytest.fixture(scope="module")
def data():
    return kt.simulate(people=4, seconds_per_class=24)


@pytest.fixture(scope="module")
def windows(data):
    return kt.window(data)


def evaluate(windows, features, model="linear"):
    return kt.evaluate(windows, model, features=features, protocols=[], calibrate=False)


def test_a_set_is_evaluated_explained_reported_and_exported(data, windows, tmp_path):
    moments = kt.FeatureSet(level_and_spread, name="moments", description="first two moments")
    result = evaluate(windows, moments, DecisionTreeClassifier(random_state=0))
    assert result.feature_set == "moments"
    assert result.scores["new_subject"].accuracy.value > 0.6
    why = kt.explain(result)
    assert set(why.importance("source").shares) == {"acc", "gyro"}
    assert set(why.importance("family").shares) == {"level", "spread"}
    assert "12 first two moments" in kt.report(result, why, kt.verify(why)).html

    pytest.importorskip("ndonnx")
    kt.export(result, tmp_path / "model.onnx")
    timeline = kt.predict(tmp_path / "model.onnx", data, smooth=False)
    decided = {
        row[:2]: row[2] for row in timeline.windows.select("subject", "start", "label").rows()
    }
    # A tree that is grown in full knows every training window by heart.
    places = zip(windows.subjects, windows.starts / data[0].rate_hz, strict=True)
    assert [decided[place] for place in places] == windows.labels.tolist()


def test_a_plain_function_gives_its_own_values(windows):
    table = kt.extract_features(windows, features=lambda x: np.median(x, axis=2))
    np.testing.assert_array_equal(table.to_numpy(), np.median(windows.x, axis=2))
    assert table.columns[:2] == ["feature 1", "feature 2"]


def test_each_column_is_credited_to_the_sensors_that_it_reads(windows):
    def columns(x):
        return {"peak": x[:, 4].max(axis=1), "ratio": x[:, 0].std(axis=1) / x[:, 3].std(axis=1)}

    described = kt.describe_features(windows, features=columns)
    assert described.select("name", "sources").rows() == [
        ("peak", ["gyro"]),
        ("ratio", ["acc", "gyro"]),
    ]


def test_several_models_share_one_table(windows):
    n_rows = []

    def counted(x):
        n_rows.append(len(x))
        return x.std(axis=2)

    evaluate(windows, counted)
    alone = sum(n_rows)
    evaluate(windows, counted, ["linear", DecisionTreeClassifier()])
    assert sum(n_rows) == 2 * alone


def test_clips_of_any_length_are_exported(tmp_path):
    pytest.importorskip("ndonnx")
    rng = np.random.default_rng(0)
    sizes = np.tile([1, 3], 12)
    clips = [5 + size * rng.normal(size=(20 + i, 17, 2)) for i, size in enumerate(sizes)]
    windows = kt.Windows.from_arrays(
        clips, labels=sizes, subjects=np.arange(24) // 6, rate_hz=30, layout="coco17"
    )
    result = evaluate(windows, level_and_spread)
    assert result.scores["new_subject"].accuracy.value > 0.9
    assert kt.export(result, tmp_path / "model.onnx").is_file()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: (x - x.mean(axis=0)).mean(axis=2), "could leak"),
        (lambda x: x.std(axis=2) / x.std(), "could leak"),
        (lambda x: np.arange(len(x)), "could leak"),
        (lambda x: np.random.default_rng().random((len(x), 2)), "could leak"),
        (lambda x: x, r"must be shaped \(windows, features\)"),
        (lambda x: None, "must be shaped"),
        (lambda x: np.fft.rfft(x)[..., 1], "must be real numbers"),
        (lambda x: {"log": np.log(x.min(axis=2))}, "log.* is missing or infinite"),
        (3, "no feature set 3"),
    ],
)
def test_a_faulty_function_is_refused(windows, function, message):
    with pytest.raises(kt.InputError, match=message):
        kt.extract_features(windows, features=function)


def test_a_function_for_numpy_alone_is_not_exported(windows, tmp_path):
    pytest.importorskip("ndonnx")
    result = evaluate(windows, lambda x: np.median(x, axis=2))
    with pytest.raises(kt.InputError, match="must follow the Array API"):
        kt.export(result, tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
