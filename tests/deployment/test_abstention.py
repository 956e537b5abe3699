import json

import numpy as np
import onnxruntime
import polars as pl
import pytest
from samples import study

import kinetrust as kt


@pytest.mark.parametrize(
    ("classes", "abstention"),
    [
        (("sit", "walk"), "unknown"),
        (("unknown", "walk"), "no answer"),
        (("UNKNOWN", "No answer"), "no answer 2"),
    ],
)
def test_a_class_named_unknown_stays_apart_from_abstentions(classes, abstention, tmp_path):
    table = study(["a", "b", "c"], classes)
    windows = kt.window(kt.load(table), length_s=0.5)
    result = kt.evaluate(windows, features="classic", protocols=[], calibrate=False)
    model = kt.export(result, tmp_path / "model.onnx")
    about = onnxruntime.InferenceSession(model).get_modelmeta().custom_metadata_map
    assert json.loads(about["abstention"]) == abstention

    # Six seconds of the first class, and then six in which one axis is stuck.
    stuck = pl.when(pl.col("time") < 6).then("acc_y").otherwise(0.9)
    new = table.filter(subject="a").drop("label").with_columns(acc_y=stuck)
    timeline = kt.predict(model, new)
    for found in (timeline.bouts, timeline.windows):
        assert (found["reason"].is_not_null() == (found["label"] == abstention)).all()
    shares = dict(timeline.activities.select("label", "share").rows())
    assert shares == pytest.approx({classes[0]: 0.5, abstention: 0.5}, abs=0.06)
    assert f"How much is “{abstention}”?" in timeline.html
    assert f"is marked “{abstention}”" in timeline.html

    streamer = kt.Streamer(model)
    decisions = streamer.push(np.asarray(new.select(streamer.channels)).T)
    assert streamer.abstention == abstention
    assert (decisions[0].label, decisions[0].reason) == (classes[0], "")
    assert (decisions[-1].label, decisions[-1].reason) == (abstention, "unfamiliar")
