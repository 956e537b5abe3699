"""Folders with patterns, manifests, labelled spans and study files."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from samples import ACC, GYRO, assert_same, codes, message, motion, study, trial

import kinetrust as kt
from kinetrust.readers.pattern_advice import suggest_pattern
from kinetrust.readers.patterns import Pattern
from kinetrust.workflow.study_file import read_study_file

PATTERN = "{subject}/{label}_{trial}.csv"
FILES = [(s, label, n) for s in ("007", "s2") for label in ("sit_down", "walk") for n in (1, 2)]


@pytest.fixture
def folder(write, tmp_path):
    for phase, (subject, label, number) in enumerate(FILES):
        write(f"study/{subject}/{label}_{number}.csv", trial(phase=phase))
    return tmp_path / "study"


def test_a_pattern_gives_subjects_and_labels(folder, write):
    write("study/007/._walk_1.csv", b"\0\5")
    write("study/s2/walk_3.csv", "")
    write("study/ages.csv", "subject,age\n007,3")
    data = kt.load(folder, pattern=PATTERN)
    assert [(r.subject, r.spans[0].label, r.name) for r in data] == [
        (s, label, f"{s}/{label}_{n}.csv") for s, label, n in FILES
    ]
    assert "s2/walk_3.csv" in message(data, "empty-file")
    assert "ages.csv" in message(data, "file-not-read")


def test_a_zip_and_other_spellings_of_a_pattern(folder, tmp_path):
    expected = kt.load(folder, pattern=PATTERN)
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "study")
    assert_same(kt.load(archive, pattern=PATTERN), expected)
    assert_same(kt.load(folder, pattern=r".\{Participant}\{activity}_{}.CSV"), expected)


@pytest.mark.parametrize("options", [{}, {"pattern": "{subject}.csv"}])
def test_the_suggested_pattern_works(folder, options):
    with pytest.raises(kt.InputError) as caught:
        kt.load(folder, **options)
    assert re.search(r'`pattern="(.*)"', str(caught.value))[1] == PATTERN


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            ["DATA/s01/s01_01_sp.csv", "DATA/s01/s01_02_sp.csv", "DATA/s02/s02_01_sp.csv"],
            "DATA/{subject}/{subject}_{trial}_sp.csv",
        ),
        (["walk/p1.csv", "walk/p2.csv", "sit/p1.csv"], "{label}/{subject}.csv"),
        (["ann-walk-1.tsv", "bob-run-1.tsv", "bob-walk-2.tsv"], "{subject}-{label}-{trial}.tsv"),
        (["u1/acc.csv", "u1/gyro.csv", "u2/acc.csv"], "{subject}/{sensor}.csv"),
        (["p1.CSV", "p2.CSV"], "{subject}.csv"),
    ],
)
def test_suggestions(files, expected):
    assert suggest_pattern(files) == expected
    assert [*Pattern(expected).fits(files)] == files


def test_files_that_name_their_subjects_need_no_pattern(write, tmp_path):
    for number, part in enumerate(study().partition_by("subject")):
        write(f"export{number}.csv", part)
    assert_same(kt.load(tmp_path), kt.load(study()))


def test_a_manifest(folder, write):
    rows = [
        f"{s}\\{label}_{n}.csv;{s};{label};{'PD' if s == 's2' else 'control'}"
        for s, label, n in FILES
    ]
    path = write("study/manifest.csv", "\n".join(["File;Subject;Label;group", *rows]))
    for place in (path, folder):
        assert_same(kt.load(place), kt.load(folder, pattern=PATTERN))
    assert kt.load(path).attributes == {"007": {"group": "control"}, "s2": {"group": "PD"}}
    assert kt.load(path, label="group").audit.classes == ("control", "PD")


def test_a_manifests_offset_aligns_two_clocks(write):
    write("a.csv", trial())
    write("b.csv", trial(names=GYRO, phase=1).with_columns(pl.col("time") + 100.5))
    (recording,) = kt.load(write("m.csv", "file,subject,offset_s\na.csv,s1,\nb.csv,s1,-100.5"))
    assert [c.name for c in recording.channels] == ACC + GYRO
    np.testing.assert_allclose(recording.samples[3:], motion(np.arange(400) / 50, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.csv,s1\nb.csv,s2", r"line 3: `file` holds 'b.csv', but there is no such file"),
        ("a.csv,s1\na.csv,s2", "line 3.*another subject"),
        ("a.csv,", "line 2.*needs its subject"),
    ],
)
def test_manifest_faults(write, rows, cause):
    write("a.csv", trial())
    with pytest.raises(kt.InputError, match=cause):
        kt.load(write("m.csv", f"file,subject\n{rows}"))


UNIX_MS = 1_700_000_000_000  # 2023-11-14 22:13:20
SPANS = ((50, 150, "sit"), (200, 350, "walk"))


@pytest.mark.parametrize(
    "edges",
    [
        [1, 3, 4, 7],
        [UNIX_MS + 1000 * s for s in (1, 3, 4, 7)],
        [UNIX_MS // 1000 + s for s in (1, 3, 4, 7)],
        [f"2023-11-14T22:13:{20 + s}" for s in (1, 3, 4, 7)],
        [f"22:13:{20 + s}" for s in (1, 3, 4, 7)],
        [f"00:0{s}" for s in (1, 3, 4, 7)],
    ],
)
def test_labelled_spans(write, edges):
    path = write("a.csv", trial().with_columns(time=UNIX_MS + 20 * np.arange(400)))
    spans = write("spans.csv", "start,end,label\n{},{},sit\n{},{},walk".format(*edges))
    inline = "file,subject,start,end,label\na.csv,s,{},{},sit\na.csv,s,{},{},walk".format(*edges)
    manifests = [
        "file,subject,labels\na.csv,s,spans.csv",
        "file,subject,spans\na.csv,s,spans.csv",
        inline,
    ]
    for data in (
        kt.load(path, spans=spans),
        *(kt.load(write("m.csv", text)) for text in manifests),
    ):
        assert data[0].spans == SPANS
        assert "3 seconds" in message(data, "unlabelled")


def test_spans_belong_to_their_subject(write):
    frame = study().drop("label")
    data = kt.load(
        frame, spans=write("a.csv", "subject,start,end,label\ns2,1,3,sit\ns2,2,7,walk\ns9,1,2,sit")
    )
    assert [r.spans for r in data] == [(), ((50, 100, "sit"), (150, 350, "walk"))]
    assert "spans-unused" in codes(data)
    with pytest.raises(kt.InputError, match="whose spans"):
        kt.load(frame, spans=write("a.csv", "start,end,label\n1,3,sit"))
    with pytest.raises(kt.InputError, match=r"line 2.*before the span's start"):
        kt.load(frame, spans=write("a.csv", "subject,start,end,label\ns1,3,1,sit"))


def test_a_study_file(folder, write):
    path = write(
        "s.toml", f'\ufeffData = "study"\n[reading]\npattern = "{PATTERN}"\nrate-hz = "25"\n'
    )
    assert_same(kt.load(path), kt.load(folder, pattern=PATTERN, rate_hz=25))
    assert kt.load(path, rate_hz=40)[0].rate_hz == 40


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('data = "a.csv"\nwindwo = 2', "unknown option `windwo`. Did you mean `window`"),
        ('data = "a.csv"\nwindow = "long"', "`window` must be a number"),
        ('data = "a.csv"\nwindow = 2,5', "not valid TOML.*line 2"),
        ('data = "a.csv"\nkind = "video"', "signal, .*skeleton or features"),
        ("window = 2", "must name its data"),
        ('format = 2\ndata = "a.csv"', "newer Kinetrust"),
    ],
)
def test_study_file_faults(write, text, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.load(write("s.toml", text))


@pytest.mark.parametrize(
    "unusual",
    [
        lambda f: f.write_csv().rstrip(),
        lambda f: f.write_csv().replace("\n", "\n\n", 9),
        lambda f: f.write_csv().replace("\n", "\ns,g,g,g\n", 1),
        lambda f: f.write_csv(quote_style="always"),
        lambda f: f.with_columns(time=1_700_000_000_123_456_789 + np.arange(400) * 20_000_000),
    ],
)
@pytest.mark.parametrize("place", [0, 3])
def test_a_file_reads_the_same_among_others(folder, write, unusual, place):
    expected = kt.load(folder, pattern=PATTERN)
    write("study/{}/{}_{}.csv".format(*FILES[place]), unusual(trial(phase=place)))
    assert_same(kt.load(folder, pattern=PATTERN), expected, atol=0)


def test_a_fault_among_many_files_names_its_file_and_line(folder, write):
    write("study/s2/walk_1.csv", trial().write_csv() + "8,broken,0,1\n")
    with pytest.raises(kt.InputError, match=r"s2/walk_1\.csv, line 402"):
        kt.load(folder, pattern=PATTERN)


@pytest.mark.parametrize(
    "diary",
    [
        "code,onset,offset,label\ns,40,100,sit",
        "code,start,duration (min),label\ns,40,1,sit",
        "code,start,duration (s),label\ns,2023-11-14 22:14,60,sit",
        "code,date,start,end,label\ns,14/11/2023,22:14,22:15,sit",
        "code,start,end,label\ns,10:14 PM,10:15 PM,sit",
    ],
)
def test_diaries(write, diary):
    frame = trial(duration_s=120).with_columns(time=UNIX_MS + 20 * np.arange(6000))
    both = pl.concat(
        [frame.with_columns(pl.col("acc_x") * n, code=pl.lit(s)) for n, s in enumerate("st")]
    )
    data = kt.load(both, subject="code", spans=write("d.csv", diary))
    assert [r.spans for r in data] == [((2000, 5000, "sit"),), ()]


def test_spans_that_miss_through_a_swapped_day_and_month_are_refused(write):
    rng = np.random.default_rng(0)
    for day in (1, 2):
        frame = pl.DataFrame(rng.normal(size=(500, 3)), ["acc_x", "acc_y", "acc_z"])
        clock = pl.datetime(2024, 1, day, 9) + pl.duration(milliseconds=20 * pl.int_range(500))
        frame = frame.with_columns(time=clock.dt.strftime("%m/%d/%Y %T%.3f"))
        folder = write(f"study/p{day}.csv", frame).parent
    rows = [f"p{day},2024-01-0{day} 09:00:01,2024-01-0{day} 09:00:05,sit" for day in (1, 2)]
    options = {
        "pattern": "{subject}.csv",
        "spans": write("diary.csv", "\n".join(["subject,start,end,label", *rows])),
    }
    with pytest.raises(kt.InputError, match=r"line 3.*`date_order`"):
        kt.load(folder, **options)
    assert [own.spans for own in kt.load(folder, date_order="mdy", **options)] == [
        ((50, 250, "sit"),)
    ] * 2


def test_a_study_file_takes_a_choice_that_is_a_number(write):
    assert read_study_file(write("study.toml", 'data = "ntu"\nbodies = 2')).reading.bodies == 2
