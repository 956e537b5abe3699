"""Clusters, resuming and threads: none may change a result."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.models import fitting, resuming
from kinetrust.runtime.progress import listening

DASK = [str(Path(sys.executable).with_name("dask"))]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers' processes."""
    file, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        command = [*DASK, *arguments, *LOOPBACK, "--scheduler-file", file]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def whole_chain(windows, model):
    result = kt.evaluate(windows, model, features="classic", protocols=[], calibrate=False)
    why = kt.explain(result, max_windows=16, walks=2)
    check = kt.verify(why, draws=3)
    return (
        result.features.values,
        result.predictions["new_subject"].probabilities,
        why.values,
        check.pgi,
    )


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(cluster, cohort):
    client, workers = cluster

    def kill_a_fitting_worker():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            busy = [w for w, keys in client.processing().items() if any("_fit" in k for k in keys)]
            if busy:
                pid = client.run(lambda: __import__("os").getpid(), workers=busy[:1])[busy[0]]
                next(own for own in workers if own.pid == pid).kill()
                break
            time.sleep(0.005)

    models, killer = (
        [ExtraTreesClassifier(20), GaussianNB()],
        threading.Thread(target=kill_a_fitting_worker),
    )
    killer.start()
    with kt.on_cluster(client.scheduler.address):
        there = [whole_chain(cohort, model) for model in models]
    killer.join()
    assert sorted(own.poll() is None for own in workers) == [False, True]
    for found, model in zip(there, models, strict=True):
        for remote, local in zip(found, whole_chain(cohort, model), strict=True):
            np.testing.assert_array_equal(remote, local)
    log = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    sent = set(re.findall(r"kinetrust-_?(\w+)", log))
    assert sent == {"compute", "fit", "tree_shap", "sample_shap", "swap_in_turn"}


def test_an_address_that_is_none_is_refused(tmp_path, capsys):
    assert (
        main(["run", "simulated", "--cluster", "what://127.0.0.1:1", "--out", str(tmp_path)]) == 2
    )
    assert "No Dask scheduler answers" in capsys.readouterr().err


@pytest.fixture
def fits(monkeypatch):
    """Counts real fits, keeps every one, and dies at the fit that `fits.last` names."""
    real = fitting._fit

    class Fits(list):
        last = None

    def counted(*lesson):
        if len(made) == made.last:
            raise KeyboardInterrupt
        made.append(None)
        return real(*lesson)

    made = Fits()
    monkeypatch.setattr(fitting, "_fit", counted)
    monkeypatch.setattr(resuming, "WORTH_KEEPING_S", 0)
    return made


def run(out, *options):
    common = ["--features", "classic", "--protocols", "official", "--folds", "4", "--jobs", "1"]
    return main(
        ["run", "simulated", "--model", "decision-tree", *common, *options, "--out", str(out)]
    )


def test_a_killed_run_resumes_and_never_reuses_stale_work(fits, tmp_path):
    assert run(tmp_path / "whole") == 0
    n_fits = len(fits)
    for name, options, n_reused in [
        ("same", [], 3),
        ("seed", ["--seed", "1"], 0),
        ("data", ["--overlap", "0.4"], 0),
    ]:
        fits.clear()
        fits.last = 3
        assert run(tmp_path / name) == 130
        assert len(list((tmp_path / name / resuming.FOLDER).iterdir())) == 3
        fits.clear()
        fits.last = None
        assert run(tmp_path / name, *options, *["--no-explain"] * bool(options)) == 0
        assert len(fits) == n_fits - n_reused
        assert not (tmp_path / name / resuming.FOLDER).exists()
    for file in ("predictions.csv", "summary.json"):
        assert (tmp_path / "same" / file).read_text() == (tmp_path / "whole" / file).read_text()


def test_a_trained_network_is_resumed_and_a_damaged_file_is_not(fits, cohort, tmp_path):
    def killed_after_training():
        with pytest.raises(KeyboardInterrupt), resuming.resumable(tmp_path):  # noqa: PT012
            result = kt.evaluate(cohort, "mlp", features="classic", epochs=2)
            raise KeyboardInterrupt
        return json.dumps(kt.report(result).summary)

    assert killed_after_training() == killed_after_training()
    assert len(fits) == 1
    (file,) = (tmp_path / resuming.FOLDER).iterdir()
    file.write_bytes(file.read_bytes()[:900])
    killed_after_training()
    assert len(fits) == 2


def test_a_network_in_a_pipeline_is_fitted_without_being_kept(fits, cohort, tmp_path):
    with resuming.resumable(tmp_path):
        model = make_pipeline(StandardScaler(), kt.Network(kt.MLP(), epochs=1))
        kt.evaluate(cohort, model, features="classic", protocols=[], folds=2, calibrate=False)
        assert (len(fits), list(tmp_path.iterdir())) == (2, [])


def test_the_linear_models_folds_resume_too(cohort, result, tmp_path, monkeypatch):
    def run(windows):
        steps = []
        with (
            listening(lambda step, *_: steps.append(step)),
            suppress(KeyboardInterrupt),
            resuming.resumable(tmp_path),
        ):
            found = kt.evaluate(windows, protocols=[], calibrate=False)
            raise KeyboardInterrupt
        return found.predictions[
            "new_subject"
        ].probabilities, "Resuming from finished folds" in steps

    monkeypatch.setattr(resuming, "WORTH_KEEPING_S", 0)
    for expected in (False, True):
        probabilities, resumed = run(cohort)
        np.testing.assert_array_equal(
            probabilities, result.predictions["new_subject"].probabilities
        )
        assert resumed == expected
    assert not run(replace(cohort, labels=np.roll(cohort.labels, 1)))[1]
