"""How each head's timeline is shown: as a page, and as a few rows in a terminal."""

from functools import singledispatch
from typing import TYPE_CHECKING

from kinetrust.deployment.heads.amounts import Amounts, Grades
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.head import Head
from kinetrust.reporting.timeline_page import TimelinePage
from kinetrust.runtime.text import count

if TYPE_CHECKING:
    from kinetrust.workflow.timeline import Timeline


@singledispatch
def as_html(head: Head, timeline: "Timeline", page: TimelinePage) -> str:
    raise NotImplementedError(head.task)


@singledispatch
def as_rows(head: Head, timeline: "Timeline") -> list[tuple[str, ...]]:
    raise NotImplementedError(head.task)


@as_html.register(Classes)
def _classes_html(head: Classes, timeline: "Timeline", page: TimelinePage) -> str:
    return page.of_classes(head.names, timeline.totals, timeline.people)


@as_rows.register(Classes)
def _classes_rows(head: Classes, timeline: "Timeline") -> list[tuple[str, ...]]:
    if timeline.people is not None:
        return [
            (person, label, "" if sure is None else f"{sure:.0%} sure", _from_share(judged))
            for person, label, sure, judged in timeline.people.rows()
        ]
    return [
        (
            row["label"],
            f"{row['share']:.1%}",
            f"{row['minutes']:,.1f} min" if "minutes" in row else "",
            count(row["bouts"], "bout" if "minutes" in row else "row"),
        )
        for row in timeline.totals.to_dicts()
    ]


@as_html.register(Amounts)
def _amounts_html(head: Amounts, timeline: "Timeline", page: TimelinePage) -> str:
    assert timeline.recordings is not None
    assert timeline.people is not None
    return page.of_amounts(
        head.name,
        timeline.recordings,
        timeline.people,
        coverage=head.coverage,
        reach=head.half_widths.get("window"),
        grades=head.grades if isinstance(head, Grades) else {},
    )


@as_rows.register(Amounts)
def _amounts_rows(head: Amounts, timeline: "Timeline") -> list[tuple[str, ...]]:
    table = timeline.recordings if "recording" in head.half_widths else timeline.people
    assert table is not None
    show = head.metric.show
    return [
        (
            *(name for name in whose if name),
            label,
            "" if low is None else f"{show(low)} to {show(high)}",
            _from_share(judged),
        )
        for *whose, label, _, low, high, judged in table.rows()
    ]


def _from_share(judged: float) -> str:
    return f"from {judged:.0%} of the data"
