"""A Dask cluster may not change a result."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import GaussianNB

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.data.options import Reading
from kinetrust.datasets.loading import load_with
from kinetrust.deployment.stored import load_model
from kinetrust.readers import many_files, on_workers
from kinetrust.runtime import kept
from kinetrust.validation import calibrating

PATTERN = "{subject}.csv"
DASK = [str(Path(sys.executable).with_name("dask"))]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client, and its workers' processes. Two tests kill one each."""
    tmp_path = tmp_path_factory.mktemp("cluster")
    file, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        command = [*DASK, *arguments, *LOOPBACK, "--scheduler-file", file]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))

    try:
        start("scheduler", "--port", "0")
        for _ in range(3):
            start("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(3, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill(cluster, address):
    client, workers = cluster
    pid = client.run(os.getpid, workers=[address])[address]
    worker = next(worker for worker in workers if worker.pid == pid)
    worker.kill()
    worker.wait()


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


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(cluster, cohort):
    client, workers = cluster
    n_alive = sum(worker.poll() is None for worker in workers)

    def kill_a_fitting_worker():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            busy = [w for w, keys in client.processing().items() if any("_fit" in k for k in keys)]
            if busy:
                kill(cluster, busy[0])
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
    assert sum(worker.poll() is None for worker in workers) == n_alive - 1
    for found, model in zip(there, models, strict=True):
        for remote, local in zip(found, whole_chain(cohort, model), strict=True):
            np.testing.assert_array_equal(remote, local)
    log = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    sent = set(re.findall(r"kinetrust-_?(\w+)", log))
    assert sent >= {"compute", "fit", "tree_shap", "sample_shap", "swap_in_turn"}


def write_people(folder, n_people, seconds_per_class=8, change=lambda person, frame: frame):
    """`change` gets each person's number and table."""
    folder.mkdir()
    for person in range(n_people):
        (recording,) = kt.simulate(people=1, seconds_per_class=seconds_per_class, seed=person)
        starts, stops, labels = zip(*recording.spans, strict=True)
        frame = pl.DataFrame(recording.samples.T, [c.name for c in recording.channels])
        frame = frame.with_columns(
            time=np.arange(len(recording)) / 50, label=np.repeat(labels, np.subtract(stops, starts))
        )
        change(person, frame).write_csv(folder / f"p{person}.csv", float_precision=4)
    return folder


def refuse(*arguments):
    raise AssertionError("This belongs on a worker.")


def run(folder, out, *options):
    assert main(["run", str(folder), "--pattern", PATTERN, "--out", str(out), *options]) == 0
    return json.loads((out / "summary.json").read_text())


def leaves(tree, path=""):
    if not isinstance(tree, dict | list):
        return {path: tree}
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {k: v for key, branch in branches for k, v in leaves(branch, f"{path}/{key}").items()}


def assert_same_run(there, here):
    ours, theirs = (leaves(json.loads((out / "summary.json").read_text())) for out in (here, there))
    close = {k: pytest.approx(v, abs=1e-4) for k, v in ours.items() if isinstance(v, float)}
    assert theirs == ours | close
    frames = (pl.read_csv(out / "predictions.csv") for out in (there, here))
    assert_frame_equal(*frames, check_exact=False, abs_tol=1e-3)


@pytest.mark.slow
def test_workers_read_and_keep_the_default_run_though_one_is_killed(cluster, tmp_path, monkeypatch):
    def change(person, frame):
        """One wears the device upside down, and one has a gap and time without a label."""
        if person == 2:
            return frame.with_columns(-pl.col("^(acc|gyro)_[yz]$"))
        if person == 4:
            frame = frame.filter(~pl.col("time").is_between(20, 22))
            return frame.with_columns(pl.when(pl.col("time") > 4).then("label"))
        return frame

    def calibrate_after_a_loss(*arguments, real=calibrating.calibrate):
        held = client.has_what()
        readers = [w for w in held if any(key.startswith("kinetrust-_read") for key in held[w])]
        kill(cluster, readers[0])
        return real(*arguments)

    client, folder = cluster[0], write_people(tmp_path / "data", 6, 30, change)
    options = ["--folds", "3", "--no-shift"]
    summary = run(folder, tmp_path / "here", *options)
    assert {"people-aligned", "gap", "unlabelled"} <= {f["code"] for f in summary["findings"]}
    with monkeypatch.context() as patch:
        patch.setattr(calibrating, "calibrate", calibrate_after_a_loss)
        patch.setattr(many_files, "_read_batch", refuse)
        # Rows may be fetched, but no whole recording or table.
        patch.setattr(kept.StandIn, "__array__", refuse)
        run(folder, tmp_path / "there", *options, "--cluster", client.scheduler.address)
    assert_same_run(tmp_path / "there", tmp_path / "here")
    models = [load_model(tmp_path / name).estimator for name in ("there", "here")]
    np.testing.assert_allclose(models[0].coef_, models[1].coef_, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("labels", [["ill", "well"] * 4, np.arange(8) * 1.5 + 60])
@pytest.mark.slow
def test_labels_of_people_are_learnt_from_the_workers_sums(cluster, tmp_path, monkeypatch, labels):
    folder = write_people(tmp_path / "data", 8, 10, lambda _, frame: frame.drop("label"))
    people = pl.DataFrame({"subject": [f"p{i}" for i in range(8)], "outcome": labels})
    people.write_csv(tmp_path / "people.csv")
    options = ["--participants", str(tmp_path / "people.csv"), "--label", "outcome", "--folds", "2"]
    options += ["--features", "classic", "--protocols", "official", "--no-explain", "--no-align"]
    run(folder, tmp_path / "here", *options)
    monkeypatch.setattr(kept.StandIn, "__array__", refuse)
    run(folder, tmp_path / "there", *options, "--cluster", cluster[0].scheduler.address)
    assert_same_run(tmp_path / "there", tmp_path / "here")


def loaded_both_ways(cluster, folder, pattern=PATTERN):
    """Check that they are equal, and give the data with the reason why workers did not read it."""
    here = load_with(folder, Reading(pattern=pattern))
    with kt.on_cluster(cluster[0].scheduler.address):
        there = load_with(folder, Reading(pattern=pattern), on_workers=True)
        for ours, theirs in zip(here, there, strict=True):
            np.testing.assert_array_equal(np.asarray(theirs.samples), ours.samples)
            assert vars(theirs) | {"samples": 0} == vars(ours) | {"samples": 0}
    reason = "".join(finding.message for finding in there.findings if finding.code == "read-here")
    assert kept.is_kept(there[0].samples) != bool(reason)
    assert [finding for finding in there.findings if finding.code != "read-here"] == [
        *here.findings
    ]
    for name in ("columns", "copies", "guesses", "origin"):
        assert getattr(there, name) == getattr(here, name)
    return there, reason


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda frame: frame.gather_every(2), "rates differ"),
        (lambda frame: frame.drop("gyro_x", "gyro_y", "gyro_z"), "columns differ"),
        (lambda frame: frame.with_columns(pl.col("^acc_.$") * 9.81), "units differ"),
        (lambda frame: frame.with_columns(pl.col("label").str.to_uppercase()), "spelt"),
    ],
)
def test_what_parts_would_settle_differently_is_read_here(cluster, tmp_path, change, expected):
    folder = write_people(tmp_path / "data", 5, 3, lambda p, frame: frame if p else change(frame))
    assert expected in loaded_both_ways(cluster, folder)[1]


