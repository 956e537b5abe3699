"""The default federation through its commands: over TLS, and simulated."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from clinics import people_at_sites
from parties import SITES, federate

from kinetrust.cli import main
from kinetrust.deployment.runtime import Model
from kinetrust.federation.linear.site_sums import SiteSums
from kinetrust.federation.messages import FederationError


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary_of(folder):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize(("kind", "metric"), [("diagnosis", "accuracy"), ("speed", "mae")])
@pytest.mark.slow
def test_every_party_gets_the_simulations_scores_and_a_model(kind, metric):
    frame = people_at_sites(kind)
    assert all("On people it has never seen" in headline for headline in federate(frame))
    frame.drop("site").write_csv("all.csv")
    frame.select("subject", "site").unique().write_csv("people.csv")
    options = ["--sites", "site", "--participants", "people.csv", "--no-explain", "--out", "run"]
    assert main(["federate", "simulate", "all.csv", *options]) == 0
    assert main(["federate", "join", "hub/model.safetensors", "east.csv", "--out", "late"]) == 0
    simulated, scores = summary_of("run")["federation"], summary_of("hub")["scores"]
    assert scores["new_subject"][metric] == pytest.approx(simulated[metric]["federated"])
    assert scores["new_group"][metric] == pytest.approx(simulated[metric]["new_site"])
    assert (
        [*scores["new_subject"]["by_site"]]
        == SITES
        == pl.read_csv("run/sites.csv")["site"].to_list()
    )
    assert all(summary_of(party)["scores"] == scores for party in [*SITES, "late"])
    assert "Performance on new people" in Path("hub/paper.txt").read_text()
    assert main(["predict", "north/model.onnx", "east.csv", "--out", "timeline.csv"]) == 0
    assert main(["federate", "serve", "--start", "hub/model.safetensors"]) == 2


def test_a_site_that_fails_in_the_tests_leaves_the_others_an_untested_model(monkeypatch):
    test = SiteSums._test
    monkeypatch.setattr(
        SiteSums,
        "_test",
        lambda self, *a, **k: 1 / 0 if self.name == "south" else test(self, *a, **k),
    )
    *others, south = federate(people_at_sites("activity"))
    assert isinstance(south, FederationError)
    assert all("no score and no calibration" in headline for headline in others)
    about = Model.load(Path("east/model.onnx")).contract.about
    assert (about["calibrated"], "new_subject" in about) == (False, False)


def test_people_as_clients_cost_nothing_and_need_no_pytorch():
    people_at_sites("activity").drop("site").write_csv("all.csv")
    script = (
        "import sys; from kinetrust.federation import joining, serving;"
        "from kinetrust.cli import main;"
        "sys.exit(main('federate simulate all.csv --out run'.split()) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    federation = summary_of("run")["federation"]
    low, high = federation["cost"]["interval"]
    assert (federation["agreement"], federation["cost"]["value"]) == (1, 0)
    assert low < 0 < high
    assert federation["accuracy"]["alone"] < federation["accuracy"]["federated"]
