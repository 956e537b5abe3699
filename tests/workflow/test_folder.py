import errno
import json
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from samples import feature_windows

import kinetrust as kt
from kinetrust import InputError
from kinetrust.models import resuming
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.scratch import scratch_folder
from kinetrust.workflow.folder import check_folder, unused_folder, write_folder
from kinetrust.workflow.run import Run, into_folder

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
from kinetrust.workflow.folder import write_folder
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


STOPPED = """
import os, sys
from pathlib import Path
from kinetrust.runtime.saving import replace_whole
from kinetrust.workflow.folder import write_folder
os.fsync = lambda _: (print(flush=True), sys.stdin.readline())
if sys.argv[1] == "run":
    write_folder(Path("run"), {"private-training-data.npz": "x"}, {"format": 1, "kinetrust": "0"})
else:
    replace_whole(Path("run/model.onnx"), "x")
"""


@pytest.mark.parametrize("work", ["run", "file"])
def test_a_draft_is_spared_while_its_process_lives_and_removed_after(work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STOPPED, work], **pipes) as writer:
        try:
            writer.stdout.readline()
            (draft,) = Path("run").iterdir()
            assert draft.stat().st_mode & 0o777 == 0o700
            check_folder(Path("run"))
            assert unused_folder("run") == Path("run-2")
            assert "x" in contents(draft).values()
        finally:
            writer.kill()
    assert unused_folder("run") == Path("run")
    assert not contents(Path("run"))


def test_a_draft_without_a_lock_and_fits_that_nobody_resumed_go(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run", "run-2"):
        write_folder(Path(name), {"report.html": "old"}, SUMMARY)
        write(f"{name}/.kinetrust-draft-a1b2c3d4/private-training-data.npz", "x")
        write(f"{name}/.kinetrust-folds/.partial-a1b2c3d4/fit", "x")
    os.utime("run/.kinetrust-folds", (0, 0))
    assert unused_folder("run") == Path("run-3")
    assert list(Path().glob("*/.*")) == [Path("run-2/.kinetrust-folds")]


def test_a_request_to_stop_leaves_no_draft(tmp_path, monkeypatch):
    seen = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: seen.append(list(tmp_path.glob(".*"))))
    monkeypatch.setattr(os, "fsync", lambda _: os.kill(os.getpid(), signal.SIGTERM))
    try:
        write_folder(tmp_path, {}, SUMMARY)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert seen == [[], []]


def test_private_files_are_their_owners_alone_from_the_start(tmp_path, monkeypatch, request):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    monkeypatch.setattr(resuming, "WORTH_KEEPING_S", 0)

    def modes(folder):
        return {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}

    def work():
        result = kt.evaluate(feature_windows(), "knn", protocols=[], folds=2, calibrate=False)
        assert modes(tmp_path) == {resuming.FOLDER: 0o700}
        assert set(modes(tmp_path / resuming.FOLDER).values()) == {0o600}
        return Run(result)

    into_folder(work, tmp_path, "run")
    found = modes(tmp_path)
    assert found.pop("private-training-data.npz") == 0o600
    assert set(found.values()) == {0o644}


def test_a_run_that_ends_spares_the_fit_that_another_is_saving(tmp_path):
    (fits := tmp_path / resuming.FOLDER).mkdir()
    with scratch_folder(fits) as saving:
        (saving / "draft").write_text("x")
        with resuming.resumable(tmp_path):
            (fits / "done").write_text("x")
        assert list(fits.iterdir()) == [saving]


def test_a_full_disk_names_the_file_and_loses_nothing(tmp_path, earlier, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=re.escape(str(tmp_path / "report.html"))):
        write_folder(tmp_path, {"report.html": "new"}, SUMMARY)
    with pytest.raises(OSError, match=re.escape(str(tmp_path / "notes.txt"))):
        replace_whole(tmp_path / "notes.txt", "new")
    assert contents(tmp_path) == earlier
