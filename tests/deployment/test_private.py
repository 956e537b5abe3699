import polars as pl
from samples import study
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.deployment.runtime import Model

PEOPLE = [f"Annika{letter}" for letter in "ABCDEFGHIJKLMNOP"]


def test_no_subject_cell_or_path_reaches_the_file(write, tmp_path):
    ill = pl.col("subject").is_in(PEOPLE[:8])
    frame = study(PEOPLE).with_columns(
        label=pl.when(ill).then(pl.lit("ill")).otherwise(pl.lit("well")),
        device=pl.when(ill).then(pl.lit("AnnikaA's phone")).otherwise(pl.lit("/home/clinic/rig")),
    )
    windows = kt.window(kt.load(write("secret.csv", frame)), length_s=0.5)
    model = make_pipeline(StandardScaler(), LogisticRegression(), memory=str(tmp_path / "secret"))
    result = kt.evaluate(windows, model, features="turn", protocols=[], folds=2)
    [confounded] = [finding for finding in result.findings if finding.code == "label-confounded"]
    assert "AnnikaA's phone" in confounded.message
    path = kt.export(result, tmp_path / "model.onnx")
    assert not [word for word in (b"Annika", b"/home", b"secret") if word in path.read_bytes()]
    carried = {finding.code: finding.message for finding in Model.load(path).contract.findings}
    assert "set-up predicts the label" in carried["label-confounded"]
