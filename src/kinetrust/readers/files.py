"""Files, folders and zips, within stated limits."""

import errno
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from kinetrust.readers.result_files import without_run_files
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.scratch import scratch_folder
from kinetrust.runtime.text import natural_key, readable_name

MAX_FILE_BYTES = 8 * 2**30
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_FILES = 500_000
# Sensor data packs to a third or a tenth of its size, and a dead sensor's to a hundredth.
MAX_PACKING_RATIO = 500
_ALWAYS_UNPACKED_BYTES = 2**26
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".arff", ".parquet", ".xlsx")


def check_file(path: Path, name: str) -> None:
    if not path.is_file():
        raise InputError(f"{name} does not exist, or is not a file. Check the path.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is {size / 2**30:.1f} GB, and the limit for one file is "
            f"{MAX_FILE_BYTES // 2**30} GB. Split it, for instance by subject."
        )


def read_utf8(path: Path, name: str) -> bytes:
    """Give a text file in UTF-8, from the encodings in which editors and spreadsheets save."""
    check_file(path, name)
    return as_utf8(path.read_bytes(), name)


def as_utf8(data: bytes, name: str) -> bytes:
    if (text := decoded(data)) is None:
        raise InputError(
            f"{name} is not readable as text. Unpack it if it is compressed, or save it as CSV in "
            "UTF-8."
        )
    return text


def decoded(data: bytes) -> bytes | None:
    if data.isascii() and b"\0" not in data[:4096]:
        return data
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, 1, 32, 10, encodings, preemptive_behaviour=False).best()
    return None if match is None else str(match).encode()


def list_files(folder: Path) -> list[str]:
    """Give the paths inside a folder, in natural order, without hidden files or runs' files."""
    found: list[str] = []
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        inside = Path(parent).relative_to(folder).as_posix()
        prefix = "" if inside == "." else f"{inside}/"
        files = without_run_files(Path(parent), files)
        found += [prefix + name for name in files if not name.startswith((".", "~$"))]
        if len(found) > MAX_FILES:
            raise InputError(
                f"{folder} holds over {MAX_FILES:,} files. Give the data's own folder."
            )
    return sorted(found, key=natural_key)


def locate(path: Path) -> Path:
    """Find a path that a manifest or a study file spells in UTF-8, and the disk in Latin-1."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    parent = locate(path.parent)
    alike = (found for found in parent.glob("*") if readable_name(found.name) == path.name)
    return next(alike, parent / path.name)


def most_unpacked_bytes(path: Path) -> int:
    believable = max(_ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * path.stat().st_size)
    return min(MAX_UNPACKED_BYTES, believable)


@contextmanager
def gunzipped(path: Path, name: str) -> Iterator[Path]:
    """Give a gzipped file's content in a temporary one."""
    with scratch_folder() as scratch:
        room, plain = most_unpacked_bytes(path), scratch / without_gzip(path.name)
        try:
            with gzip.open(path) as packed, plain.open("wb") as file:
                while room >= 0 and (chunk := packed.read(2**22)):
                    room -= file.write(chunk)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} cannot be unpacked: {error}.") from None
        if room < 0:
            raise InputError(
                f"{name} unpacks to over {MAX_PACKING_RATIO} times its size, or over "
                f"{MAX_UNPACKED_BYTES // 2**30} GB. If you trust it, unpack it yourself."
            )
        yield plain


def without_gzip(name: str) -> str:
    return name[:-3] if name.casefold().endswith(".gz") else name


@contextmanager
def open_zip(path: Path, name: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip, refusing one that would unpack to an unreasonable size."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is damaged, or is not what its name says: {error}.") from None
    with archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > most_unpacked_bytes(path) or len(archive.infolist()) > MAX_FILES:
            raise InputError(
                f"{name} unpacks to {size / 2**30:.2g} GB in {len(archive.infolist()):,} files. "
                f"The limits are {MAX_UNPACKED_BYTES // 2**30} GB, {MAX_PACKING_RATIO} times the "
                f"zip's size and {MAX_FILES:,} files. If you trust it, unpack it yourself."
            )
        yield archive


def unzip(path: Path, name: str, folder: Path) -> None:
    with open_zip(path, name) as archive:
        try:
            archive.extractall(folder)
        # Each compression method, and a password, raises its own kind of error.
        except Exception as error:
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            place = f" in {folder}" if is_full else ""
            raise InputError(f"{name} cannot be unpacked{place}: {error}.") from None


@contextmanager
def as_folder(path: Path, name: str) -> Iterator[Path]:
    """Give a folder as it is, or a zip's content in a temporary one."""
    if path.is_dir():
        yield path
        return
    with scratch_folder() as scratch:
        (folder := scratch / "unpacked").mkdir()
        unzip(path, name, folder)
        yield folder


def is_zip(path: Path | str) -> bool:
    return str(path).casefold().endswith(".zip")


def is_table(name: str) -> bool:
    return name.casefold().endswith(TABLE_SUFFIXES)
