import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kinetrust import InputError
from kinetrust.study.folder import check_folder, unused_folder, write_folder
from kinetrust.study.run import Run, into_folder

SUMMARY = {"format": 1, "kinetrust": "0"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    write_folder(tmp_path, {"report.html": "old", "extra.csv": "old"}, SUMMARY)
    (tmp_path / "notes.txt").write_text("mine")
    return contents(tmp_path)


def test_a_new_run_replaces_the_old_one_and_nothing_else(tmp_path, earlier):
    write_folder(tmp_path, {"report.html": "new"}, SUMMARY)
    found = contents(tmp_path)
    assert json.loads(found.pop("summary.json"))["files"] == ["report.html", "summary.json"]
    assert found == {"report.html": "new", "notes.txt": "mine"}


@pytest.mark.parametrize("failing_move", range(5))
def test_an_interruption_at_any_move_leaves_the_old_run(
    tmp_path, earlier, monkeypatch, failing_move
):
    moves, replace = iter(range(99)), Path.replace

    def flaky(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, {"report.html": "new"}, SUMMARY)
    assert contents(tmp_path) == earlier


def test_ctrl_c_waits_until_the_new_run_is_whole(tmp_path, earlier, monkeypatch):
    replace = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (os.kill(os.getpid(), signal.SIGINT), replace(*paths))
    )
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, {"report.html": "new"}, SUMMARY)
    assert contents(tmp_path).keys() == {"report.html", "summary.json", "notes.txt"}
    assert contents(tmp_path)["report.html"] == "new"


KILLED = """
import os, sys
from pathlib import Path
from kinetrust.study.folder import write_folder
moves, replace = iter(range(99)), Path.replace
Path.replace = lambda *paths: os._exit(9) if next(moves) == int(sys.argv[2]) else replace(*paths)
write_folder(Path(sys.argv[1]), {"report.html": "new"}, {"format": 1, "kinetrust": "0"})
"""


@pytest.mark.parametrize("fatal_move", [1, 4])
def test_a_run_that_was_killed_while_swapping_is_put_back(tmp_path, earlier, fatal_move):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(fatal_move)]).returncode == 9
    check_folder(tmp_path)
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize(
    "files",
    [
        {"report.html": "mine"},
        {"summary.json": '{"format": 1}'},
        {"summary.json": "[1]"},
        {"summary.json": json.dumps({"format": 2, "kinetrust": "9", "files": ["summary.json"]})},
    ],
)
def test_other_files_are_never_overwritten(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="--out"):
        write_folder(tmp_path, {"report.html": "new"}, SUMMARY)
    assert contents(tmp_path) == files


def test_without_out_no_run_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    assert unused_folder("run") == Path("run-2")


def test_two_runs_at_once_get_a_folder_each(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def overtaken():
        into_folder(lambda: Run(result, settings="quick"), None, "run")
        return Run(result, settings="slow")

    assert into_folder(overtaken, None, "run")[1] == Path("run-2")
    assert [Path(own, "settings.toml").read_text() for own in ("run", "run-2")] == ["quick", "slow"]
