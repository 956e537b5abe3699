"""BORIS's exports: aggregated events with a row a stretch, or events with a row an edge."""

from collections.abc import Iterator

from kinetrust.readers.labels.span_table import Annotation, file_at
from kinetrust.readers.tables.table import Table

_NOBODY = ("No focal subject", "NA")
_MEDIA = ("Media file name", "Media file path", "Media file")
# Version 8 renamed the column that says START, STOP or POINT.
_STATUS = ("Status", "Behavior type")


def is_boris(table: Table) -> bool:
    names = {*table.frame.columns}
    is_timed = {"Start (s)", "Stop (s)"} <= names or ("Time" in names and bool(names & {*_STATUS}))
    return is_timed and {"Subject", "Behavior"} <= names


def read_boris(table: Table) -> list[Annotation]:
    if "Start (s)" in table.frame:
        return [*_events(table, "Start (s)", "Stop (s)")]
    status = next(name for name in _STATUS if name in table.frame)
    modifiers = [table.texts(name) for name in table.frame.columns if name.startswith("Modifier")]
    annotations: list[Annotation] = []
    started: dict[tuple[object, ...], tuple[int, Annotation]] = {}
    rows = zip(_events(table, "Time", "Time"), table.texts(status), *modifiers, strict=True)
    for row, (event, edge, *details) in enumerate(rows):
        # A state may go on into an observation's next video.
        key = (event.label, event.subject, event.names[0], *details)
        if edge == "POINT":
            annotations.append(event)
        elif edge == "START" and key not in started:
            started[key] = row, event
        elif edge == "STOP" and key in started:
            annotations.append(started.pop(key)[1]._replace(end=event.end))
        else:
            raise _unpaired(table, status, row)
    if started:
        raise _unpaired(table, status, min(started.values())[0])
    return annotations


def _unpaired(table: Table, status: str, row: int) -> Exception:
    problem = "which has no partner. In BORIS, use “Fix unpaired events”, and export again."
    return table.fault(status, row, problem)


def _events(table: Table, start: str, end: str) -> Iterator[Annotation]:
    def cells(*names: str) -> list[str]:
        name = next((name for name in names if name in table.frame), None)
        return table.texts(name) if name else [""] * len(table)

    starts, ends = (table.numbers(name).to_list() for name in (start, end))
    columns = [("Behavior",), ("Behavioral category",), ("Subject",), ("Observation id",), _MEDIA]
    rows = zip(*(cells(*names) for names in columns), strict=True)
    for row, (behavior, category, subject, observation, media) in enumerate(rows):
        times = (str(starts[row]), str(starts[row] if ends[row] is None else ends[row]))
        subject = "" if subject in _NOBODY else subject
        names = (observation, file_at(media).stem)
        yield Annotation(int(table.lines[row]), *times, behavior, category, subject, names)
