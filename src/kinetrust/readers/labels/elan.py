"""ELAN's annotations: its own `.eaf` files, and its tab-delimited exports."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from xml.etree import ElementTree

import numpy as np

from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import is_table
from kinetrust.readers.labels.span_table import Annotation, file_at
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError

# The words before the dash are in the language of ELAN's menus.
_TIME_HEADER = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec|SMPTE|PAL|NTSC).*")
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d\.\d{1,3})")
_SECONDS = re.compile(r"\d+\.\d{1,3}")
_FRAMES = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")
# The tier, the participant, and three times in each of four formats.
_MOST_LEADING_COLUMNS = 14
_Rows = Sequence[tuple[int, list[str]]]


def read_eaf(data: bytes, name: str, tally: Tally) -> list[Annotation]:
    try:
        # Expat fetches no entity, and bounds their expansion.
        return [*_annotations(ElementTree.fromstring(data), name, tally)]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is damaged, or is not an ELAN file: {error}.") from None


def _annotations(document: ElementTree.Element, name: str, tally: Tally) -> Iterator[Annotation]:
    linked = [
        (file_at(link.get("LINK_URL", "")).name, int(link.get("TIME_ORIGIN", 0)))
        for link in document.iter("LINKED_FILE_DESCRIPTOR")
        if is_table(link.get("LINK_URL", ""))
    ]
    # Synchronising a linked table sets the point in it at which the annotations' time begins.
    origins_ms = {origin for _, origin in linked} or {0}
    if len(origins_ms) > 1:
        raise ValueError("its tables have different offsets; export it as tab-delimited text")
    media = [file_at(m.get("MEDIA_URL", "")).stem for m in document.iter("MEDIA_DESCRIPTOR")]
    names = (*(file for file, _ in linked), *media)
    slots = {
        slot.get("TIME_SLOT_ID"): str((int(slot.attrib["TIME_VALUE"]) + min(origins_ms)) / 1000)
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    timed = _timed_ancestors(document)
    number = 0
    for tier in document.iter("TIER"):
        tier_name, subject = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "")
        for element in tier.iterfind("ANNOTATION/*"):
            number += 1
            aligned = timed.get(element.get("ANNOTATION_ID"), element)
            start, end = (slots.get(aligned.get(f"TIME_SLOT_REF{n}", "")) for n in (1, 2))
            if start and end:
                label = element.findtext("ANNOTATION_VALUE", "")
                yield Annotation(number, start, end, label, tier_name, subject, names)
            else:
                tally.add("spans-untimed", f"{name} ({tier_name})")


def _timed_ancestors(document: ElementTree.Element) -> dict[str | None, ElementTree.Element]:
    """An annotation that refers to another has its times, unless it is one of several parts."""
    children: dict[tuple[str | None, ElementTree.Element], list[str | None]] = {}
    for tier in document.iter("TIER"):
        for element in tier.iter("REF_ANNOTATION"):
            siblings = children.setdefault((element.get("ANNOTATION_REF"), tier), [])
            siblings.append(element.get("ANNOTATION_ID"))
    only_children: dict[str | None, list[str | None]] = {}
    for (parent, _), (first, *others) in children.items():
        only_children.setdefault(parent, []).extend([] if others else [first])
    timed = {e.get("ANNOTATION_ID"): e for e in document.iter("ALIGNABLE_ANNOTATION")}
    waiting = [*timed]
    while waiting:
        parent = waiting.pop()
        for child in only_children.pop(parent, []):
            timed[child] = timed[parent]
            waiting.append(child)
    return timed


def read_elan_text(text: str) -> list[Annotation]:
    """Give the annotations of a tab-delimited export, or none if the text is something else."""
    lines = enumerate(text.splitlines(), 1)
    rows = [(n, _cells(line)) for n, line in lines if line.strip() and line.lstrip('"')[:1] != "#"]
    if not rows:
        return []
    if sum(bool(_TIME_HEADER.fullmatch(cell)) for cell in rows[0][1]) > 1:
        # People add a header to the plain export.
        if rows[0][1][0].casefold() == "tier" and rows[1:]:
            return [*_row_an_annotation(rows[1:])]
        return [*_column_a_tier(rows[0][1], rows[1:])]
    return [*_row_an_annotation(rows)]


def _cells(line: str) -> list[str]:
    is_quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter="\t")) if is_quoted else line.split("\t")
    return [cell.strip() for cell in cells]


def _column(rows: _Rows, place: int) -> list[str]:
    return [cells[place] if place < len(cells) else "" for _, cells in rows]


def _seconds(cells: list[str]) -> Floats | None:
    """Read a column in one of ELAN's formats, in which whole numbers are milliseconds."""
    if all(cell.isdecimal() and len(cell) < 16 for cell in cells):
        return np.array([*map(int, cells)]) / 1000
    if all(map(_SECONDS.fullmatch, cells)):
        return np.array([*map(float, cells)])
    clocks = [clock.groups() for clock in map(_CLOCK.fullmatch, cells) if clock]
    return (np.array(clocks, float) @ [3600, 60, 1]).round(3) if len(clocks) == len(cells) else None


