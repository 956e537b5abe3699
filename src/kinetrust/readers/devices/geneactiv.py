"""GENEActiv's BIN files: a header in text, then pages of 300 samples in hexadecimal."""

import binascii
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from kinetrust.data.channels import AXES, sensor_channels
from kinetrust.preprocessing.even_times import NS_PER_S, EvenTimes
from kinetrust.preprocessing.local_time import written_offset_s
from kinetrust.preprocessing.raw import RawRecording, Stream, Temperature
from kinetrust.readers.devices.twelve_bit import twelve_bit_values
from kinetrust.readers.named_channels import as_chosen
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Bools, Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate, columns_of

_PAGE_START = b"Recorded Data"
_PAGE_ROWS = 300
# A sample is x, y and z in 12 bits each, and 12 more for the light and the button.
_PAGE_DIGITS = 12 * _PAGE_ROWS
_PAGE = re.compile(
    rb"Page Time:(20\d\d-\d\d-\d\d \d\d:\d\d:\d\d):(\d{3})\s.{0,99}?Temperature:(-?\d{1,3}[.,]?\d*)"
    rb".{0,199}?Measurement Frequency:\S*\s+",
    re.DOTALL,
)
_CHUNK_BYTES = 2**21
# Page times are written to the half second.
_STAMP_NS = NS_PER_S // 2
_EPOCH = datetime(1970, 1, 1)


class _Page(NamedTuple):
    start_ns: int
    celsius: float
    data: bytes


def is_geneactiv(source: Source) -> bool:
    return b"Device Identity" in source.head[:32] or b"Device Type:GENEActiv" in source.head


def read_geneactiv(source: Source) -> Iterator[RawRecording]:
    """Apply the factory's calibration, which the header holds."""
    gains, offsets = (
        np.array([[_number(source, f"{axis} {what}")] for axis in AXES], np.float32)
        for what in ("gain", "offset")
    )
    nominal_hz = _number(source, "Measurement Frequency")
    if not (1 <= nominal_hz <= 3000 and gains.min() >= 1):
        raise InputError(f"{source.name}: the rate or a gain in its GENEActiv header is damaged.")
    # A page lasts whole tenths of a second, so 85.7 Hz stands for 300 samples in 3.5 s.
    page_ns = round(10 * _PAGE_ROWS / nominal_hz) * NS_PER_S // 10
    most_pages = source.path.stat().st_size // _PAGE_DIGITS
    values = allocate((len(AXES), most_pages * _PAGE_ROWS), np.float32)
    stamps: list[int] = []
    celsius: list[float] = []
    for pages in _pages(source):
        counts = twelve_bit_values(np.frombuffer(b"".join(p.data for p in pages), np.uint8))
        out = values[:, len(stamps) * _PAGE_ROWS :][:, : len(pages) * _PAGE_ROWS]
        out[:] = counts.reshape(-1, 4).T[:3]
        out[:] = (out * 100 - offsets) / gains
        stamps += [page.start_ns for page in pages]
        celsius += [page.celsius for page in pages]
    if not stamps:
        raise InputError(
            f"{source.name} has no undamaged page of GENEActiv data. Check that the device "
            "recorded, and extract the file from it again."
        )
    starts, sound = _page_starts(np.array(stamps), page_ns)
    source.tally.add("damaged-blocks", source.name, int(np.sum(~sound)))
    ahead_s = _utc_offset(source.head)
    starts = starts[sound] - (ahead_s or 0) * NS_PER_S
    stream = Stream(
        sensor_channels(["acc"]),
        _only_pages(values[:, : len(stamps) * _PAGE_ROWS], sound),
        EvenTimes.of_blocks(starts, _PAGE_ROWS, _PAGE_ROWS * NS_PER_S / page_ns),
        utc_offset_s=ahead_s,
        temperature=Temperature(starts, np.array(celsius, np.float32)[sound]),
    )
    yield source.of_streams([as_chosen(source, stream)])


def _number(source: Source, field: str) -> float:
    pattern = rf"(?m)^{field}:\s*(-?\d{{1,9}}(?:[.,]\d+)?)(?: Hz)?\s*$".encode()
    if not (found := re.search(pattern, source.head.partition(_PAGE_START)[0])):
        raise InputError(
            f"{source.name}: its GENEActiv header lacks a number for `{field}`. Extract the file "
            "from the device again."
        )
    # The PC software writes its locale's decimal mark.
    return float(found[1].replace(b",", b"."))


def _utc_offset(head: bytes) -> int | None:
    zone = re.search(r"Time Zone:GMT ?([-+])([01]?\d)(?::(\d\d))?\s", head.decode("latin-1"))
    return written_offset_s(*zone.groups("")) if zone else None


def _pages(source: Source) -> Iterator[list[_Page]]:
    """Give the undamaged pages, some hundreds at a time."""
    with source.path.open("rb") as file:
        file.seek(max(0, source.head.find(_PAGE_START)))
        rest = b""
        while (chunk := file.read(_CHUNK_BYTES)) or rest:
            texts = (rest + chunk).split(_PAGE_START)
            rest = texts.pop()[-2 * _PAGE_DIGITS :] if chunk else b""
            pages = [page for text in texts if (page := _parse_page(text))]
            # Where a page's first line is damaged, two pages share one text.
            n_pages = sum(max(1, len(text) // _PAGE_DIGITS) for text in texts if text)
            source.tally.add("damaged-blocks", source.name, n_pages - len(pages))
            if pages:
                yield pages


def _parse_page(text: bytes) -> _Page | None:
    if not (found := _PAGE.search(text, 0, 512)):
        return None
    stop = found.end() + _PAGE_DIGITS
    if len(text) < stop or text[stop : stop + 1].strip():
        return None
    try:
        second = (datetime.fromisoformat(found[1].decode()) - _EPOCH) // timedelta(seconds=1)
        data = binascii.unhexlify(text[found.end() : stop])
    except ValueError:
        return None
    start_ns = second * NS_PER_S + int(found[2]) * 10**6
    return _Page(start_ns, float(found[3].replace(b",", b".")), data)


def _page_starts(stamps: Ints, page_ns: int) -> tuple[Ints, Bools]:
    """A stamp that both of its neighbours contradict is rounded if it is close, else damaged."""
    even = np.arange(len(stamps)) * page_ns
    lags = stamps - even
    agreed = lags.copy()
    agreed[1:-1] = np.where(lags[:-2] == lags[2:], lags[2:], lags[1:-1])
    return even + agreed, np.abs(lags - agreed) <= _STAMP_NS


def _only_pages(values: Floats, kept: Bools) -> Floats:
    return values if kept.all() else columns_of(values, kept.repeat(_PAGE_ROWS))
