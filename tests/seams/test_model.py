"""A model from outside the package, added through public names."""

import subprocess
import sys

import numpy as np
import pytest
from samples import feature_windows
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt


class Centroids(ClassifierMixin, BaseEstimator):
    """Scores a class by the squared distance to its mean, which is a sum over the features."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres_ = np.array([X[y == code].mean(axis=0) for code in self.classes_]).T
        return self

    def terms(self, x):
        xp = x.__array_namespace__()
        return -0.5 * (x[:, :, None] - xp.asarray(self.centres_)) ** 2

    def decision_function(self, X):
        return X.__array_namespace__().sum(self.terms(X), axis=1)

    def predict(self, X):
        return self.classes_[self.decision_function(X).argmax(axis=1)]


kt.register_model(
    Centroids,
    tags=kt.ModelTags(gives_scores=True),
    shap=lambda model, x, train: model.terms(x) - model.terms(train).mean(axis=0),
    onnx=lambda model, x, examples: model.decision_function(x),
)


@pytest.mark.parametrize("model", [Centroids(), make_pipeline(StandardScaler(), Centroids())])
def test_it_goes_the_whole_way(model, tmp_path):
    recordings = kt.simulate(people=4, seconds_per_class=18)
    result = kt.evaluate(kt.window(recordings), model, protocols=[], features="classic")
    why = kt.explain(result)
    assert why.method == "registered"
    assert why.max_residual < 1e-4 * np.abs(why.outputs).max()
    kt.report(result, why, kt.verify(why)).save(tmp_path / "report.html")
    assert "registered for the model" in (tmp_path / "report.html").read_text(encoding="utf-8")
    # The file is written only if it answers as Python does.
    timeline = kt.predict(kt.export(result, tmp_path / "model.onnx"), recordings)
    assert len(timeline.windows)


def test_a_vote_exports_it_as_a_member(tmp_path):
    members = [("mine", Centroids()), ("linear", kt.LinearDiscriminant()), ("forest", kt.Forest(5))]
    windows = feature_windows(n_people=4, n_classes=3)
    result = kt.evaluate(windows, VotingClassifier(members), protocols=[])
    assert kt.export(result, tmp_path / "model.onnx").exists()


def test_its_tags_are_heeded(tmp_path):
    class Keeper(Centroids):
        pass

    kt.register_model(Keeper, tags=kt.ModelTags(gives_scores=True, keeps_rows=True))
    result = kt.evaluate(feature_windows(n_people=4, n_classes=3), Keeper(), protocols=[])
    with pytest.raises(kt.InputError, match="Keeper keeps the features"):
        kt.export(result, tmp_path / "model.onnx")


def test_values_of_the_wrong_shape_are_refused():
    class Flat(Centroids):
        pass

    kt.register_model(Flat, shap=lambda model, x, train: x)
    result = kt.evaluate(feature_windows(n_people=4, n_classes=3), Flat(), protocols=[])
    with pytest.raises(kt.InputError, match="shap must give an array shaped"):
        kt.explain(result)


def test_registering_imports_nothing_heavy():
    script = (
        "import sys, kinetrust as kt; kt.register_model('xgboost.XGBClassifier', onnx=print);"
        "print(*{'torch', 'onnx', 'ndonnx', 'xgboost', 'sklearn.ensemble'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
