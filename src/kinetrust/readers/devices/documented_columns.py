"""Tables whose header leaves out what the maker's manual says: Xsens, Shimmer, Physics Toolbox.

Each is given the names and units that the manual states, and is then read as any other table.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from kinetrust.data.channels import describe_channel, split_unit
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.source import Source
from kinetrust.readers.tables.chunked import is_long, read_pieces, table_pieces
from kinetrust.readers.tables.columns import matches
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import Table

_XSENS_MT = re.compile(rb"\A//.*?^(?:Packet)?Counter[\t,;]", re.S | re.M)
_XSENS_DOT = re.compile(rb"^PacketCounter,\s?SampleTimeFine,", re.M)
_XSENS_RATE = re.compile(rb"^// *(?:Update|Sample) rate: *([1-9]\d*(?:\.\d+)?) *Hz", re.M | re.I)
_XSENS_STATE = r"status(?:word)?|rssi|sampletimecoarse|(?:utc_\w+)|year|month|day|second"
_SHIMMER = re.compile(rb"_Timestamp\w*_CAL\b")
_SHIMMER_SERIAL = re.compile(r"(?:Shimmer\d?|S|id)_?[0-9A-F]{4}_")
_TOOLBOX = re.compile(rb"\ntime[,;\t] ?(?:gFx[,;\t]|ax\b.*[,;\t] ?(?:aT|atotal)\b)", re.I)
_TOOLBOX_SENSORS = {
    "gf": "acc_{} (g)",
    "a": "body_acc_{} (m/s²)",
    "w": "gyro_{} (rad/s)",
    "b": "mag_{} (µT)",
}


def is_xsens(source: Source) -> bool:
    head = source.text_head
    return b"Counter" in head and bool(_XSENS_MT.search(head) or _XSENS_DOT.search(head))


def is_shimmer(source: Source) -> bool:
    return bool(_SHIMMER.search(source.text_head))


def is_toolbox(source: Source) -> bool:
    return bool(_TOOLBOX.search(b"\n" + source.text_head))


def read_xsens(source: Source) -> list[RawRecording]:
    """MT Manager counts time at 10 kHz and rotation in rad/s; a DOT in microseconds and deg/s."""
    is_mt = bool(_XSENS_MT.search(source.text_head))
    units = {
        "acc": "m/s²",
        "body_acc": "m/s²",
        "gyro": "rad/s" if is_mt else "deg/s",
        "mag": "a.u.",
    }

    if is_mt and (rate := _XSENS_RATE.search(source.text_head)):
        # Without times, the packet counter runs at this rate.
        source = source.with_options(rate_hz=float(rate[1]))

    def convert(table: Table) -> Table:
        names = {}
        for name in table.frame.columns:
            channel = describe_channel(name)
            if channel.quantity and not channel.unit:
                names[name] = f"{name} ({units.get(channel.quantity, 'm/s²')})"
        if "SampleTimeFine" in table.frame and table.is_numeric("SampleTimeFine"):
            names["SampleTimeFine"] = "Sample time (ms)" if is_mt else "Sample time (us)"
            if is_mt:
                in_ms = table.numbers("SampleTimeFine") / 10
                table = replace(table, frame=table.frame.with_columns(in_ms))
        return _without(_renamed(table, names), _XSENS_STATE, "it is the device's state", source)

    return _read_converted(source, convert)


def read_shimmer(source: Source) -> list[RawRecording]:
    """Consensys names a column `Shimmer_40AC_Accel_LN_X_CAL`, which no other unit would share."""

    def convert(table: Table) -> Table:
        table = _without(table, r".*_UNCAL\b.*", "it is not calibrated", source)
        table = _without(
            table, r".*_(?:Battery|GSR_Range)_CAL\b.*", "it is the device's state", source
        )
        columns = table.frame.columns
        serials = {match[0] for name in columns if (match := _SHIMMER_SERIAL.match(name))}
        serial = serials.pop() if len(serials) == 1 else ""
        # The low-noise accelerometer is the main one, or else the one with a wide range.
        main = "_LN_" if any("_Accel_LN_" in name for name in columns) else "_WR_"
        names = {
            name: re.sub(r"_CAL\b", "", name.removeprefix(serial)).replace(main, "_")
            for name in columns
        }
        clock = next((name for name in columns if "_Timestamp" in name), None)
        return _renamed(table, names | ({clock: "time (ms)"} if clock else {}))

    return _read_converted(source, convert)


def read_toolbox(source: Source) -> list[RawRecording]:
    """Physics Toolbox's `gFx` is acceleration, and its `ax` the same without gravity."""

    def convert(table: Table) -> Table:
        table = _without(
            table, r"(?:TgF|gFTotal|[aB]T(?:otal)?)\b.*", "it is a length of x, y and z", source
        )
        names = {}
        for name in table.frame.columns:
            stem = split_unit(name)[0].casefold()
            if stem[:-1] in _TOOLBOX_SENSORS and stem[-1] in "xyz":
                names[name] = _TOOLBOX_SENSORS[stem[:-1]].format(stem[-1])
        return _renamed(table, names)

    return _read_converted(source, convert)


def _read_converted(source: Source, convert: Callable[[Table], Table]) -> list[RawRecording]:
    if is_long(source) and (raws := read_pieces(map(convert, table_pieces(source)), source)):
        return raws
    table = read_table(source.path, source.name, source.options.columns or ())
    return read_long_table(convert(table), source)


def _renamed(table: Table, names: dict[str, str]) -> Table:
    """A column keeps its name if another has the new one."""
    taken, free = set(table.frame.columns), {}
    for old, new in names.items():
        if new not in taken:
            free[old] = new
            taken.add(new)
    return replace(table, frame=table.frame.rename(free))


def _without(table: Table, pattern: str, reason: str, source: Source) -> Table:
    """Drop the columns that fit, unless --channels or --ignore names them."""
    named = [*(source.options.channels or ()), *(source.options.ignore or ())]
    unwanted = [
        name
        for name in table.frame.columns
        if re.fullmatch(pattern, name, re.I) and not any(matches(name, glob) for glob in named)
    ]
    for name in unwanted:
        source.tally.ignore_column(name, reason)
    return replace(table, frame=table.frame.drop(unwanted))
