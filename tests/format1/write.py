"""Writes the fixtures and the answers with release fe46c00. README.md says how to run it."""

import json
import os
import shutil
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cases
import numpy as np
import polars as pl
from cases import run

import kinetrust as kt

HERE = Path(__file__).resolve().parent
SENSOR = "data/sensor --pattern {subject}.csv --window 0.64 --overlap 0"
BRIEF = "--no-explain --protocols new_subject"
COMMANDS = {
    "linear": f"run {SENSOR} --learning-curve",
    "study": "run study.toml",
    "turns": f"run data/turns.csv --turns {BRIEF}",
    "skeleton": "run data/skeleton.csv --protocols new_subject",
    "ensemble": f"run data/skeleton.csv --model ensemble {BRIEF}",
    "forest": f"run data/table.csv {BRIEF}",
    # After an imputer, Kinetrust's own two models are stored through skops, by their class names.
    "imputed-linear": f"run data/table.csv --model linear {BRIEF}",
    "imputed-forest": f"run data/table.csv --model forest --balance under {BRIEF}",
    "knn": f"run data/table.csv --model knn {BRIEF}",
    "mlp": "run data/table.csv --model mlp --epochs 60 --no-explain",
    "simulation": "federate simulate data/table.csv --sites 2 --rounds 2 --no-explain",
}
# At rest, in centimetres: sideways, up and forward. The right side mirrors the left.
JOINTS = {
    "shoulder": (20, 145, 0),
    "elbow": (24, 115, 0),
    "wrist": (25, 90, 5),
    "hip": (12, 95, 0),
    "knee": (12, 50, 3),
    "ankle": (12, 8, 0),
}


def sensor_table(recording):
    labels = np.empty(recording.samples.shape[1], dtype=object)
    for span in recording.spans:
        labels[span.start : span.stop] = span.label
    columns = {c.name: row for c, row in zip(recording.channels, recording.samples, strict=True)}
    time = np.arange(len(labels)) / recording.rate_hz
    return pl.DataFrame({"time": time, "activity": labels.tolist(), **columns}).gather_every(2)


def skeleton_table(person, rng):
    size, clips = rng.normal(1, 0.05), []
    rest = {"head": (0, 170, 0)} | {f"left_{name}": at for name, at in JOINTS.items()}
    rest |= {f"right_{name}": (-x, y, z) for name, (x, y, z) in JOINTS.items()}
    for trial, (label, moving) in enumerate([("wave", "left_wrist"), ("kick", "right_ankle")] * 2):
        time = np.arange(10 + trial) / 10
        clip = {"subject": person, "trial": trial, "label": label, "time": time}
        for joint, at in rest.items():
            points = size * np.array(at)[:, None] + rng.normal(0, 1, (3, len(time)))
            points[1:] += (joint == moving) * rng.normal(20, 8) * np.sin(3 * time)
            clip |= {
                f"{joint}_{axis}": (row + 100).round().astype(int)
                for axis, row in zip("xyz", points, strict=True)
            }
        clips.append(pl.DataFrame(clip))
    return pl.concat(clips)


def feature_table(person, rng):
    codes = np.repeat([0, 1], 6)
    values = rng.normal(size=(12, 4)) + np.outer(codes, [3, 2, 0, 1])
    values[rng.integers(12), 1] = np.nan
    frame = pl.DataFrame(values, ["acc_x_mean", "acc_x_std", "gyro_z_mean", "gyro_z_std"])
    labels = pl.Series(np.array(["bus", "car"])[codes])
    return frame.fill_nan(None).with_columns(subject=pl.lit(person), label=labels)


def turn_table(person, rng):
    trips = []
    for label, speed in {"bus": 0.35, "car": 0.5}.items():
        turning = np.concatenate([np.repeat([0, side, 0], [10, 30, 10]) for side in (1, -1)])
        x, y, z = rng.normal(0, 0.02, (3, len(turning)))
        z += turning * rng.normal(speed, 0.03)
        trip = {"subject": person, "trial": label, "label": label, "time": np.arange(len(z)) / 10}
        trips.append(
            pl.DataFrame(trip | {"gyro_x (rad/s)": x, "gyro_y (rad/s)": y, "gyro_z (rad/s)": z})
        )
    return pl.concat(trips)


