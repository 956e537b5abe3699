"""Options under the names by which the user gave them: flags, or Python's keywords.

Messages are written once, with flags. `InputError` and `Finding` pass theirs through `localised`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_RENAMED = {"rate": "rate_hz", "window": "length_s"}
# Quoted text is a command, or the user's own. Python has nothing like `--out`.
_FLAG = re.compile(
    r"""`[^`]*` | “[^”]*” | (?<![^\s(]) --(?!out\b) (?P<name>[a-z]+(?:-[a-z]+)*) (?![.-]?\w)
    (?:[ ] (?: (?P<literal>\d+(?:\.\d+)? | "[^"]*" | '[^']*')
             | (?P<choice>features|majority|signal|skeleton) ) (?!\w))?""",
    re.VERBOSE,
)
# Like a locale, this holds for the whole process and changes nothing but wording.
_use_flags = False


@contextmanager
def using_flags() -> Iterator[None]:
    """Leave the flags in the messages of this block, for the command line."""
    global _use_flags
    before, _use_flags = _use_flags, True
    try:
        yield
    finally:
        _use_flags = before


def localised(message: str) -> str:
    """Outside the command line, turn ``--kind signal`` into ``kind="signal"``, and so on."""
    return message if _use_flags else _FLAG.sub(_keyword, message)


def _keyword(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    keyword = _RENAMED.get(match["name"], match["name"].replace("-", "_"))
    value = f'"{match["choice"]}"' if match["choice"] else match["literal"]
    return f"`{keyword}={value}`" if value else f"`{keyword}`"
