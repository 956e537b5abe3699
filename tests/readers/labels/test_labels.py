from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import codes

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.readers.pattern_advice import suggest_pattern


def signal(n_rows=200, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, 3))
    return pl.DataFrame(values, ["acc_x", "acc_y", "acc_z"])


@pytest.fixture
def study(write):
    for number in (1, 2, 3):
        write(f"study/P{number}.csv", signal(seed=number).with_columns(time=np.arange(200) / 50))
    return write("study/sheet.csv", "Age;ID;Group\n70;p1;PD\n3;P2;pd\n65;P3;\n1;P4;HC\n").parent


def test_participants_label_their_recordings(study):
    options = {"pattern": "{subject}.csv", "participants": study / "sheet.csv"}
    data = kt.load(study, label="group", **options)
    assert [own.spans for own in data] == [((0, 200, "PD"),), ((0, 200, "PD"),), ()]
    assert data.attributes["P3"] == {"Age": "65", "ID": "P3"}
    assert "subject-unlabelled" in codes(data)
    with pytest.raises(kt.InputError, match="`label`: Age, ID or Group"):
        kt.load(study, **options)


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (["P1", "P2", "P03"], "no row for P3.*has P03"),
        (["P1", "P1", "P2", "P3"], "line 2.*P1 another label"),
    ],
)
def test_participants_who_do_not_fit_are_named(study, people, message):
    (study / "sheet.csv").unlink()
    sheet = pd.DataFrame({"ID": people, "class": [*"abab"][: len(people)]})
    with pytest.raises(kt.InputError, match=message):
        kt.load(study, pattern="{subject}.csv", participants=sheet)