def test_one_person_shows_a_gyroscopes_unit_for_all(cluster, tmp_path):
    def change(person, frame):
        """The second one tips the device back and forth, and gravity follows the rotation."""
        angle, rate = np.sin(2 * frame["time"]), 2 * np.cos(2 * frame["time"])
        if person:
            return frame.with_columns(
                acc_x=0.0, acc_y=angle.sin(), acc_z=angle.cos(), gyro_x=rate, gyro_y=0.0, gyro_z=0.0
            )
        return frame.with_columns(pl.col("^gyro_.$").reverse() / 100)

    folder = write_people(tmp_path / "data", 2, 10, change)
    data, reason = loaded_both_ways(cluster, folder)
    alone = kt.load(folder / "p0.csv")
    assert reason == ""
    assert [each[0].channels[-1].guessed_unit for each in (alone, data)] == ["rad/s", ""]


def test_files_that_workers_do_not_see_are_read_here(cluster, tmp_path, monkeypatch):
    folder = write_people(tmp_path / "data", 2, 3)
    monkeypatch.setattr(on_workers, "_stamp", lambda source: (1, 1))
    assert "another version of p0.csv" in loaded_both_ways(cluster, folder)[1]


def test_a_bad_file_is_refused_as_on_one_machine(cluster, tmp_path, capsys):
    folder = write_people(tmp_path / "data", 3, 3)
    (folder / "p1.csv").write_bytes(bytes(range(256)) * 40)
    command, errors = ["run", str(folder), "--pattern", PATTERN, "--out", str(tmp_path / "run")], []
    for options in ([], ["--cluster", cluster[0].scheduler.address]):
        assert main([*command, *options]) == 2
        errors.append(capsys.readouterr().err.splitlines()[-1])
    assert errors[0] == errors[1]