def write_data():
    from kinetrust.features.extract import compute_features

    Path("data/sensor").mkdir(parents=True)
    *cohort, new = kt.simulate(people=7, seconds_per_class=2.4, classes=["walking", "tremor"])
    for recording in cohort:
        sensor_table(recording).write_csv(f"data/sensor/{recording.subject}.csv", float_precision=3)
    sensor_table(new).drop("activity").write_csv("data/new-sensor.csv", float_precision=3)
    people = {"subject": [r.subject for r in cohort], "diagnosis": ["control", "patient"] * 3}
    pl.DataFrame(people).write_csv("data/people.csv")
    rng = np.random.default_rng(0)
    tables = {"skeleton": skeleton_table, "table": feature_table, "turns": turn_table}
    for kind, table in tables.items():
        cohort = pl.concat([table(f"p{number}", rng) for number in range(1, 5)])
        cohort.write_csv(f"data/{kind}.csv", float_precision=3)
        table("p5", rng).drop("label").write_csv(f"data/new-{kind}.csv", float_precision=3)

    def samples(kind, **cutting):
        return kt.window(kt.load(f"data/new-{kind}.csv"), **cutting)

    rows = pl.read_csv("data/new-table.csv").drop("subject").to_numpy()
    clips = samples("skeleton")
    inputs = {
        "sensor": samples("sensor", length_s=0.64, overlap=0).x,
        "skeleton": samples("skeleton", length_s=1, overlap=0).x,
        "turns": samples("turns", turns=True).take(np.array([0])),
        "table": rows,
        "gcn-input": compute_features(clips, "pose", None).values[:2],
    }
    inputs |= {"gru-input": inputs["sensor"], "mlp-input": rows}
    for name, x in inputs.items():
        np.save(f"data/new-{name}.npy", np.asarray(x, dtype=np.float32))


def write_runs():
    from kinetrust.study.run import Run, into_folder
    from sklearn.ensemble import HistGradientBoostingClassifier

    for name, command in COMMANDS.items():
        run(f"{command} --out runs/{name}")

    # The named models would be too large, so these take the way of `kinetrust reproduce`.
    def store(name, result, **parts):
        into_folder(lambda: Run(result, **parts), Path("runs", name), name)

    boosting = HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5, early_stopping=False)
    store("boosting", kt.evaluate(cases.windows_of("table"), boosting, protocols=["new_subject"]))
    for name in ("gcn", "gru"):
        windows = cases.windows_of(cases.RUNS[name])
        result = kt.evaluate(windows, cases.network(name, windows))
        store(name, result, explorer=kt.explore(result) if name == "gru" else None)

    with (
        patch("kinetrust.models.resuming.WORTH_KEEPING_S", 0),
        patch("kinetrust.study.run.report", side_effect=SystemExit),
        suppress(SystemExit),
    ):
        run("run runs/forest/settings.toml --out killed")


def write_federation():
    with (
        patch("kinetrust.federation.invitations._VALID_DAYS", 200 * 365),
        patch("kinetrust.federation.invitations.datetime") as clock,
    ):
        clock.now.return_value = datetime(2000, 1, 2, tzinfo=UTC)
        run(f"federate invite {' '.join(cases.SITES)} --out federation")
    cases.federate("first", f"--rounds 2 {cases.SLOWLY}")
    Path("first/coordinator").rename("coordinator")
    Path("first/north/model.onnx").rename("models/site.onnx")
    cases.federate("private", "--rounds 1 --epsilon 500 --classes tremor walking")
    Path("private/coordinator/model.safetensors").rename("models/private.safetensors")


def write_answers():
    answers = {
        "exports": {name: cases.export_answers(name) for name in cases.RUNS},
        "checkpoints": {name: cases.checkpoint_answers(name) for name in cases.NETWORKS},
    }
    for kind, name in cases.MODELS.items():
        Path(f"{name}.onnx").rename(f"models/{kind}.onnx")
    answers |= {
        "stream": cases.stream_answers(),
        "site": cases.model_answers("models/site.onnx", "sensor"),
        "late": cases.late_site_answers("coordinator/model.safetensors", "late"),
        "private": cases.late_site_answers("models/private.safetensors", "late-private"),
        "resumed": cases.resumed_answers(),
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items()]
    Path("answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def keep(work):
    for path in work.glob("runs/*/settings.toml"):
        path.write_text(path.read_text().replace(str(work), cases.PLACEHOLDER))
    for name in ("data", "runs", "killed", "models", "federation", "coordinator"):
        shutil.rmtree(HERE / name, ignore_errors=True)
        shutil.copytree(name, HERE / name, ignore=shutil.ignore_patterns("report.html"))
    shutil.copy("answers.json", HERE)


if __name__ == "__main__":
    if Path(kt.__file__).resolve().is_relative_to(HERE.parents[1]):
        sys.exit("Only the release may write the fixtures. Put its src on PYTHONPATH.")
    with TemporaryDirectory() as folder:
        # The sites start in the temporary folder, and must import the release too.
        os.environ["PYTHONPATH"] = str(Path(kt.__file__).resolve().parents[1])
        os.chdir(work := Path(folder).resolve())
        shutil.copy(HERE / "study.toml", work)
        Path("models").mkdir()
        write_data()
        write_runs()
        write_federation()
        write_answers()
        keep(work)
