"""Puts a paper's passages under their headings, and writes them as plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.data.findings import Finding
from kinetrust.reporting.critical import critical_sentence
from kinetrust.reporting.explanation_findings import all_findings
from kinetrust.reporting.paper.data import data_passages
from kinetrust.reporting.paper.findings import finding_table
from kinetrust.reporting.paper.flow import flow_diagram, participant_flow
from kinetrust.reporting.paper.further import explanation_passages, further_passages
from kinetrust.reporting.paper.modelling import modelling_passages
from kinetrust.reporting.paper.outline import Heading, Methods, Passages, Results, Table, paragraph
from kinetrust.reporting.paper.performance import performance_passages
from kinetrust.reporting.paper.tripod import Entry, checklist, checklist_table
from kinetrust.runtime.text import count
from kinetrust.validation.evaluation import Evaluation

Sections = dict[str, list[str | Table]]

_SHORT_PARAGRAPH = 240
_QUOTED = "as the software worded them."
_QUOTE_SHUFFLED_SCORE = ("identity-shortcut", "inflated-by-mixing")


@dataclass(frozen=True)
class Draft:
    """`parts` holds Methods and Results, each by heading. The `diagram` is SVG, or empty."""

    parts: dict[str, Sections]
    checklist: tuple[Entry, ...]
    diagram: str = ""

    @property
    def tripod(self) -> Table:
        return checklist_table(self.checklist)

    @property
    def text(self) -> str:
        """Tabs part a table's cells, so that a word processor can convert it."""
        return "\n\n".join(self._blocks()) + "\n"

    def _blocks(self) -> Iterator[str]:
        for part, sections in self.parts.items():
            yield part.upper()
            for heading, passages in sections.items():
                yield heading
                yield from (_table_text(p) if isinstance(p, Table) else p for p in passages)
        yield from ("TRIPOD+AI", _table_text(self.tripod))


def draft_paper(
    result: Evaluation,
    why: Explanation | None = None,
    check: Verification | None = None,
    shift: Shift | None = None,
) -> Draft:
    flow = participant_flow(result)
    passages = chain(
        data_passages(result, flow),
        modelling_passages(result),
        performance_passages(result),
        further_passages(result),
        explanation_passages(why, check, shift),
        finding_passages(all_findings(result, why, check), result.windows.origin.outcome),
    )
    tested_as = "Tested with the frozen model"
    if result.folds:
        tested_as = (
            "Tested in shuffled folds" if result.tested.shares_people else "Tested as new people"
        )
    return assemble(passages, flow_diagram(flow, tested_as), develops=bool(result.folds))


def assemble(passages: Passages, diagram: str = "", *, develops: bool = True) -> Draft:
    """A study that only tests a frozen model `develops` none."""
    written: dict[Heading, list[str | Table]] = {}
    for heading, passage in passages:
        if passage:
            written.setdefault(heading, []).append(passage)
    parts = {
        part.__name__: {h.value: _laid_out(written[h]) for h in part if h in written}
        for part in (Methods, Results)
    }
    return Draft(parts, checklist(written, develops=develops), diagram)


def finding_passages(findings: Sequence[Finding], outcome: str) -> Passages:
    if critical := [finding for finding in findings if finding.severity == "critical"]:
        sentences = paragraph(*dict.fromkeys(critical_sentence(f, outcome) for f in critical))
        raised = f"Automatic checks raised {count(len(critical), 'critical finding')}."
        yield Methods.VALIDATION, f"{raised} {sentences}"
        yield Results.CRITICAL, f"{sentences} All scores below must be read in that light."
        # The paper then holds back the score of shuffled folds.
        findings = [finding for finding in findings if finding.code not in _QUOTE_SHUFFLED_SCORE]
    if details := [finding for finding in findings if finding.severity == "critical"]:
        yield Results.CRITICAL, finding_table(f"Critical findings, {_QUOTED}", "Finding", details)
    if warnings := [finding for finding in findings if finding.severity == "warning"]:
        raised = (
            f"Automatic checks gave {count(len(warnings), 'warning')} that may limit the study."
        )
        yield Results.WARNINGS, raised
        yield Results.WARNINGS, finding_table(f"Warnings, {_QUOTED}", "Finding", warnings)


def _laid_out(passages: list[str | Table]) -> list[str | Table]:
    """Join short paragraphs to the next, and put the tables last."""
    paragraphs: list[str] = []
    for text in (passage for passage in passages if isinstance(passage, str)):
        is_short = paragraphs and len(paragraphs[-1]) < _SHORT_PARAGRAPH
        paragraphs.append(paragraph(paragraphs.pop(), text) if is_short else text)
    return [*paragraphs, *(passage for passage in passages if isinstance(passage, Table))]


def _table_text(table: Table) -> str:
    rows = (
        "\t".join(" ".join(cell.split()) for cell in row) for row in [table.columns, *table.rows]
    )
    return "\n".join([f"Table. {table.caption}", *rows])
