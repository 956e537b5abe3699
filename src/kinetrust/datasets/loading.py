"""The one way in: from whatever names the data to a data set."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading
from kinetrust.data.windows import checked_positive
from kinetrust.datasets.downloads import fetch
from kinetrust.datasets.public import DOWNLOADS, read_public_folder, refuse_options
from kinetrust.datasets.simulated import simulate
from kinetrust.preprocessing.confounding import with_confounding
from kinetrust.preprocessing.model_input import current_target
from kinetrust.readers.files import as_folder, is_zip
from kinetrust.readers.labels.participants import with_participants
from kinetrust.readers.reading import read_file, read_folder, read_one_table
from kinetrust.readers.tables.loading import given_table, table_from_frame
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

SIMULATED = "simulated"


def load_with(data: Any, options: Reading) -> Dataset:
    if options.rate is not None:
        checked_positive(options.rate, "The rate")
    for name, hint in get_type_hints(Reading).items():
        allowed, value = get_args(get_args(hint)[0]), getattr(options, name)
        if get_origin(get_args(hint)[0]) is Literal and value not in (None, *allowed):
            raise InputError(
                f"{name} must be {listing(allowed, most=9, last='or')}; got {value!r}."
            )
    if options.participants is None:
        loaded = _load(data, options)
    else:
        sheet = given_table(options.participants, "the frame of participants")
        loaded = with_participants(partial(_load, data), sheet, options)
    # Files that are read for a model teach it nothing.
    return loaded if current_target() else with_confounding(loaded)


def _load(data: Any, options: Reading) -> Dataset:
    if isinstance(data, str | os.PathLike):
        try:
            return _load_path(os.fspath(data), options)
        except OSError as error:
            raise InputError(
                f"{error.filename or data} cannot be read: {error.strerror or error}."
            ) from None
    if type(data).__name__ not in ("DataFrame", "LazyFrame"):
        raise InputError(
            f"load takes a path, a name or a data frame, not {type(data).__name__}. "
            "For arrays, use kt.Windows.from_arrays."
        )
    return read_one_table(table_from_frame(data, "the data frame"), Path(), options)


def names_a_set(text: str) -> bool:
    """A set's name means the set, unless it is also the path of something other than a run."""
    path = Path(text)
    return text in (SIMULATED, *DOWNLOADS) and (
        not path.exists() or (path / "summary.json").exists()
    )


def _load_path(text: str, options: Reading) -> Dataset:
    path = Path(text).expanduser()
    if names_a_set(text):
        if text == SIMULATED:
            refuse_options("The simulated cohort", options)
            return simulate()
        path = fetch(text, *DOWNLOADS[text])
    if not text or not path.exists():
        names = listing([*DOWNLOADS, SIMULATED], last="or")
        raise InputError(
            f"{text or 'An empty path'} does not exist. Check the path, or give one of the names "
            f"{names}."
        )
    if not path.is_dir() and not is_zip(path):
        return read_file(path, options)
    title = path.resolve().name
    with as_folder(path, title) as folder:
        public = None if options.pattern else read_public_folder(folder, options)
        return read_folder(folder, title, options) if public is None else public
