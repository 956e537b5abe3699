"""What a pattern reads in a path, and when one is suggested."""

import re
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import ACC, GYRO, codes, message, trial

import kinetrust as kt
from kinetrust.readers.pattern_advice import possible_patterns, suggest_pattern
from kinetrust.readers.patterns import Pattern, match_files
from kinetrust.readers.source import Source

SETS = ["A-bench-heavy", "A-squat-heavy-rpe8", "B-bench-heavy-rpe7", "B-squat-heavy"]


def read(pattern, names, role="label"):
    return [s.known.get(role) for s in match_files(Source(Path(), ""), names, Pattern(pattern))]


@pytest.fixture
def folder(write, tmp_path):
    def of(names, **options):
        for phase, name in enumerate(names):
            write(f"study/{name}.csv", trial(phase=phase, **options))
        return tmp_path / "study"

    return of


@pytest.mark.parametrize(
    "limit", ["letters", "bench,squat", " Bench, SQUAT ", "bench|squat", "[^-]+", r"\w{5}"]
)
def test_a_limit_stops_a_field(folder, limit):
    data = kt.load(folder(SETS), pattern=f"{{subject:letters}}-{{label:{limit}}}-{{trial}}.csv")
    assert [r.spans[0].label for r in data] == ["bench", "squat", "bench", "squat"]
    assert "name-ambiguous" not in codes(data)


def test_other_names_settle_one_that_fits_in_several_ways(folder):
    data = kt.load(folder(SETS), pattern="{subject}-{label}-{trial}.csv")
    assert data.audit.classes == ("bench", "squat")
    assert "2 names" in message(data, "name-ambiguous")


@pytest.mark.parametrize(
    ("pattern", "names", "labels"),
    [
        ("{subject}_{label}_{trial}", ["ann_sit_1", "ann_sit_down_2"], ["sit", "sit_down"]),
        ("{subject}_{label}_{}", ["ann_sit_1", "ann_sit_down_2"], ["sit", "sit_down"]),
        ("{subject}_{label}_{trial}", ["s1_sit_down_1", "s2_get_up_1"], ["sit_down", "get_up"]),
        ("{subject}_{label}_{trial}", ["s1_walk_1", "s1_walk_1_redo"], ["walk", "walk"]),
        ("{label:letters}{trial:digits}", ["walk12", "12", "sit1"], ["walk", "sit"]),
        ("{label}/{label}_{}", ["a_b/A_B_1", "a/b_1"], ["a_b"]),
        ("**/{label}_{}_{}", ["x/y/sit_1_2", "run_1_2"], ["sit", "run"]),
        (r"{:\d{2}}{label:\d+}", ["0712"], ["12"]),
    ],
)
def test_readings(pattern, names, labels):
    assert read(pattern, names) == labels


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{subject}-{label}-{trial}", ["A-bench-heavy-rpe7", "B-squat-heavy-rpe8"]),
        ("{subject}_{trial}", ["ann_walk_1", "bob_walk_1"]),
        ("{subject}_{label}", ["sub_01_walk", "sub_02_walk"]),
        ("{label}_{trial}", ["sit_a", "sit_down_a"]),
        ("{subject:digits}{trial:digits}", ["0101"]),
    ],
)
def test_a_name_that_nothing_settles_is_refused(pattern, names):
    with pytest.raises(kt.InputError, match=r"two ways.*may have .*, or .*Limit a field"):
        read(pattern, names)


def test_every_way_is_found():
    pattern = Pattern("{a}_{b:[xy_]+}{}_{c}")
    rng = np.random.default_rng(0)
    for name in ("".join(rng.choice([*"xyz__"], 9)) for _ in range(200)):
        expected = {
            (name[:i], name[i + 1 : j], name[k + 1 :])
            for i, j, k in product(range(1, 8), repeat=3)
            if i + 1 < j <= k and name[i] == name[k] == "_" and "z" not in name[i:j]
        }
        assert {fit.values for fit in pattern.fits([name]).get(name, [])} == expected