def _same(first: Floats, second: Floats) -> bool:
    return bool(np.abs(first - second).max() < 0.0015)


def _column_a_tier(header: list[str], rows: _Rows) -> Iterator[Annotation]:
    places = {
        cell.rpartition(" - ")[0]: place
        for place, cell in reversed([*enumerate(header)])
        if cell.endswith((" - hh:mm:ss.ms", " - ss.msec", " - msec"))
    }
    times = [(place, _seconds(_column(rows, place))) for place in sorted(places.values())[:2]]
    if len(times) < 2 or times[0][1] is None or times[1][1] is None:
        return
    starts, ends = times[0][1], times[1][1]
    if header[times[1][0]].startswith("Dur"):
        ends = starts + ends
    files = _column(rows, header.index("File") if "File" in header else len(header))
    for place, tier in enumerate(header):
        if tier and not _TIME_HEADER.fullmatch(tier) and tier not in ("File", "File Path"):
            for row, label in enumerate(_column(rows, place)):
                if label:
                    edges, names = (str(starts[row]), str(ends[row])), (file_at(files[row]).stem,)
                    yield Annotation(rows[row][0], *edges, label, tier, names=names)


def _row_an_annotation(rows: _Rows) -> Iterator[Annotation]:
    """The columns are the tier, perhaps the participant, times, the text, and perhaps the file."""
    columns = [_column(rows, place) for place in range(_MOST_LEADING_COLUMNS + 2)]
    read = enumerate(map(_seconds, columns))
    times = {place: seconds for place, seconds in read if seconds is not None}
    if not (edges := _begin_and_end(times, columns)):
        return
    starts, ends = times[edges[0]], times[edges[1]]
    text = next(
        place
        for place in range(edges[1], _MOST_LEADING_COLUMNS + 1)
        if place == _MOST_LEADING_COLUMNS
        or not (
            all(map(_FRAMES.fullmatch, columns[place]))
            or (place in times and any(_same(times[place], t) for t in (ends, ends - starts)))
        )
    )
    for row, (line, cells) in enumerate(rows):
        subject, file = cells[1] if edges[0] > 1 else "", file_at(columns[text + 1][row])
        names = (file.stem,) if file.suffix == ".eaf" else ()
        label = columns[text][row]
        yield Annotation(line, str(starts[row]), str(ends[row]), label, cells[0], subject, names)


def _begin_and_end(times: dict[int, Floats], columns: list[list[str]]) -> tuple[int, int] | None:
    """A participant may be a number too, so a duration that fits is the best sign."""
    pairs = [
        (begin, end)
        for begin, end in combinations(times, 2)
        if begin in (1, 2) and (times[end] > times[begin] + 0.0005).all()
    ]
    for begin, end in pairs:
        if any(_same(times[p], times[end] - times[begin]) for p in times if p > end):
            return begin, end
    # Bare whole numbers could as well be seconds, in a table that is not ELAN's.
    plausible = (p for p in pairs if not columns[p[0]][0].isdecimal() or not any(columns[1]))
    return next(plausible, None)
