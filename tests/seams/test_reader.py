"""A format that is added from outside the package goes the whole way, from file to timeline."""

import inspect
import shutil
from dataclasses import fields

import narwhals as nw
import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.data.options import Reading
from kinetrust.readers import registry
from kinetrust.runtime import spill

COHORT = kt.simulate(people=4, seconds_per_class=18, classes=["sitting", "walking"])
NAMES = [f"{channel.name} ({channel.unit})" for channel in COHORT[0].channels]
PATTERN = "{subject}_{label}_{trial}.bin"


def read_logger(source):
    def blocks():
        with source.path.open("rb") as file:
            file.seek(4)
            first = 0
            while (rows := np.fromfile(file, "<f4", 600).reshape(-1, 6)).size:
                yield source.block(NAMES, rows.T, (first + np.arange(len(rows))) * 20_000_000)
                first += len(rows)

    yield source.recording(blocks())


def write_logger(path, samples):
    path.write_bytes(b"LGR1" + samples.T.astype("<f4").tobytes())
    return path


@pytest.fixture(autouse=True)
def logger(monkeypatch):
    monkeypatch.setattr(registry, "_READERS", list(registry._READERS))
    kt.register_reader(
        kt.Reader("a logger's file", [".BIN"], read_logger, sniff=lambda s: s.head[:4] == b"LGR1")
    )


@pytest.fixture
def study(tmp_path):
    (folder := tmp_path / "study").mkdir()
    for person in COHORT:
        for number, (start, stop, label) in enumerate(person.spans):
            path = folder / f"{person.subject}_{label}_{number}.bin"
            write_logger(path, person.samples[:, start:stop])
    return folder


def test_a_new_format_is_trained_on_and_predicted(study, tmp_path):
    windows = kt.window(kt.load(study, pattern=PATTERN))
    assert set(windows.subjects) == {person.subject for person in COHORT}
    result = kt.evaluate(windows, "linear", features="classic", protocols=[], calibrate=False)
    from_file = kt.predict(result, write_logger(tmp_path / "new.bin", COHORT[0].samples))
    assert set(from_file.windows["label"]) >= {"sitting", "walking"}
    assert from_file.windows["label"].equals(kt.predict(result, COHORT[0]).windows["label"])


def test_the_command_line_reads_it_too(study, capsys):
    assert main(["inspect", str(study), "--pattern", PATTERN, "--rate", "25", "--json"]) == 0
    assert "gyro_z" in capsys.readouterr().out


@pytest.mark.parametrize("large_bytes", [spill.LARGE_BYTES, 2**13])
def test_blocks_are_joined_in_memory_or_in_files(large_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "LARGE_BYTES", large_bytes)
    (recording,) = kt.load(write_logger(tmp_path / "a.bin", COHORT[0].samples), ignore="gyro*")
    assert np.array_equal(recording.samples, COHORT[0].samples[:3])
    assert spill.is_spilled(recording.samples) == (large_bytes == 2**13)


def test_a_format_may_be_a_folder_or_its_zip(tmp_path):
    def read(source):
        values = np.load(source.path / "values.npy")
        yield source.recording([source.block(NAMES, values, np.load(source.path / "times.npy"))])

    kt.register_reader(
        kt.Reader("a session", ["/"], read, sniff=lambda s: (s.path / "times.npy").exists())
    )
    (folder := tmp_path / "session").mkdir()
    np.save(folder / "values.npy", COHORT[0].samples)
    np.save(folder / "times.npy", np.arange(len(COHORT[0])) * 20_000_000)
    shutil.make_archive(tmp_path / "ann", "zip", tmp_path, "session")
    for data in (kt.load(folder), kt.load(tmp_path, pattern="{subject}.zip")):
        assert np.array_equal(data[0].samples, COHORT[0].samples)


def test_a_shared_suffix_is_told_apart_by_content(tmp_path):
    (tmp_path / "other.bin").write_bytes(b"ELSE")
    with pytest.raises(kt.InputError, match=r"other.bin is a binary file"):
        kt.load(tmp_path / "other.bin")


def test_a_format_that_is_not_read_is_named_with_the_way_out(tmp_path):
    kt.register_reader(kt.Reader("a suit's take", [".take"], advice="Export it as CSV."))
    (tmp_path / "jump.take").touch()
    with pytest.raises(kt.InputError, match=r"jump.take is a suit's take. Export it as CSV"):
        kt.load(tmp_path)


@pytest.mark.parametrize(
    "arguments", [(["bin"], read_logger), ([], read_logger), (["/"], read_logger), ([".bin"],)]
)
def test_an_incomplete_reader_is_refused(arguments):
    with pytest.raises(kt.InputError, match="A reader"):
        kt.Reader("a file", *arguments)


@pytest.mark.parametrize("function", [kt.load, kt.predict])
def test_every_reading_option_shows_in_the_signature_and_docstring(function):
    for option in fields(Reading):
        assert option.name in inspect.signature(function).parameters
        assert f"\n{option.name}\n    " in function.__doc__


def test_any_frame_that_narwhals_knows_is_read():
    frame = pl.DataFrame(COHORT[0].samples.T, NAMES)
    for given in (frame.lazy(), nw.from_native(frame)):
        assert np.array_equal(kt.load(given, rate_hz=50)[0].samples, COHORT[0].samples)
