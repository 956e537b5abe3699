"""One long table, in the many ways that people save it."""

import re
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from samples import ACC, assert_same, codes, study, trial

import kinetrust as kt
from kinetrust.readers import files

FRAME = study(["007", "José"])
CLEAN = FRAME.write_csv()
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
DIALECTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "space after the separator": CLEAN.replace(",", ", "),
    "title": "Walking study, 2024\n\n" + CLEAN,
    "padded title": "Walking study,,,,,\nExported,2024-05-01,,,,\n,,,,,\n" + CLEAN,
    "title with a stray quote": 'The "gait study\n' + CLEAN,
    "many notes": "".join(f"Note {n}: 12:30:45, 1.5\n" for n in range(30)) + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "comments": f"# made by a logger, v2\n# {HEADER}\n# begin\n{BODY}# end\n",
    "units row": f"{HEADER}\n,,s,g,g,g\n{BODY}",
    "blank rows": CLEAN.replace("\n", "\n\n", 40) + ",,,,,\n \n",
    "repeated header": CLEAN.replace("\nJosé", f"\n{HEADER}\nJosé", 1),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": f"{HEADER}\n{BODY.replace(chr(10), ',' + chr(10))}",
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "upper case": f"{HEADER.upper()}\n{BODY}",
    "other names": f"Participant ID,Activity,Timestamp (s),accX,accY,accZ\n{BODY}",
    "columns reversed": FRAME[:, ::-1].write_csv(),
    "row numbers": FRAME.with_row_index("").write_csv(),
    "row names": HEADER + "\n" + FRAME.with_row_index().write_csv(include_header=False),
    "unicode minus": CLEAN.replace(",-", ",−"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dialect_gives_the_clean_result(write, dialect):
    assert_same(kt.load(write("a.csv", DIALECTS[dialect])), kt.load(FRAME), atol=0)


@pytest.mark.parametrize(
    ("separator", "group", "mark"), [(";", ".", ","), ("\t", ",", "."), (";", "\u00a0", ",")]
)
def test_thousands_separators(write, separator, group, mark):
    frame = trial().select(pl.col(ACC).cast(pl.String).str.replace(r"\.", mark))
    times = pl.Series([f"{20 * row:,}".replace(",", group) for row in range(400)])
    assert_same(
        kt.load(write("a.csv", frame.with_columns(time=times).write_csv(separator=separator))),
        kt.load(trial()),
    )


def test_other_containers(tmp_path):
    FRAME.write_parquet(tmp_path / "a[1].parquet")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Recorded in the gait lab")
        sheet = book.add_worksheet()
        sheet.write(1, 1, "A title")
        for number, row in enumerate([FRAME.columns, *FRAME.rows()]):
            sheet.write_row(number + 3, 1, row)
    with xlsxwriter.Workbook(tmp_path / "sheets.xlsx") as book:
        for part in FRAME.partition_by("subject"):
            part.write_excel(book)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/a.csv", CLEAN)
    pandas = pd.DataFrame(FRAME.to_dict(as_series=False))
    stamped = pandas.drop(columns="time").set_index(
        pd.to_datetime(pandas["time"], unit="s", utc=True).rename(None)
    )
    for data in (
        *tmp_path.iterdir(),
        pandas,
        pandas.set_index(["subject", "time"]),
        stamped,
        FRAME.lazy(),
    ):
        assert_same(kt.load(data), kt.load(FRAME), atol=0)


def test_what_is_no_signal_is_no_channel():
    n = len(FRAME)
    wave = np.sin(np.arange(n))
    frame = FRAME.with_columns(
        index=np.arange(n),
        tick=np.arange(n) * 3,
        activity_id=(pl.col("label") == "sit").cast(int),
        code=(pl.col("label") == "sit").cast(int),
        age=pl.col("subject").str.len_chars() * 10,
        Latitude=48 + wave,
        gps_lon=11 + wave,
        note=pl.lit("ok"),
        pressure=1000 + wave,
    )
    data = kt.load(frame)
    assert [c.name for c in data[0].channels] == [*ACC, "pressure"]
    unused = {name for name, use in data.columns.items() if use.startswith("not used")}
    assert unused == set(frame.columns) - {*FRAME.columns, "pressure", "age"}
    assert codes(data) == {"column-ignored"}
    assert [c.name for c in kt.load(frame, channels=["acc_*", "tick"])[0].channels] == [
        *ACC,
        "tick",
    ]
    assert len(kt.load(frame, ignore=["Pressure"])[0].channels) == 3


def test_roles_by_option(write):
    path = write("a.csv", f"who,what,when,a,b,c\n{BODY}")
    data = kt.load(
        path, subject="Who", label="what", time="when", channels=["acc_x=a", "acc_y=b", "acc_z=c"]
    )
    assert_same(data, kt.load(FRAME))
    assert data.columns["who"] == "subject"


def test_a_file_without_times_or_a_header(write):
    path = write("a.txt", trial().drop("time").write_csv(include_header=False, separator=" "))
    (recording,) = kt.load(path, rate_hz=50)
    np.testing.assert_array_equal(recording.samples, kt.load(trial())[0].samples)


def test_a_recording_column_keeps_trials_apart():
    data = kt.load(pl.concat([trial(phase=n, subject="s", session="a", trial=n) for n in (1, 2)]))
    assert ([r.name for r in data], codes(data)) == (["a 1", "a 2"], set())


def spoil(line, column, text):
    rows = [row.split(",") for row in CLEAN.splitlines()]
    rows[line - 1][column] = text
    return "\n".join(map(",".join, rows))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "a.csv is empty"),
        (HEADER, {}, "a.csv is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, {}, "a.csv is not"),
        (spoil(700, 3, "about 1"), {}, "line 700: `acc_x` holds 'about 1'"),
        (spoil(700, 0, ""), {}, "line 700: `subject` holds nothing"),
        (spoil(700, 2, "about 2"), {}, "line 700: `time` holds 'about 2'"),
        (spoil(700, 3, "0,5"), {}, "line 700: it has 7 values, and the header has 6"),
        (CLEAN.replace("acc_y", "acc_x"), {}, "two different columns named `acc_x`"),
        (FRAME.drop("time").write_csv(), {}, "no time column.*`rate_hz`"),
        (CLEAN, {"subject": "subjekt"}, "Did you mean `subject`"),
        (CLEAN, {"ignore": ["acc_w"]}, "fits no column"),
        (
            "time," + ",".join(f"c{i}" for i in range(600)) + ("\n1" + ",1" * 600) * 3,
            {},
            "limit is 512",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_are_named(write, content, options, cause):
    with pytest.raises(kt.InputError, match=cause):
        kt.load(write("a.csv", content), **options)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip"])
def test_a_file_that_is_not_what_it_says(write, name):
    with pytest.raises(kt.InputError, match=re.escape(name)):
        kt.load(write(name, CLEAN))


def test_limits_on_size(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(kt.InputError, match="limit for one file is 8 GB"):
        kt.load(tmp_path / "huge.csv")
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(2**27))
    with pytest.raises(kt.InputError, match="500 times the zip's size"):
        kt.load(tmp_path / "bomb.zip")


SMALL = study(duration_s=1)[::4].write_csv().encode()
PIECES = [
    *(bytes([c]) for c in b',;\t\n\r "#.-:e0\0\xff'),
    b"1e999",
    b"nan",
    b"12:30:00",
    b"time",
    b"file",
]
CELLS = st.sampled_from(
    [
        "",
        "time",
        "subject",
        "label",
        "x",
        "y",
        "z",
        "file",
        "start",
        "end",
        "date",
        "sensor",
        "1",
        "2.5",
        "3,5",
        "-1e300",
        "a",
        "10:00:01",
        "1/2/2024 10:00:00",
        "nan",
        "(g)",
        "^.*$",
        "*",
    ]
)


def gives_data_or_a_clear_error(path):
    try:
        data = kt.load(path)
        windows = kt.window(data, **({} if data.ready else {"length_s": 0.7}))
    except kt.InputError as error:
        return len(str(error)) > 20
    return len(windows) > 0 and all(np.isfinite(r.samples).all() for r in data)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 60) | st.integers(0, len(SMALL)),
            st.integers(0, 30),
            st.sampled_from(PIECES),
        ),
        max_size=6,
    )
)
def test_any_damage(write, edits):
    content = bytearray(SMALL)
    for place, length, piece in edits:
        content[place : place + length] = piece
    assert gives_data_or_a_clear_error(write("a.csv", bytes(content)))


@given(
    st.integers(1, 6).flatmap(
        lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), max_size=6)
    ),
    st.sampled_from(",;\t "),
)
def test_any_cells(write, rows, separator):
    assert gives_data_or_a_clear_error(write("a.csv", "\n".join(map(separator.join, rows))))


@given(st.binary(max_size=200), st.sampled_from(["csv", "arff", "xlsx", "parquet", "zip", "toml"]))
def test_any_bytes(write, content, suffix):
    assert gives_data_or_a_clear_error(write(f"a.{suffix}", content))


def test_a_wildcard_takes_no_column_that_has_a_role():
    rng = np.random.default_rng(0)
    columns = {"time": np.arange(200) / 50, "subject": 1, "label": np.arange(200) // 100}
    data = kt.load(
        pl.DataFrame({"emg": rng.normal(size=200)}).with_columns(**columns), channels="*"
    )
    assert ([c.name for c in data[0].channels], data.audit.classes) == (["emg"], ("0", "1"))
