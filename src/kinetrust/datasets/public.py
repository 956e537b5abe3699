"""The public sets that are known by name, and recognised by their folders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading, flag_name
from kinetrust.datasets.hapt import is_hapt, read_hapt
from kinetrust.datasets.skeleton_sets import (
    is_kinect_gait,
    is_ntu,
    is_utd_mhad,
    read_kinect_gait,
    read_ntu,
    read_utd_mhad,
)
from kinetrust.datasets.turn_table import is_turn_table, read_turn_table
from kinetrust.datasets.uci_har import is_uci_har, read_uci_har
from kinetrust.readers.files import as_folder
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import wanted_rows
from kinetrust.readers.tables.roles import check_options_used
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


@dataclass(frozen=True)
class PublicSet:
    """`options` are those of `Reading` that apply to it."""

    recognises: Callable[[Path], bool]
    read: Callable[[Source], Dataset]
    options: tuple[str, ...]


PUBLIC_SETS = {
    "UCI HAR": PublicSet(is_uci_har, read_uci_har, ("channels", "ignore")),
    "HAPT": PublicSet(is_hapt, read_hapt, ("rate_hz", "channels", "ignore")),
    "Kinect gait": PublicSet(is_kinect_gait, read_kinect_gait, ("rate_hz",)),
    "UTD-MHAD": PublicSet(is_utd_mhad, read_utd_mhad, ("rate_hz",)),
    "NTU RGB+D": PublicSet(is_ntu, read_ntu, ("rate_hz", "split", "bodies")),
    "FedTM": PublicSet(is_turn_table, read_turn_table, ("channels", "ignore")),
}
_UCI = "https://archive.ics.uci.edu/static/public"
# The address and the SHA-256 of the sets that can be downloaded by name.
DOWNLOADS = {
    "uci-har": (
        f"{_UCI}/240/human+activity+recognition+using+smartphones.zip",
        "c00b803081a5c797cd5e4b83700a9810b38d53d9d84e01917e090e1fdbc81031",
    ),
    "hapt": (
        f"{_UCI}/341/smartphone+based+recognition+of+human+activities+and+postural+transitions.zip",
        "4ac4ae064227c07045a99551876b54d204837e995e298b6488559e209b3deb09",
    ),
}


def read_public_folder(study: Source) -> Dataset | None:
    """Read a public set that lies in the folder or alone just below it, if there is one."""
    folder, options = study.path, study.options
    inside = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    if len(folders := [path for path in inside if path.is_dir()]) > 1:
        folders = []
    for place in [folder, *folders]:
        for name, public in PUBLIC_SETS.items():
            if public.recognises(place):
                refuse_options(name, options, allowed=public.options)
                return _chosen_channels(public.read(replace(study, path=place)), options)
    if (inner := folder / "UCI HAR Dataset.zip").is_file():
        with as_folder(inner, inner.name) as unpacked:
            return read_public_folder(replace(study, path=unpacked))
    return None


def _chosen_channels(data: Dataset, options: Reading) -> Dataset:
    # A table of features has chosen its own columns.
    if not data.recordings or not (options.channels or options.ignore):
        return data
    names = [channel.name for channel in data[0].channels]
    check_options_used(options, names, data.origin.title)
    if not (rows := wanted_rows(names, options)):
        raise InputError(f"--channels and --ignore leave none of {listing(names, most=9)}.")
    return data.only_channels(rows)


def refuse_options(name: str, options: Reading, allowed: tuple[str, ...] = ()) -> None:
    given = [
        key
        for key, value in vars(options).items()
        if value is not None and key not in (*allowed, "participants", "relabel", "background")
    ]
    if given:
        flags = listing(f"--{flag_name(key)}" for key in given)
        raise InputError(
            f"{name} has a fixed layout, to which {flags} does not apply. Leave it out."
        )
