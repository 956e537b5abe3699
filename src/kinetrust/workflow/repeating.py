"""The `settings.toml` with which a run can be repeated."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from kinetrust.datasets.loading import names_a_set
from kinetrust.runtime.text import readable_name
from kinetrust.workflow.settings import Settings
from kinetrust.workflow.study_file import FORMAT, with_paths


def given_options(settings: Settings) -> dict[str, Any]:
    reading = with_paths(settings.reading, _absolute)
    options = vars(reading) | vars(settings.cutting) | vars(settings.analysis) | {"jobs": None}
    return {key.removesuffix("_hz"): value for key, value in options.items() if value is not None}


def settings_toml(settings: Settings) -> str:
    """Write a study file that repeats the run from any working folder."""
    given = given_options(settings)
    return tomli_w.dumps({"format": FORMAT, "data": _absolute(settings.data), **given})


def scoring_toml(settings: Settings, model: Path, options: Mapping[str, Any]) -> str:
    """Write a study file of the data, under a comment that says how it was scored."""
    scored = json.dumps({"model": _absolute(str(model)), **options})
    study = settings_toml(Settings(settings.data, settings.reading))
    return f"# For `kinetrust score`, with {scored}\n{study}"


def recipe_toml(recipe: str, data: Sequence[str], seed: int, tune: bool) -> str:
    return tomli_w.dumps(
        {
            "format": FORMAT,
            "recipe": recipe,
            "data": [*map(_absolute, data)],
            "seed": seed,
            "tune": tune,
        }
    )


def _absolute(data: str) -> str:
    return data if names_a_set(data) else readable_name(str(Path(data).expanduser().resolve()))