def test_a_copy_is_found_across_workers(cluster, tmp_path):
    folder = write_people(tmp_path / "data", 4, 5)
    original = pl.read_csv(folder / "p0.csv")
    original.write_csv(folder / "p4.csv")
    pl.read_csv(folder / "p1.csv")[300:].write_csv(folder / "p5.csv")
    data, reason = loaded_both_ways(cluster, folder)
    assert (reason, data.copies) == ("", {4, 5})


def test_workers_calibrate_long_recordings_and_find_non_wear(cluster, tmp_path):
    (folder := tmp_path / "data").mkdir()
    for person in range(2):
        rng = np.random.default_rng(person)
        directions = rng.normal(size=(60, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        # A minute in each posture at 5 Hz, and then four hours on a table.
        x = np.repeat(directions, [300] * 59 + [72_000], axis=0) * [1.03, 0.98, 1] + 0.02
        x += rng.normal(0, 0.003, x.shape)
        frame = pl.DataFrame(x, ["acc_x", "acc_y", "acc_z"])
        frame.with_columns(time=np.arange(len(x)) / 5).write_parquet(folder / f"p{person}.parquet")
    data, reason = loaded_both_ways(cluster, folder, "{subject}.parquet")
    assert not reason
    assert {"gravity-calibrated", "not-worn"} <= {finding.code for finding in data.findings}


def test_kept_rows_index_as_an_array_does(cluster):
    x = np.random.default_rng(0).normal(size=(12, 4))
    with kt.on_cluster(cluster[0].scheduler.address):
        calls = [lambda part=part: ([part], None) for part in (x[:5], x[5:])]
        table = kept.stacked([block for (block,), _ in kept.keep(calls, [0, 1])])
        mask, rows = x[:, 0] > 0, np.array([9, 1, 9, 4])
        keys = [3, -1, rows, mask, rows[:0], np.s_[::5], np.s_[:, 2:], np.s_[rows, 1], np.s_[2, 1:]]
        for key in [*keys, (rows, rows % 4), rows.reshape(2, 2), np.ix_(rows, [0, 3])]:
            np.testing.assert_array_equal(table[key], x[key], strict=True)
        np.testing.assert_array_equal(table.take([3, 1], axis=1)[rows], x[rows][:, [3, 1]])
        assert (table.min(), table.sum()) == (x.min(), x.sum())


def test_an_address_that_is_none_is_refused(tmp_path, capsys):
    assert (
        main(["run", "simulated", "--cluster", "what://127.0.0.1:1", "--out", str(tmp_path)]) == 2
    )
    assert "No Dask scheduler answers" in capsys.readouterr().err
