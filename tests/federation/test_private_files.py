"""Apart from its noised releases, a private model's files do not depend on anyone's data."""

import json

import numpy as np
import onnx
import polars as pl
import pytest
from bodies import moving
from clinics import client, federate
from samples import feature_windows, study
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.data.options import Cutting, Reading
from kinetrust.deployment.final import FinalModel, final_model
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.stored import MODEL_FILE, dump_model
from kinetrust.federation.aggregation import Total
from kinetrust.federation.privacy import Noisy
from kinetrust.federation.site import read_site
from kinetrust.workflow.inspection import resolve
from kinetrust.workflow.settings import Analysis, Settings

PRIVATE = {"epsilon": 3.0, "rounds": 1, "epochs": 1}


@pytest.fixture
def _same_releases(monkeypatch):
    monkeypatch.setattr(
        Noisy, "aggregate", lambda _, query, __: Total(np.full(query.size, 0.1), 0.01)
    )


def table(n_first, size):
    """The first person has `n_first` rows, which are `size` times as large."""
    people = np.repeat(np.arange(5), [n_first, 20, 20, 20, 20])
    values = np.random.default_rng(0).normal(size=(len(people), 3))[::-1]
    values = values * np.where(people == 0, size, 1)[:, None]
    labels = np.arange(len(people))[::-1] % 2
    frame = pl.DataFrame(values, [*"abc"]).with_columns(subject=people, label=labels)
    return kt.window(kt.load(frame))


def clips(n_first, size):
    lengths = [*np.linspace(12, 30 * size, n_first, dtype=int), *range(20, 68)]
    people = np.repeat(np.arange(5), [n_first, 12, 12, 12, 12])
    x = [moving(n_frames=n, phase=n, wave=0.1 * (n % 3)) for n in lengths]
    labels = np.arange(len(people))[::-1] % 2
    return kt.Windows.from_arrays(x, labels=labels, subjects=people, layout="utd-mhad", rate_hz=30)


@pytest.mark.usefixtures("_same_releases")
@pytest.mark.parametrize(("cohort", "features"), [(table, "auto"), (clips, "limbs")])
def test_swapping_a_person_changes_no_byte(cohort, features, tmp_path):
    files = []
    for windows in (cohort(14, 1), cohort(30, 5)):
        result = kt.evaluate(windows, kt.Federated(**PRIVATE), features=features)
        stored = dump_model(final_model(result))[MODEL_FILE]
        files.append((stored, kt.export(result, tmp_path / "model.onnx").read_bytes()))
    assert files[0] == files[1]
    privacy = Model.load(tmp_path / "model.onnx").contract.about["privacy"]
    assert privacy == {"epsilon": 3, "delta": 1e-5, "neighbours": "replace-one-client"}


def site_of(write, frame):
    path = str(write("site.csv", frame.drop("subject")))
    options = Reading(), Cutting(window=0.5), Analysis(features="turn")
    return read_site(resolve(Settings(path, *options)))


def model_for(site, **training):
    members = {name: client(site.x, site.labels, site.schema) for name in "ab"}
    return federate(members, classes=site.windows.classes, **training)[1][-1]


def test_sites_write_the_same_private_file(write, tmp_path):
    sites = [site_of(write, study(people)) for people in (["ann"], ["bo", "cy"])]
    model = model_for(sites[0], **PRIVATE)
    for name, site in zip("ab", sites, strict=True):
        site.export(model, tmp_path / f"{name}.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_a_class_that_a_site_lacks_is_not_unfamiliar_there(write, tmp_path):
    frame = study(["ann"]).with_columns(pl.col("acc_y") + (pl.col("label") == "walk"))
    whole = site_of(write, frame)
    model, walks = model_for(whole, rounds=1), whole.windows.x[whole.labels == "walk"]
    site_of(write, frame.filter(label="sit")).export(model, tmp_path / "lacking.onnx")
    whole.export(model, tmp_path / "whole.onnx")
    assert Model.load(tmp_path / "lacking.onnx").run(walks)[1].max() <= 1
    assert Model.load(tmp_path / "whole.onnx").run(100 * walks)[1].min() > 1


def test_the_first_releases_files_claim_no_more_than_they_keep(tmp_path, monkeypatch, capsys):
    result = kt.evaluate(windows := feature_windows(), kt.Federated(**PRIVATE))
    with monkeypatch.context() as patch:
        patch.setattr(FinalModel, "under", lambda self, _: self)
        for name, content in dump_model(final_model(result)).items():
            (tmp_path / name).write_bytes(content)
        old = Model.load(kt.export(result, tmp_path / "old.onnx"))
    assert "not-private" in [finding.code for finding in old.contract.findings]
    assert "ε" not in old.contract.about["model"]

    assert main(["export", str(tmp_path), "--out", str(tmp_path / "new.onnx")]) == 0
    assert "with ε = 3 and δ = 1e-05" in capsys.readouterr().out
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "new.onnx").metadata_props}
    assert not metadata.keys() & {"new_subject", "critical"}
    assert json.loads(metadata["calibrated"]) is False
    huge = 100 * windows.table.values
    assert old.run(huge)[1].max() > 1
    assert not Model.load(tmp_path / "new.onnx").run(huge)[1].any()


def test_an_exact_step_around_a_private_model_is_refused(tmp_path):
    pipeline = make_pipeline(StandardScaler(), kt.Federated(**PRIVATE))
    result = kt.evaluate(feature_windows(), pipeline, protocols=[], folds=2, calibrate=False)
    with pytest.raises(kt.InputError, match="epsilon would not hold"):
        kt.export(result, tmp_path / "model.onnx")
