"""The formats that Kinetrust knows, and the choice of one for a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.arrays.containers import is_hdf5, read_hdf5, read_mat
from kinetrust.readers.devices import documented_columns as documented
from kinetrust.readers.devices import empatica, phyphox, sensor_logger, wisdm
from kinetrust.readers.devices.actigraph import is_actigraph, read_actigraph
from kinetrust.readers.devices.cwa import read_cwa
from kinetrust.readers.devices.edf import is_edf, read_edf
from kinetrust.readers.devices.edge_impulse import is_edge_impulse, read_edge_impulse
from kinetrust.readers.devices.geneactiv import is_geneactiv, read_geneactiv
from kinetrust.readers.devices.gt3x import read_gt3x
from kinetrust.readers.devices.shoaib import is_shoaib, read_shoaib
from kinetrust.readers.files import (
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    as_folder,
    check_file,
    gunzipped,
    is_zip,
    without_gzip,
)
from kinetrust.readers.mocap import kinect, opensim
from kinetrust.readers.mocap.bvh import read_bvh
from kinetrust.readers.mocap.c3d import read_c3d
from kinetrust.readers.mocap.lab_exports import is_qualisys, is_vicon, read_qualisys, read_vicon
from kinetrust.readers.mocap.openpose import is_openpose, read_openpose
from kinetrust.readers.mocap.pose_table import is_deeplabcut, read_deeplabcut
from kinetrust.readers.source import Source
from kinetrust.readers.tables.batched_csv import read_small_files
from kinetrust.readers.tables.contents import read_table_file
from kinetrust.readers.tables.json_records import is_records, read_records
from kinetrust.readers.tables.table import Table
from kinetrust.readers.unsupported import UNSUPPORTED
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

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
    >>> def is_logger(source):
    ...     return source.head.startswith(b"LGR1")
    >>> kt.register_reader(kt.Reader("a logger's file", [".lgr"], read_logger, sniff=is_logger))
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


def _read_gzip(source: Source) -> Iterator[RawRecording | Table]:
    with gunzipped(source.path, source.name) as path:
        plain = replace(source, path=path)
        yield from read_source(plain, find_reader(plain))


# The first that fits a file reads it, so one that sniffs comes before one that takes the rest.
_READERS = [
    Reader(
        "a Sensor Logger export", [FOLDER], sensor_logger.read_folder, sniff=sensor_logger.is_folder
    ),
    Reader("a phyphox export", [FOLDER], phyphox.read_folder, sniff=phyphox.is_folder),
    Reader("an Empatica E4 export", [FOLDER], empatica.read_folder, sniff=empatica.is_folder),
    Reader("a folder of OpenPose frames", [FOLDER], read_openpose, sniff=is_openpose),
    Reader("WISDM's folder", [FOLDER], wisdm.read_folder, sniff=wisdm.is_folder),
    Reader("an NTU RGB+D skeleton", [".skeleton"], kinect.read_ntu),
    Reader("an Axivity CWA file", [".cwa"], read_cwa),
    Reader("a GENEActiv file", [".bin"], read_geneactiv, sniff=is_geneactiv),
    Reader("an ActiGraph GT3X file", [".gt3x"], read_gt3x),
    Reader("an EDF or BDF file", [".edf", ".bdf"], read_edf, sniff=is_edf),
    Reader("a C3D file", [".c3d"], read_c3d),
    Reader("a TRC file", [".trc", *TEXT_SUFFIXES], opensim.read_trc, sniff=opensim.is_trc),
    Reader("an OpenSim motion", [".mot", ".sto"], opensim.read_storage),
    Reader("a BVH file", [".bvh"], read_bvh),
    Reader("an HDF5 file", [".h5", ".hdf5", ".hdf", ".mat"], read_hdf5, sniff=is_hdf5),
    Reader("a MATLAB file", [".mat"], read_mat),
    Reader("an Edge Impulse sample", [".json"], read_edge_impulse, sniff=is_edge_impulse),
    Reader("JSON records", [".json", ".jsonl", ".ndjson"], read_records, sniff=is_records),
    *(Reader(name, suffixes.split(), advice=advice) for name, suffixes, advice in UNSUPPORTED),
    Reader("a gzipped file", [".gz"], _read_gzip),
    Reader(
        "JSON",
        [".json", ".jsonl", ".ndjson"],
        advice="For OpenPose, name the folder that holds a clip's frames. Save other data as CSV.",
    ),
    Reader(
        "Sensor Logger's watch file",
        [".csv"],
        sensor_logger.read_watch_file,
        sniff=sensor_logger.is_watch_file,
    ),
    Reader(
        "one file of a Sensor Logger export, which needs its others to be read rightly",
        [".csv"],
        sniff=sensor_logger.is_part,
        advice="Let the pattern or manifest name the folder instead.",
    ),
    Reader("an ActiGraph export", TEXT_SUFFIXES, read_actigraph, sniff=is_actigraph),
    Reader("a phyphox table", TEXT_SUFFIXES, phyphox.read_file, sniff=phyphox.is_file),
    Reader("an Empatica E4 signal", TEXT_SUFFIXES, empatica.read_file, sniff=empatica.is_file),
    Reader("an Xsens export", TEXT_SUFFIXES, documented.read_xsens, sniff=documented.is_xsens),
    Reader("a Shimmer export", TEXT_SUFFIXES, documented.read_shimmer, sniff=documented.is_shimmer),
    Reader(
        "a Physics Toolbox export",
        TEXT_SUFFIXES,
        documented.read_toolbox,
        sniff=documented.is_toolbox,
    ),
    Reader("WISDM's raw file", TEXT_SUFFIXES, wisdm.read_wisdm, sniff=wisdm.is_wisdm),
    Reader("a SHOAIB table", TEXT_SUFFIXES, read_shoaib, sniff=is_shoaib),
    Reader(
        "a Kinect gait walk",
        TEXT_SUFFIXES,
        kinect.read_walk,
        sniff=kinect.is_walk,
        read_many=kinect.read_walks,
    ),
    Reader("a Qualisys export", TEXT_SUFFIXES, read_qualisys, sniff=is_qualisys),
    Reader("a Vicon export", TEXT_SUFFIXES, read_vicon, sniff=is_vicon),
    Reader("a DeepLabCut table", TEXT_SUFFIXES, read_deeplabcut, sniff=is_deeplabcut),
    Reader("a text table", TEXT_SUFFIXES, read_table_file, read_many=read_small_files),
    Reader("a table", TABLE_SUFFIXES, read_table_file),
]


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
    name = name.casefold()
    return [reader for reader in _READERS if name.endswith(tuple(reader.suffixes))]


def is_readable(name: str) -> bool:
    return is_zip(name) or any(reader.read for reader in readers_for(without_gzip(name)))


def find_reader(source: Source) -> Reader | None:
    """Give the first reader that fits. A file with an unknown suffix is taken for text."""
    return next((r for r in _candidates(source) if not r.sniff or r.sniff(source)), None)


def _candidates(source: Source) -> list[Reader]:
    if source.path.is_dir():
        return readers_for(FOLDER)
    check_file(source.path, source.name)
    return readers_for(source.path.name) or ([] if is_zip(source.path) else readers_for(".txt"))


def read_source(source: Source, reader: Reader | None) -> Iterator[RawRecording | Table]:
    """Yield a source's recordings, or its table if that is a manifest or holds features."""
    if reader:
        if not reader.read:
            raise InputError(f"{source.name} is {reader.name}. {reader.advice}")
        yield from reader.read(source)
        return
    if source.path.is_dir() or is_zip(source.path):
        with as_folder(source.path, source.name) as folder:
            # A zip often wraps its content in one more folder.
            for path in [folder, *sorted(folder.iterdir())]:
                if path.is_dir() and (found := find_reader(source := replace(source, path=path))):
                    yield from read_source(source, found)
                    return
        expected = readers_for(FOLDER)
    else:
        expected = _candidates(source)
    formats = listing((reader.name for reader in expected), most=9, last="or")
    raise InputError(f"{source.name} is not {formats}. Check the path, and that it is whole.")