def test_no_pattern_hangs():
    start = time.process_time()
    assert read("{label:(a+)+b}.csv", ["a" * 200 + ".csv"]) == []
    assert read("*a" * 11 + "*b", ["a" * 200]) == []
    with pytest.raises(kt.InputError, match="over 1,000 ways"):
        read("{a}{b}{c}{d}{e}{f}!", ["a" * 200])
    assert time.process_time() - start < 5


@pytest.mark.parametrize("limit", ["(a", "a)(b", "(?=a)a", r"(a)\1", "(a{999}){999}(b{999}){999}"])
def test_a_bad_expression_is_named(limit):
    with pytest.raises(kt.InputError, match=re.escape(f"{{label:{limit}}} is not limited")):
        Pattern(f"{{label:{limit}}}.csv")


@pytest.mark.parametrize("n_trials", [1, 2])
def test_an_unnamed_part_does_not_keep_sensors_apart(write, tmp_path, n_trials):
    for phase, (who, n) in enumerate(product("AB", range(n_trials))):
        write(f"{who}_squat_{n}_wrist_12.500Hz.csv", trial(12.5, 10, phase=phase))
        write(f"{who}_squat_{n}_ankle_25.000Hz.csv", trial(25, 10, phase=phase, names=GYRO))
    data = kt.load(tmp_path, pattern="{subject}_{label}_{}_{sensor}_{}.csv")
    assert [(r.samples.shape, r.rate_hz) for r in data] == [((6, 125), 12.5)] * 2 * n_trials
    for phase, recording in enumerate(data):
        rows = [c.quantity == "acc" for c in recording.channels]
        expected = trial(12.5, 10, phase=phase).select(ACC).to_numpy().T
        np.testing.assert_allclose(recording.samples[rows], expected, atol=1e-5)


def test_other_fields_become_metadata_and_are_no_confounders(folder):
    names = [f"{'north' if p < 4 else 'south'}/p{p}_{label}_{n}" for p in range(8)
             for n, label in enumerate(["sit", "walk"])]  # fmt: skip
    data = kt.load(folder(names), pattern="{ward}/{subject}_{label}_{visit}.csv")
    windows = kt.window(data)
    assert "label-confounded" not in codes(data)
    np.testing.assert_array_equal(windows.metadata["ward"] == "north", windows.subjects < "p4")
    np.testing.assert_array_equal(windows.metadata["visit"], windows.labels == "walk")


def test_tables_of_features_get_the_fields_too(write, tmp_path):
    for n, name in enumerate(["a/p1", "b/p2"]):
        values = np.random.default_rng(n).normal(size=(6, 2))
        frame = pl.DataFrame(values, ["acc_x_mean", "acc_x_std"])
        write(f"{name}.csv", frame.with_columns(label=pl.Series(["sit", "walk"] * 3)))
    windows = kt.window(kt.load(tmp_path, pattern="{ward}/{subject}.csv", relabel="sit=rest"))
    assert [*windows.metadata["ward"]] == ["a"] * 6 + ["b"] * 6
    assert windows.classes == ("rest", "walk")


@pytest.mark.parametrize("glob", ["pilot", "PILOT/", "pilot/*", "p9_*", r".\pilot\p9_walk.csv"])
def test_exclude(folder, write, glob):
    names = ["main/p1_walk", "main/p2_walk", "pilot/p9_walk"]
    study = folder(names)
    rows = [f"{name}.csv,{name[-7:-5]}" for name in names]
    manifest = write("study/list.csv", "\n".join(["file,subject", *rows]))
    for data in (
        kt.load(study, pattern="{}/{subject}_{label}.csv", exclude=glob),
        kt.load(manifest, exclude=glob),
    ):
        assert data.audit.people == ("p1", "p2")
        assert "pilot/p9_walk.csv" in message(data, "file-excluded")


