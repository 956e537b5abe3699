"""Recognises Kinetrust's own results, which may lie among the recordings."""

import json
from pathlib import Path

COMPARISON_HEADER = b"run,reference,metric,label,unit,"
TIMELINE_HEADERS = (
    b"subject,recording,start,end,label,confidence,",
    b"subject,recording,start,end,label,reason,raised,",
    b"subject,recording,label,bouts,",
    b"subject,label,confidence,judged",
    b"subject,recording,start,end,label,amount,low,high,",
    b"subject,recording,label,amount,low,high,judged",
    b"subject,label,amount,low,high,judged",
    b"subject,date,day,hours,recorded_minutes,",
    b"subject,recording,device,start,end,wearing",
)


def is_result(path: Path) -> bool:
    """An earlier prediction or comparison may lie among the recordings."""
    if path.suffix != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).startswith((*TIMELINE_HEADERS, COMPARISON_HEADER))


def without_run_files(folder: Path, files: list[str]) -> list[str]:
    """An earlier run may lie among the data, and its predictions would pass for a table of it."""
    if "summary.json" not in files:
        return files
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        if not {"format", "kinetrust"} <= summary.keys():
            return files
        # A federation's record lists no files, and has its folder to itself.
        return [name for name in files if name not in summary.get("files", files)]
    except (OSError, ValueError, AttributeError, TypeError):
        return files