def test_participants_label_ready_features_and_the_run_repeats(write, tmp_path):
    table = signal(60).rename(lambda name: f"{name}_mean").with_columns(subject=np.arange(60) // 10)
    sheet = write("sheet.csv", "code,group\n0,a\n1,b\n2,a\n3,b\n4,NA\n5,b\n")
    arguments = [str(write("table.csv", table)), "--participants", str(sheet), "--label", "group"]
    assert main(["run", *arguments, "--model", "linear,knn", "--out", str(tmp_path / "run")]) == 0
    windows = kt.window(kt.load(tmp_path / "run/settings.toml"))
    assert dict(zip(windows.subjects, windows.labels, strict=True)) == dict(
        zip("01235", "ababb", strict=True)
    )
    np.testing.assert_allclose(windows.table.values[-1], table.row(-1)[:3], rtol=1e-6)


def test_a_column_that_numbers_the_rows_is_never_the_subject(write):
    data = signal(300).with_columns(subject=np.repeat(["001", "002", "003"], 100))
    rows = "1,3,c\n2,1,a\n3,2,b\n4,2,\n"
    for header in ("No,Study ID,Dx", "Exported,2024-05-31\n#,Pseudonym,Dx"):
        sheet = write("sheet.csv", f"{header}\n{rows}")
        loaded = kt.load(data, rate_hz=50, participants=sheet, label="Dx")
        assert [own.spans[0].label for own in loaded] == ["a", "b", "c"]
    with pytest.raises(kt.InputError, match="both `Record ID` and `Study ID`"):
        kt.load(
            data,
            rate_hz=50,
            participants=write("two.csv", f"Record ID,Study ID,Dx\n{rows}"),
            label="Dx",
        )


def test_a_feature_that_copies_the_participants_label_is_left_out():
    table = signal(60).rename(lambda name: f"{name}_mean")
    table = table.with_columns(subject=np.arange(60) // 10, code=np.arange(60) // 30)
    sheet = pl.DataFrame({"subject": range(6), "label": [*"aaabbb"]})
    assert "code" not in kt.extract_features(kt.window(kt.load(table, participants=sheet)))


def three_hours(spelling):
    """From 08:00 UTC, which is 09:00 in Berlin."""
    seconds = pl.int_range(3 * 3600, eager=True) + int(
        datetime(2024, 1, 20, 8, tzinfo=UTC).timestamp()
    )
    local = pl.from_epoch(seconds).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    clocks = {
        "offset": local.dt.strftime("%FT%T%:z"),
        "aware": local,
        "naive": local.dt.strftime("%F %T"),
        "epoch": seconds * 1000,
    }
    return signal(len(seconds)).with_columns(time=clocks[spelling])


def diary(layout):
    return pl.DataFrame(
        {"start": [layout.format("10")], "end": [layout.format("20")], "label": "sit"}
    )


@pytest.mark.parametrize(
    ("clock", "layout", "zone"),
    [
        ("offset", "2024-01-20 09:{}:00", None),
        ("offset", "09:{}", None),
        ("offset", "2024-01-20T08:{}:00Z", None),
        ("aware", "20.01.2024 09:{}", None),
        ("naive", "2024-01-20 09:{}:00", None),
        ("naive", "2024-01-20T09:{}:00+01:00", None),
        ("naive", "2024-01-20T08:{}:00Z", "Europe/Berlin"),
        ("epoch", "2024-01-20T09:{}:00+01:00", None),
        ("epoch", "2024-01-20 09:{}:00", "Europe/Berlin"),
        ("epoch", "09:{}:00", "Europe/Berlin"),
        ("epoch", "2024-01-20 08:{}:00", "UTC"),
    ],
)
def test_a_diary_lands_on_the_same_samples_in_any_zone(clock, layout, zone):
    data = three_hours(clock)
    assert kt.load(data, spans=diary(layout), time_zone=zone)[0].spans == ((600, 1200, "sit"),)
    if zone:
        with pytest.raises(kt.InputError, match=r"only one has a time zone.*`time_zone`"):
            kt.load(data, spans=diary(layout))


def test_a_diary_in_a_spreadsheets_days():
    start, end = (45311 + (9 + minutes / 60) / 24 for minutes in (10, 20))
    spans = pl.DataFrame({"start": [start], "end": [end], "label": "sit"})
    assert kt.load(three_hours("offset"), spans=spans)[0].spans == ((600, 1200, "sit"),)


def test_a_diary_in_epoch_time_or_a_workbooks_time_cells(tmp_path):
    data, nine = three_hours("naive"), datetime(2024, 1, 20, 8, tzinfo=UTC).timestamp()
    epoch = pl.DataFrame({"start": [nine + 600], "end": [nine + 1200], "label": "sit"})
    assert kt.load(data, spans=epoch, time_zone="Europe/Berlin")[0].spans == ((600, 1200, "sit"),)
    cells = {"date": date(2024, 1, 20), "start": time(9, 10), "end": time(9, 20), "label": "sit"}
    pl.DataFrame(cells).write_excel(tmp_path / "diary.xlsx")
    assert kt.load(data, spans=tmp_path / "diary.xlsx")[0].spans == ((600, 1200, "sit"),)


def test_a_diary_that_fits_two_days_is_refused():
    def day(name):
        hour = three_hours("naive")[:1500]
        return hour.with_columns(pl.col("time").str.replace("01-20", name), trial=pl.lit(name))

    both, swappable = pl.concat([day("03-04"), day("04-03")]), diary("03/04/2024 09:{}")
    with pytest.raises(kt.InputError, match="fits several recordings"):
        kt.load(both, spans=diary("09:{}:00"))
    with pytest.raises(kt.InputError, match="`date_order`"):
        kt.load(both, spans=swappable)
    for name in ("03-04", "04-03"):
        assert kt.load(day(name), spans=swappable)[0].spans == ((600, 1200, "sit"),)


def test_a_diary_that_fits_in_utc_alone_needs_no_zone():
    data, spans = three_hours("epoch")[:1500], diary("2024-01-20 08:{}:00")
    assert kt.load(data, spans=spans)[0].spans == ((600, 1200, "sit"),)
    with pytest.raises(kt.InputError, match="`time_zone` cannot be applied"):
        kt.load(data, spans=spans, time_zone="Berlin")


def test_people_whom_the_spans_misspell_are_named(study):
    spans = pl.DataFrame({"subject": ["P1", "P2", "P-3"], "start": 0, "end": 2, "label": "sit"})
    (study / "sheet.csv").unlink()
    messages = {
        own.code: own.message
        for own in kt.load(study, pattern="{subject}.csv", spans=spans).findings
    }
    assert ("P3" in messages["subject-unlabelled"], "P-3" in messages["spans-unused"]) == (
        True,
        True,
    )
    with pytest.raises(
        kt.InputError, match=r"first is P-3, 0, 2, and P1.csv, of P1, runs from 0 s"
    ):
        kt.load(study, pattern="{subject}.csv", spans=spans[2:])


def test_visits_and_numbered_trials_are_no_labels():
    files = [
        f"P{p}/visit{v}/{task}.csv" for p in (1, 2) for v in (1, 2) for task in ("walk", "sit")
    ]
    assert suggest_pattern(files) == "{subject}/{trial}/{label}.csv"
    assert (
        suggest_pattern([f"S{p}_walk{n}.csv" for p in (1, 2) for n in (1, 2)])
        == "{subject}_{trial}.csv"
    )


def test_a_misspelt_field_is_refused(study):
    with pytest.raises(kt.InputError, match=r"Did you mean \{subject\}"):
        kt.load(study, pattern="{subjet}.csv")
