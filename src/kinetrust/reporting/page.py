"""The report: one HTML file that needs no network."""

import html
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Evaluation
from kinetrust.core.explanation import Explanation, Verification
from kinetrust.core.shift import Shift
from kinetrust.core.text import count
from kinetrust.reporting import wording
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.explanation_views import explanation_views, shift_views
from kinetrust.reporting.summary import Json, summarise

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    "figure.js",
    "validation.js",
    "explanation.js",
    "verification.js",
    "skeleton.js",
    "shift.js",
    "appendix.js",
)
# Okabe and Ito's colours, then Paul Tol's: both are told apart by colour-blind readers.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#ddcc77", "#882255", "#44aa99", "#999933", "#777777"),
)


@dataclass(frozen=True, repr=False)
class Report:
    """What `kinetrust.report` returns: the page, and its figures as plain data."""

    html: str
    summary: Json

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page. An earlier file is replaced only once the new one is whole."""
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
            draft = Path(folder) / target.name
            draft.write_text(self.html, encoding="utf-8")
            return draft.replace(target)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.html)}" width="100%" height="800"></iframe>'


def report(
    result: Evaluation,
    why: Explanation | None = None,
    check: Verification | None = None,
    *,
    shift: Shift | None = None,
    appendix: Appendix | None = None,
) -> Report:
    """Draw an evaluation, and any explanation, check and shift, as one offline page."""
    if not isinstance(result, Evaluation):
        raise InputError(f"report takes the result of kt.evaluate, not {type(result).__name__}.")
    if (why and why.evaluation is not result) or (check and not why):
        raise InputError(
            "report takes an evaluation, its own explanation, and then that one's check."
        )
    summary = summarise(result, why, check, shift)
    classes = result.windows.audited.classes
    colours = {name: _PALETTE[i % len(_PALETTE)] for i, name in enumerate(classes)}
    protocols = {name: wording.protocol_name(result, name) for name in result.predictions}
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "counted": count}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("report.html").render(
        result=result,
        why=why,
        check=check,
        shift=shift,
        appendix=appendix,
        summary=summary,
        audit=result.windows.audited,
        wording=wording,
        protocols=protocols,
        colours=colours,
        payload={
            "summary": summary,
            "protocols": protocols,
            "metrics": wording.METRIC_NAMES,
            "people": result.windows.people,
            "colours": [colours[name] for name in result.windows.classes],
            "explanation": why and explanation_views(why),
            "plots": [
                {"name": t.name, "axis": t.axis, "columns": t.frame.columns, "rows": t.frame.rows()}
                for t in (appendix.tables if appendix else ())
                if t.axis
            ],
            "shift": shift and shift_views(shift),
        },
        style=_verbatim(_ASSETS / "report.css"),
        scripts=[_verbatim(_plotly_js()), *(_verbatim(_ASSETS / name) for name in _SCRIPTS)],
    )
    return Report(page, summary)


def _percent(share: float | None) -> str:
    return "–" if share is None or share != share else f"{share:.1%}"


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


def _plotly_js() -> Path:
    # Found without importing plotly, of which only this file is needed.
    spec = find_spec("plotly")
    assert spec
    return Path(str(spec.origin)).with_name("package_data") / "plotly.min.js"
