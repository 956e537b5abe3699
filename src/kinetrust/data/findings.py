"""What Kinetrust noticed, dropped or repaired on the way."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from kinetrust.runtime.option_names import localised

Severity = Literal["critical", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One thing to know about the data or the result.

    Attributes
    ----------
    code
        A stable name, such as ``gap``.
    severity
        ``critical`` when the result cannot be trusted, ``warning`` when it needs a look, and
        ``info`` for a repair or a count.
    message
        What was found, and what to do about it.

    Examples
    --------
    >>> kt.Finding("gap", "info", "Split 1 recording at a gap.").code
    'gap'
    """

    code: str
    severity: Severity
    message: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", localised(self.message))


def most_severe_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity)))
