"""The formats that Kinetrust knows, and the choice of one for a file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError

FOLDER = "/"


@dataclass(frozen=True)
class Reader:
    """A file format: how to recognise it, and how to read it.

    Parameters
    ----------
    name
        What a file of the format is, such as ``"an Axivity CWA file"``.
    suffixes
        How its files' names end, in any letter case. ``"/"`` stands for a folder of several files,
        which may be zipped.
    read
        Yields the recordings of a source. That has the `path`, a `name` for messages, and the
        user's `options`. ``source.block(channels, values, times_ns)`` wraps samples shaped
        (channels, rows), and ``source.recording(blocks)`` joins any number of blocks, without
        holding a long file in memory. Cleaning follows, so give the samples as they were logged,
        and units in the channels' names. Import a heavy library inside this function.
    sniff
        Whether a source is of this format, where others share the suffix. ``source.head`` is the
        first 4,096 bytes.
    advice
        For a format that is recognised and has no `read`: how to export it.
    read_many
        Reads several small files at once, where that is faster. It gives each one's recordings,
        or None for one that `read` should take.

    Examples
    --------
    >>> def read_logger(source):
    ...     counts = np.fromfile(source.path, "<i2", offset=4).reshape(-1, 3).T
    ...     names = ["acc_x (g)", "acc_y (g)", "acc_z (g)"]
    ...     times_ns = np.arange(counts.shape[1]) * 20_000_000
    ...     yield source.recording([source.block(names, counts / 256, times_ns)])
    >>> logger = kt.Reader(
    ...     "a logger's file", [".lgr"], read_logger, sniff=lambda source: source.head[:4] == b"LGR1"
    ... )
    >>> kt.register_reader(logger)
    >>> with open("walk.lgr", "wb") as file:
    ...     _ = file.write(b"LGR1" + np.tile([0, 0, 256], 500).astype("<i2").tobytes())
    >>> recording = kt.load("walk.lgr")[0]
    >>> recording.samples.shape, recording.rate_hz
    ((3, 500), 50.0)
    """

    name: str
    suffixes: Sequence[str]
    read: Callable[[Source], Iterable[RawRecording | Table]] | None = None
    _: KW_ONLY
    sniff: Callable[[Source], bool] | None = None
    advice: str = ""
    read_many: Callable[[Sequence[Source]], Iterable[list[RawRecording] | None]] | None = None

    def __post_init__(self) -> None:
        suffixes = [self.suffixes] if isinstance(self.suffixes, str) else self.suffixes
        if not suffixes or not all(end == FOLDER or end.startswith(".") for end in suffixes):
            raise InputError(f'A reader needs suffixes such as ".bin" or "/"; got {suffixes!r}.')
        if not self.read and not self.advice:
            raise InputError("A reader needs `read`, or else `advice` on how to export its files.")
        if FOLDER in suffixes and not self.sniff:
            raise InputError("A reader of folders needs `sniff`, or it would take every folder.")
        object.__setattr__(self, "suffixes", tuple(end.casefold() for end in suffixes))


# The first that fits a file reads it, so one that sniffs comes before one that takes the rest.
_READERS: list[Reader] = []


def register_reader(reader: Reader) -> None:
    """Teach `load` and `predict` a format, for as long as this process runs.

    Parameters
    ----------
    reader
        It is tried before all earlier ones, and replaces one of the same name.

    Examples
    --------
    >>> kt.register_reader(kt.Reader("a suit's take", [".take"], advice="Export it as CSV."))
    >>> open("jump.take", "wb").close()
    >>> kt.load("jump.take")
    Traceback (most recent call last):
    kinetrust.runtime.errors.InputError: jump.take is a suit's take. Export it as CSV.
    """
    _READERS[:] = [reader, *(earlier for earlier in _READERS if earlier.name != reader.name)]


def readers_for(name: str) -> list[Reader]:
    """Give the readers that a file's name allows."""
    return [reader for reader in _READERS if name.casefold().endswith(tuple(reader.suffixes))]


def find_reader(source: Source) -> Reader | None:
    fitting = readers_for(FOLDER if source.path.is_dir() else source.path.name)
    return next((reader for reader in fitting if not reader.sniff or reader.sniff(source)), None)
