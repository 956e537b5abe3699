"""Chooses the files that are read piece by piece."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.devices.actigraph import is_actigraph, read_actigraph
from kinetrust.readers.files import check_file
from kinetrust.readers.formats import Entry, has_own_reader, is_text_table
from kinetrust.readers.mocap.pose_table import holds_skeleton
from kinetrust.readers.tables import chunked as pieces
from kinetrust.readers.tables.loading import parquet_pieces
from kinetrust.readers.tables.table import EmptyTableError, Table

_FEWEST_PIECES = 3


def read_long_file(
    entry: Entry,
    options: Reading,
    tally: Tally,
    known: Mapping[str, str],
    holds_samples: Callable[[Table], bool] = bool,
) -> list[RawRecording] | None:
    """Give nothing unless it is a large table of sensor samples that reads the same in pieces."""
    path, name, own = entry.path, entry.name, Tally()
    if not path.is_file() or path.stat().st_size < _FEWEST_PIECES * pieces.PIECE_BYTES:
        return None
    check_file(path, name)

    def read(tables: Iterator[Table]) -> list[RawRecording] | None:
        if holds_skeleton((first := next(tables)).frame.columns, options) or not holds_samples(
            first
        ):
            return None
        return pieces.read_pieces(chain([first], tables), options, own, known)

    def read_text(texts: Iterator[bytes]) -> list[RawRecording] | None:
        if is_actigraph(first := next(texts)):
            return read_actigraph(first, name, options, own, entry.known, texts)
        return (
            None if has_own_reader(first) else read(pieces.text_tables(chain([first], texts), name))
        )

    try:
        if path.suffix.casefold() == ".parquet":
            raws = read(parquet_pieces(path, name, pieces.PIECE_BYTES // 4))
        else:
            raws = read_text(pieces.text_pieces(path, name)) if is_text_table(path) else None
    except (pieces.UnevenError, EmptyTableError):
        return None
    if raws:
        tally.absorb(own)
    return raws
