"""A new file that names neither its columns nor its joints is read as the model's own were."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.layouts import are_numbered, joint_columns
from kinetrust.data.options import Reading, flag_name
from kinetrust.datasets.loading import load_with
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.readers.discovery import find_sources
from kinetrust.readers.files import TEXT_SUFFIXES, as_folder, decoded, is_zip
from kinetrust.readers.mocap.pose import given_layout
from kinetrust.readers.registry import find_reader
from kinetrust.readers.source import Source
from kinetrust.readers.tables.contents import read_table_file
from kinetrust.readers.tables.loading import read_text_table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.workflow.study_file import override

# What such a file cannot say either.
_FORMAT = ("columns", "kind", "rate_hz", "time_unit", "acc_unit", "gyro_unit", "min_confidence")
_HEAD_LINES = 200


def with_file_format(data: Dataset, options: Reading) -> Dataset:
    """Note how a study's files were read, if the options had to name their columns or joints."""
    layout = given_layout(options)
    if not (options.columns or layout):
        return data
    known = {name: value for name in _FORMAT if (value := getattr(options, name)) is not None}
    known |= {"layout": asdict(layout)} if layout else {}
    ready = data.ready and replace(data.ready, origin=replace(data.ready.origin, file_format=known))
    return replace(data, origin=replace(data.origin, file_format=known), ready=ready)


def load_as_trained(target: ModelInput, data: Any, options: Reading, trained: Reading) -> Dataset:
    """Fill in `options` from those of the training files, where the new ones need them."""
    is_own = options.columns or options.layout or not (trained.columns or trained.layout)
    if is_own or not _are_unnamed(data, options, target, trained):
        return load_with(data, options, target)
    taken = {k: v for k, v in vars(trained).items() if v is not None and vars(options)[k] is None}
    assumption = (
        f"The files do not name their {'columns' if trained.columns else 'joints'}, so they were "
        f"read as those that {target.name} learnt from: {_as_flags(taken)}."
    )
    try:
        loaded = load_with(data, override(trained, options), target)
    except InputError as error:
        raise InputError(f"{assumption} {error}") from None
    finding = Finding("read-as-trained", "warning", f"{assumption} If they differ, give your own.")
    return replace(loaded, findings=(*loaded.findings, finding))


def _as_flags(options: Mapping[str, Any]) -> str:
    def written(name: str, value: Any) -> str:
        value = ",".join(value) if name == "columns" else getattr(value, "name", value)
        return f'"{value}"' if isinstance(value, str) else f"{value:g}"

    flags = (f"--{flag_name(name)} {written(name, value)}" for name, value in options.items())
    return listing(flags, most=len(options))


def _are_unnamed(data: Any, options: Reading, target: ModelInput, trained: Reading) -> bool:
    if not isinstance(data, str | os.PathLike) or not (path := Path(data).expanduser()).exists():
        return False
    study = Source(path, path.name, options, target=target, is_study=True)
    try:
        if not (path.is_dir() or is_zip(path)):
            return _is_unnamed(study, trained)
        with as_folder(path, path.name) as folder:
            sources = find_sources(replace(study, path=folder))
            return all(_is_unnamed(source, trained) for source in sources)
    # Reading them says what is wrong.
    except (InputError, OSError):
        return False


def _is_unnamed(source: Source, trained: Reading) -> bool:
    reader = find_reader(source)
    if not reader or reader.read is not read_table_file or reader.suffixes != TEXT_SUFFIXES:
        return False
    with source.path.open("rb") as file:
        head = b"".join(islice(file, _HEAD_LINES))
    # UTF-16 cannot be cut at a byte.
    table = read_text_table(source.text() if b"\0" in head else decoded(head) or b"", source.name)
    if not table.has_names:
        return True
    joints = [*joint_columns(*table.frame.columns)]
    return not trained.columns and len(joints) > 1 and are_numbered(joints)
