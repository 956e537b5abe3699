import inspect
import re
from pathlib import Path

import polars as pl
import pytest
from samples import study

import kinetrust as kt
from kinetrust.cli import main
from kinetrust.runtime.option_names import localised


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Check --rate and --time-unit.", "Check `rate_hz` and `time_unit`."),
        ("shorter (--window, in seconds)", "shorter (`length_s`, in seconds)"),
        ("Try --window 0.64.", "Try `length_s=0.64`."),
        ("say --kind features; or", 'say `kind="features"`; or'),
        ('try --pattern "{subject}/a --b"', 'try `pattern="{subject}/a --b"`'),
        ("or --ignore the column", "or `ignore` the column"),
        ("--layout overrules it", "`layout` overrules it"),
    ],
)
def test_python_gets_keywords(written, shown):
    assert str(kt.InputError(written)) == kt.Finding("gap", "info", written).message == shown
    assert localised(shown) == shown


@pytest.mark.parametrize(
    "text",
    ["`kinetrust run DATA --model gru`", "“walk --fast”", "s1--rate", "s1 --final.csv", "a -- b"],
)
def test_commands_and_the_users_text_stay(text):
    assert localised(text) == text


def test_each_front_end_gets_its_own_names(write, capsys):
    untimed = write("untimed.csv", study(["ann"]).drop("time"))
    assert main(["inspect", str(untimed)]) == 2
    assert "with --rate" in capsys.readouterr().err
    with pytest.raises(kt.InputError, match="with `rate_hz`"):
        kt.load(untimed)

    noted = write("noted.csv", study(["ann"]).with_columns(note=pl.lit("windy")))
    assert main(["inspect", str(noted), "--json"]) == 0
    assert "with --channels" in capsys.readouterr().out
    assert "with `channels`" in " ".join(finding.message for finding in kt.load(noted).findings)


def test_the_keywords_that_readers_name_exist():
    root = Path(kt.__file__).parent
    files = [*root.glob("readers/**/*.py"), *root.glob("preprocessing/*.py")]
    flags = {flag for path in files for flag in re.findall(r" (--[a-z][a-z-]+)", path.read_text())}
    calls = kt.load, kt.window, kt.evaluate
    keywords = {f"`{name}`" for call in calls for name in inspect.signature(call).parameters}
    assert len(flags) > 10
    # `--out` stands only in whole commands.
    assert {*map(localised, flags - {"--out"})} <= keywords
