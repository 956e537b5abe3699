"""Findings as a paper's table: what was found, without the advice to the software's user."""

import re
from collections.abc import Sequence

from kinetrust.data.findings import Finding
from kinetrust.reporting.paper.outline import Table

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`]|--)")
# A message states what was found, and goes on with a command, a condition or an option.
_ADVICE = re.compile(
    r"(?:^|; )(?:if|to|add|align|check|choose|compare|do not|expect|give|leave|match|name|read|"
    r"record|remove|report|test|use)\b.*|^.*(?:--[a-z]|`).*",
    re.IGNORECASE,
)
_FLAG = re.compile(r"(?<!\S)--(?=[a-z])")


def finding_table(caption: str, heading: str, findings: Sequence[Finding]) -> Table:
    rows = [[finding.code, without_advice(finding.message)] for finding in findings]
    return Table(caption, ["Code", heading], rows, words=True)


def without_advice(message: str) -> str:
    first, *rest = _SENTENCE_END.split(message)
    facts = filter(None, (_ADVICE.sub("", sentence) for sentence in rest))
    return " ".join([_FLAG.sub("the option ", first), *(f"{s.rstrip('.')}." for s in facts)])
