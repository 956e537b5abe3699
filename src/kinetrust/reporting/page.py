"""The report: one HTML file that needs no network."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.exploration import Exploration
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.reporting import wording
from kinetrust.reporting.amount_views import estimates_view
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.explanation_views import explanation_views, shift_views
from kinetrust.reporting.explorer_views import explorer_view
from kinetrust.reporting.summary import Json, summarise
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import count
from kinetrust.tasks.regression import Regression
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.external import ExternalEvaluation

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    "figure.js",
    "validation.js",
    "classification.js",
    "calibration.js",
    "amounts.js",
    "explanation.js",
    "verification.js",
    "skeleton.js",
    "network.js",
    "shift.js",
    "appendix.js",
)
_EXPLORER_SCRIPTS = (
    "explorer_data.js",
    "explorer_map.js",
    "explorer_window.js",
    "explorer_states.js",
)
# Okabe and Ito's colours, then Paul Tol's: both are told apart by colour-blind readers.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#ddcc77", "#882255", "#44aa99", "#999933", "#777777"),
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

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=4, seconds_per_class=8)))
    >>> kt.report(result).summary["data"]["subjects"]
    4
    """

    html: str
    summary: Json

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page. An earlier file is replaced only once the new one is whole."""
        return replace_whole(Path(path), self.html)

    def _repr_html_(self) -> str:
        return in_frame(self.html)


def in_frame(page: str) -> str:
    """Keep a page's styles and scripts apart from a notebook's."""
    # Without a base of its own, a link to a section would load the notebook's address.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return f'<iframe srcdoc="{html.escape(page)}" width="100%" height="800"></iframe>'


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
        protocols=protocols,
        colours=colours,
        payload={
            "summary": summary,
            "protocols": protocols,
            "metrics": {name: metric._asdict() for name, metric in task.metrics.items()},
            "metric": next(iter(task.metrics)),
            "baseline": task.baseline_title,
            "people": result.windows.people,
            "colours": [colours[name] for name in classes] or _PALETTE[:1],
            "estimates": estimates_view(result),
            "explanation": why and explanation_views(why),
            "plots": appendix.plots if appendix else [],
            "headline": result.headline,
            "explorer": explorer and explorer_view(explorer) | {"person_colours": _PALETTE[::-1]},
            "shift": shift and shift_views(shift),
        },
    )
    return Report(page, summary)


def templates() -> Environment:
    environment = Environment(
        # A task from outside the package names its section by a whole path.
        loader=FunctionLoader(lambda name: (_ASSETS / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "counted": count, "zip": zip}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, scripts: Sequence[str], **values: object) -> str:
    """Fill a page, with the style, plotly.js and the named scripts inside it."""
    return (
        templates()
        .get_template(template)
        .render(
            style=_verbatim(_ASSETS / "report.css"),
            scripts=[_verbatim(_plotly_js()), *(_verbatim(_ASSETS / name) for name in scripts)],
            **values,
        )
    )


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    return {name: _PALETTE[i % len(_PALETTE)] for i, name in enumerate(classes)}


def _percent(share: float | None) -> str:
    return "–" if share is None or share != share else f"{share:.1%}"


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


def _plotly_js() -> Path:
    # Found without importing plotly, of which only this file is needed.
    spec = find_spec("plotly")
    assert spec
    return Path(str(spec.origin)).with_name("package_data") / "plotly.min.js"
