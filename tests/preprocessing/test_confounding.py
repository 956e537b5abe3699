import numpy as np
import polars as pl
import pytest
from samples import ACC, GYRO, codes, message, trial

import kinetrust as kt
from kinetrust.data.channels import describe_channels
from kinetrust.data.dataset import Dataset
from kinetrust.data.recording import Span
from kinetrust.data.setup import Setup
from kinetrust.preprocessing.association import Fact, find_associations
from kinetrust.preprocessing.confounding import check_confounding

CODE = "label-confounded"
PEOPLE = [(f"s{i}", "PD" if i % 2 else "control") for i in range(8)]


def severity(holder):
    return next((finding.severity for finding in holder.findings if finding.code == CODE), None)


def recording(subject, label, *, name="r", rate_hz=50, seconds=60, **facts):
    n = round(seconds)
    return kt.Recording(
        name,
        str(subject),
        np.zeros((1, n)),
        describe_channels(["n"]),
        1,
        (Span(0, n, str(label)),),
        measured_hz=rate_hz,
        setup=Setup(facts),
    )


def check(recordings):
    return check_confounding(Dataset(tuple(recordings)))


def with_gyro(frame):
    return frame.with_columns(
        **{gyro: 0.5 * pl.col(acc) for gyro, acc in zip(GYRO, ACC, strict=True)}
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda phase: trial(25, phase=phase), "but in 0 of 4 with “PD”, where it is 25 Hz"),
        (lambda phase: trial(phase=phase, scale=9.81), "the unit of acc is g in 4 of 4"),
        (lambda phase: with_gyro(trial(phase=phase)), "without gyro"),
        (lambda phase: trial(duration_s=20, phase=phase), "20 s in the 4 with “PD”"),
        (lambda phase: trial(phase=phase, hospital="north"), "where it is north"),
    ],
)
@pytest.mark.parametrize("from_sheet", [False, True])
def test_the_patients_files_differ(write, tmp_path, change, named, from_sheet):
    for i, (subject, label) in enumerate(PEOPLE):
        write(f"data/{subject}_{label}.csv", change(i) if label == "PD" else trial(phase=i))
    sheet = pl.DataFrame(PEOPLE, ["subject", "group"], orient="row")
    options = {"participants": sheet, "label": "group"} if from_sheet else {}
    pattern = "{subject}_{}.csv" if from_sheet else "{subject}_{label}.csv"
    data = kt.load(tmp_path / "data", pattern=pattern, **options)
    assert len(data) == 8
    assert named in message(data, CODE)
    assert severity(kt.window(data)) == severity(kt.window(list(data))) == "critical"


@pytest.mark.parametrize("column", ["site", "device", "Phone model"])
@pytest.mark.parametrize("source", ["manifest", "sheet", "pattern", "table", "features"])
def test_a_column_of_the_set_up(write, tmp_path, source, column):
    rows = [(who, label, "2" if label == "PD" else "1") for who, label in PEOPLE]
    people = pl.DataFrame(rows, ["subject", "label", column], orient="row")
    files = [f"data/{place}/{who}_{label}.csv" for who, label, place in rows]
    for i, file in enumerate(files):
        write(file, trial(phase=i))
    table = pl.concat(trial(phase=i, subject=row[0]) for i, row in enumerate(rows))
    table = table.join(people, on="subject", maintain_order="left")
    folder = tmp_path / "data"
    data = {
        "manifest": lambda: kt.load(write("m.csv", people.with_columns(file=pl.Series(files)))),
        "sheet": lambda: kt.load(folder, pattern="{}/{subject}_{}.csv", participants=people),
        "pattern": lambda: kt.load(folder, pattern=f"{{{column}}}/{{subject}}_{{label}}.csv"),
        "table": lambda: kt.load(table),
        "features": lambda: kt.load(table.drop("time"), kind="features"),
    }[source]()
    assert severity(kt.window(data)) == "critical"
    assert f"`{column.lower()}` is " in message(data, CODE)
    used = data.ready.table.features if data.ready else data[0].channels
    assert [each.name for each in used] == ACC


def test_it_leads_the_headline():
    table = pl.concat(
        trial(25 if label == "PD" else 50, phase=i, subject=subject, label=label)
        for i, (subject, label) in enumerate(PEOPLE)
    )
    result = kt.evaluate(kt.window(kt.load(table)), protocols=[], folds=2, calibrate=False)
    assert severity(result) == "critical"
    assert result.in_words.startswith("The recording set-up predicts the label")


