import numpy as np
import onnxruntime
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.deployment.final import final_model
from kinetrust.deployment.stored import dump_model
from tests.cohorts import amounts, as_recordings

SHEET = pl.DataFrame(
    {"subject": [*map(str, range(16))], "weight_kg": np.linspace(55, 95, 16), "sex": ["f", "m"] * 8}
)


@pytest.fixture(scope="module")
def weighed():
    windows = amounts(metadata=SHEET[np.arange(192) // 12].drop("subject"))
    options = {"features": "classic", "protocols": [], "folds": 4}
    return kt.evaluate(windows, "linear", inputs=["weight_kg", "sex"], **options)


@pytest.fixture(scope="module")
def path(weighed, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    for name, content in dump_model(final_model(weighed)).items():
        (run / name).write_bytes(content)
    return kt.export(run, run / "model.onnx")


@pytest.fixture(scope="module")
def files(weighed):
    return pl.concat(
        pl.DataFrame(each.samples.T, ["acc_x", "acc_y", "acc_z"]).with_columns(
            subject=pl.lit(each.subject), recording=pl.lit(each.name)
        )
        for each in as_recordings(weighed.windows)[:6]
    )


def test_the_file_has_a_second_input(weighed, path):
    x, session = weighed.features.values, onnxruntime.InferenceSession(path)
    (amount,) = session.run(["amount"], {"windows": weighed.windows.x, "covariates": x[:, -3:]})
    np.testing.assert_allclose(amount, final_model(weighed).estimator.predict(x), atol=1e-3)


def test_predict_and_a_stream_take_each_persons_values(weighed, path, files):
    expected = final_model(weighed).estimator.predict(weighed.features.values[:24])
    timeline = kt.predict(path, files, rate_hz=32, participants=SHEET)
    np.testing.assert_allclose(timeline.windows["amount"], expected, atol=1e-3)
    streamer = kt.Streamer(path, covariates={"weight_kg": 55, "sex": "Female"})
    assert streamer.push(weighed.windows.x[0])[0].amount == pytest.approx(expected[0], abs=1e-3)
    pounds = kt.Streamer(path, covariates={"weight_kg": 170, "sex": "f"})
    assert pounds.push(weighed.windows.x[0])[0].reason == "unfamiliar"


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (None, "needs each person’s `weight_kg` and `sex`"),
        (SHEET.with_columns(weight_kg=pl.Series([60, None] * 8)), "is missing for 1"),
        (SHEET.with_columns(sex=pl.lit("x")), "is not sex=female or sex=male for 0 and 1"),
    ],
)
def test_missing_values_are_named(path, files, sheet, message):
    with pytest.raises(kt.InputError, match=message):
        kt.predict(path, files, rate_hz=32, participants=sheet)


def test_the_hop_survives_labels_that_hold_one_window_each():
    recordings = [
        kt.Recording(
            each.name,
            each.subject,
            each.samples,
            each.channels,
            each.rate_hz,
            tuple(kt.Span(at, at + 128, "ab"[at // 256 % 2]) for at in range(0, 2000, 256)),
        )
        for each in kt.simulate(people=2, seconds_per_class=12)
    ]
    result = kt.evaluate(kt.window(recordings), features="turn", protocols=[], calibrate=False)
    assert final_model(result).contract.hop_samples == 64


def test_windows_are_scored_with_their_metadata(weighed, path):
    scored = kt.score(path, weighed.windows)
    expected = final_model(weighed).estimator.predict(weighed.features.values)
    np.testing.assert_allclose(scored.tested.predicted, expected, atol=1e-3)
    assert {group.covariate for group in scored.subgroups} == {"weight_kg", "sex"}
