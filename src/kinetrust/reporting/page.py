"""The report: one HTML file that needs no network."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.exploration import Exploration
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.reporting import profile_views, robustness_views, wording
from kinetrust.reporting.adaptation_views import adaptation_lines
from kinetrust.reporting.amount_views import estimates_view
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.cohort_views import covariates_in_words, detection_scores
from kinetrust.reporting.critical import critical_titles
from kinetrust.reporting.explanation_views import explanation_views, shift_views
from kinetrust.reporting.explorer_views import explorer_view
from kinetrust.reporting.mistake_views import mistakes_view
from kinetrust.reporting.packing import Json
from kinetrust.reporting.paper.draft import draft_paper
from kinetrust.reporting.paper.flow import participant_flow
from kinetrust.reporting.rendering import PALETTE, class_colours, in_frame, render
from kinetrust.reporting.summary import summarise
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.tasks.regression import Regression
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.external import ExternalEvaluation
from kinetrust.validation.worst_people import worst_person

_SCRIPTS = (
    "figure.js",
    "validation.js",
    "classification.js",
    "calibration.js",
    "amounts.js",
    "adaptation.js",
    "robustness.js",
    "explanation.js",
    "profiles.js",
    "events.js",
    "verification.js",
    "skeleton.js",
    "network.js",
    "shift.js",
    "appendix.js",
    "paper.js",
)
_EXPLORER_SCRIPTS = (
    "explorer_data.js",
    "explorer_map.js",
    "explorer_window.js",
    "explorer_states.js",
)


@dataclass(frozen=True, repr=False)
class Report:
    """What `kinetrust.report` returns: the page, and its figures as plain data.

    Attributes
    ----------
    html
        The whole page, which needs no network.
    summary
        What a run folder holds as ``summary.json``.
    paper, flow_diagram
        A draft of Methods and Results with the TRIPOD+AI checklist, as plain text, and the flow of
        participants as SVG.

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=4, seconds_per_class=8)))
    >>> kt.report(result).summary["data"]["subjects"]
    4
    """

    html: str
    summary: Json
    paper: str
    flow_diagram: str

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page. An earlier file is replaced only once the new one is whole."""
        return replace_whole(Path(path), self.html)

    def _repr_html_(self) -> str:
        return in_frame(self.html)


def report(
    result: Evaluation,
    why: Explanation | None = None,
    check: Verification | None = None,
    *,
    shift: Shift | None = None,
    explorer: Exploration | None = None,
    appendix: Appendix | None = None,
) -> Report:
    """Draw an evaluation, and any explanation, check, shift and explorer, as one offline page.

    Parameters
    ----------
    result, why, check
        From `evaluate`, `explain` and `verify`, each of the one before.
    shift, explorer
        From `explanation_shift` and `explore`.
    appendix
        A study's own tables.

    Returns
    -------
    Report
        To `save`, or to show in a notebook.

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=4, seconds_per_class=8)))
    >>> kt.report(result, kt.explain(result)).save("report.html").name
    'report.html'
    """
    if not isinstance(result, Evaluation):
        raise InputError(f"report takes the result of kt.evaluate, not {type(result).__name__}.")
    if (why and why.evaluation is not result) or (check and not why):
        raise InputError(
            "report takes an evaluation, its own explanation, and then that one's check."
        )
    summary = summarise(result, why, check, shift) | dict(appendix.summary if appendix else {})
    draft = draft_paper(result, why, check, shift)
    summary["participants"] = participant_flow(result).to_json()
    task, protocols, audit = result.task, result.titles, result.windows.audited
    classes = result.windows.classes
    if isinstance(task, Regression):
        audit, classes = audit.pooled(task.amount), ()
    colours = class_colours([*dict.fromkeys([*audit.classes, *classes])])
    page = render(
        "external.html" if isinstance(result, ExternalEvaluation) else "report.html",
        [*_SCRIPTS, *(_EXPLORER_SCRIPTS if explorer else ())],
        result=result,
        task=task,
        why=why,
        check=check,
        shift=shift,
        explorer=explorer,
        appendix=appendix,
        summary=summary,
        audit=audit,
        wording=wording,
        draft=draft,
        distrusted=critical_titles(result.critical),
        worst=worst_person(result),
        covariates_in_words=covariates_in_words,
        detection_scores=detection_scores,
        profile_views=profile_views,
        adaptation_lines=adaptation_lines,
        robustness_views=robustness_views,
        protocols=protocols,
        colours=colours,
        payload={
            "summary": summary,
            "paper": draft.text,
            "protocols": protocols,
            "metrics": {name: metric._asdict() for name, metric in task.metrics.items()},
            "metric": next(iter(task.metrics)),
            "baseline": task.baseline_title,
            "people": result.windows.people,
            "colours": [colours[name] for name in classes] or PALETTE[:1],
            "estimates": estimates_view(result),
            "mistakes": mistakes_view(result, why),
            "explanation": why and explanation_views(why),
            "profiles": why and profile_views.profiles_view(why.profiles),
            "plots": appendix.plots if appendix else [],
            "headline": result.headline,
            "explorer": explorer and explorer_view(explorer),
            "shift": shift and shift_views(shift),
        },
    )
    return Report(page, summary, draft.text, draft.diagram)