@pytest.mark.parametrize(
    ("path", "glob", "cause"),
    [("", "p3*", "fits no file"), ("", "*", "every file"), ("p1.csv", "p1*", "is one table")],
)
def test_exclude_faults(folder, path, glob, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.load(folder(["p1", "p2"]) / path, exclude=glob)


def paths(template, *columns):
    return [template.format(*row) for row in product(*columns)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (paths("a0{}_s0{}_e0{}.txt", "12", "12", "12"), "{label}_{subject}_{trial}.txt"),
        (paths("S0{}R0{}.txt", "12", "12"), "S{subject:digits}R{trial:digits}.txt"),
        (
            paths("sub-{0}/sub-{0}_run-{1}.tsv", "12", "12"),
            "sub-{subject}/sub-{subject}_run-{trial}.tsv",
        ),
        (paths("u{}_{}.csv", "12", ["bench", "row", "dead_lift"]), "{subject}_{label}.csv"),
        (paths("{}_{}_1.csv", ["ann", "bob"], ["walk", "sit_down"]), "{subject}_{label}_1.csv"),
        (paths("{}/walk_{}.csv", ["train", "test"], "12"), None),
        (paths("{}_{}.csv", ["left", "right"], ["walk", "sit"]), None),
        (paths("{}_{}.csv", ["walk", "sit"], "123"), None),
        (paths("p{}_s{}.csv", "12", "12"), None),
        (paths("u{}_t{}.csv", "12", "12"), None),
        (paths("s{}_{}.csv", "12", ["ann", "bob", "cyd"]), None),
        (paths("p{}_{}_{}.csv", "12", "12", "12"), None),
        (paths("p{}_{}.csv", "12", ["wrist", "ankle", "hip"]), None),
        (paths("D0{}/U0{}_R0{}.csv", "12", "12", "12"), None),
        (paths("{0}/{0}_{1}.csv", ["condition", "control"], "123"), None),
        (["s1_walk.csv", "s2_sit.csv", "s3_run.csv"], None),
    ],
)
def test_a_pattern_is_suggested_only_on_evidence(files, expected):
    assert suggest_pattern(files) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (paths("D0{}/U0{}_R0{}.csv", "12", "12", "12"), ["{label}/{subject}_{trial}.csv"]),
        (
            paths("{0}/{0}_{1}.csv", ["ill", "well"], "123"),
            ["{label}/{subject}.csv", "{label}/{label}_{subject}.csv"],
        ),
        (paths("{}0{}_01.txt", ["GaCo", "SiPt"], "123"), ["{subject}_01.txt"]),
        (paths("{}0{}_0{}.txt", ["GaCo", "SiPt"], "123", "12"), ["{subject}_{trial}.txt"]),
        (paths("{}_{}.csv", ["walk", "sit"], "123"), ["{label}_{subject}.csv"]),
        (paths("{}_{}.csv", ["left", "right"], ["walk", "sit"]), []),
        (paths("{}/walk_{}.csv", ["train", "test"], "12"), []),
    ],
)
def test_doubtful_paths_get_patterns_with_a_premise(files, expected):
    assert [*possible_patterns(files)] == expected


def test_a_pattern_with_a_premise_loads_and_side_tables_are_named(folder, write):
    study = folder(paths("{0}/{0}_{1}", ["ill", "well"], "123"))
    write("study/scores.csv", "id,age\nill_1,60\n")
    with pytest.raises(
        kt.InputError, match=r"“ill” to “well” \(2 values\) and “1” to “3”"
    ) as caught:
        kt.load(study)
    assert re.search("leaves out scores.csv; .* `participants`", str(caught.value))
    pattern = re.search('If each file is another person, .*?pattern="(.*?)"', str(caught.value))[1]
    audit = kt.load(study, pattern=pattern).audit
    assert (len(audit.people), audit.classes) == (6, ("ill", "well"))