def test_a_measurement_under_such_a_name_stays_a_channel():
    frame = trial(subject="s", label="walk").with_columns(centre=np.arange(400) // 25 % 2)
    assert "centre" in [channel.name for channel in kt.load(frame)[0].channels]


def test_the_message_holds_no_coordinates():
    (finding,) = check(recording(i, i % 2, location=f"48.137{i % 2}, 11.5755") for i in range(8))
    assert "48.1" not in finding.message


def test_the_site_may_be_what_is_predicted(write, tmp_path):
    for i, (subject, _) in enumerate(PEOPLE):
        write(f"{subject}.csv", trial(phase=i))
    sheet = pl.DataFrame(PEOPLE, ["subject", "site"], orient="row")
    data = kt.load(tmp_path, pattern="{subject}.csv", participants=sheet, label="site")
    assert CODE not in codes(data)


def test_a_set_up_that_changes_with_the_label_within_a_recording():
    table = pl.concat(
        trial(seconds=np.arange(200) / 50 + 4 * j, phase=i + j / 3, subject=i, label=label, lab=lab)
        for i in range(8)
        for j, (label, lab) in enumerate([("sit", "A"), ("fall", "B")])
    )
    assert "in 8 of 8 recordings" in message(kt.load(table), CODE)


@pytest.mark.parametrize("n_people", [6, 8, 12, 30])
def test_random_labels_seldom_raise_it(n_people, monkeypatch):
    monkeypatch.setattr("kinetrust.preprocessing.association.PERMUTATIONS", 99)
    rng, n_raised = np.random.default_rng(n_people), 0
    for _ in range(150):
        n_raised += len(
            check(
                recording(
                    person,
                    label,
                    rate_hz=rng.choice([25, 50]),
                    seconds=rng.uniform(20, 200),
                    site=str(rng.integers(3)),
                )
                for person, label in enumerate(rng.permutation(n_people) % 2)
            )
        )
    # At a true rate of 5%, 15 or more has a chance of under 1%.
    assert n_raised < 15


@pytest.mark.parametrize(
    ("n_people", "slow_patients", "slow_controls", "expected"),
    [
        (6, 3, 0, "critical"),
        (8, 4, 0, "critical"),
        (12, 5, 0, "critical"),
        (30, 12, 3, "critical"),
        (30, 8, 0, "critical"),
        (200, 70, 35, "warning"),
        (30, 8, 6, None),
        (2000, 550, 450, None),
    ],
)
def test_how_closely_the_rate_follows_the_label(n_people, slow_patients, slow_controls, expected):
    rng = np.random.default_rng(0)
    findings = check(
        recording(
            f"{label}{i}",
            label,
            rate_hz=(25 if i < n_slow else 50) * rng.uniform(0.997, 1.003),
            seconds=rng.uniform(20, 200),
        )
        for label, n_slow in [("PD", slow_patients), ("control", slow_controls)]
        for i in range(n_people // 2)
    )
    assert [finding.severity for finding in findings] == [expected] * bool(expected)


def test_what_is_natural_is_spared():
    brief = [("fall", 5), ("walk", 60), ("sit down", 3)]
    assert not check(
        recording(person, label, name=label, seconds=seconds, rate_hz=25 + 25 * (person % 2))
        for person in range(20)
        for label, seconds in brief
    )
    assert not check(recording(i, brief[i % 2][0], seconds=brief[i % 2][1]) for i in range(20))
    assert not check(recording(i, i % 2, seconds=60 + i % 2, device=str(i)) for i in range(20))


def test_many_recordings_of_few_people_are_no_evidence():
    assert not check(
        recording(person, person % 2, name=str(take), rate_hz=25 if person == 1 else 50)
        for person in range(6)
        for take in range(30)
    )


def test_the_p_value_is_fishers_for_two_categories():
    from scipy.stats import fisher_exact

    labels = np.eye(2)[np.arange(20) // 10]
    sites = np.array([*"aaaaaaaabb", *"aabbbbbbbb"])
    (found,) = find_associations([Fact("site", sites)], labels)
    assert found.p_value == pytest.approx(fisher_exact([[8, 2], [2, 8]]).pvalue, abs=0.01)
    assert found.strength == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("lacking", "channels", "shape"),
    [
        ([0, 1, 2], None, (5, 6)),
        # All the patients, or most people, would be lost.
        ([1, 3, 5, 7], None, (8, 3)),
        ([0, 1, 2, 3, 4, 5], None, (8, 3)),
        ([0, 1, 2, 3, 4, 5], ["acc_*", "gyro_*"], (2, 6)),
    ],
)
def test_a_sensor_that_some_lack(write, tmp_path, lacking, channels, shape):
    for i, (subject, label) in enumerate(PEOPLE):
        frame = trial(phase=i) if i in lacking else with_gyro(trial(phase=i))
        # An accessory is not worth anyone's recordings.
        frame = frame.with_columns(warmth=30 + pl.col("acc_x")) if i > 2 else frame
        write(f"{subject}_{label}.csv", frame)
    data = kt.load(tmp_path, pattern="{subject}_{label}.csv", channels=channels)
    assert (len(data), sum(bool(channel.axis) for channel in data[0].channels)) == shape
