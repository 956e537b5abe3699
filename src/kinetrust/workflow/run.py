"""A finished run, and the one way from any work to a run folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.exploration import Exploration
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.deployment.final import final_model
from kinetrust.deployment.stored import dump_model
from kinetrust.features.measures.table import measures_of_study
from kinetrust.models.resuming import resumable
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.packing import Json
from kinetrust.reporting.page import report
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.runtime.parallel import together
from kinetrust.runtime.progress import announce
from kinetrust.validation.evaluation import Evaluation
from kinetrust.workflow.folder import (
    PREDICTIONS,
    REPORT,
    SETTINGS,
    check_folder,
    unused_folder,
    write_folder,
)
from kinetrust.workflow.network_files import network_files

_STEP = "Writing the report"


@dataclass(frozen=True)
class Run:
    """`settings` is the text of the file that repeats it."""

    result: Evaluation
    why: Explanation | None = None
    check: Verification | None = None
    shift: Shift | None = None
    appendix: Appendix | None = None
    explorer: Exploration | None = None
    settings: str = ""


def into_folder(work: Callable[[], Run], out: Path | None, stem: str) -> tuple[Run, Path]:
    """Do the work, and write it to `out`, or without that to a new folder named after `stem`."""
    check_folder(folder := out or unused_folder(stem))
    with resumable(folder):
        run = work()
        announce(_STEP, 0, 1)
        drawn, stored = together(
            partial(_pages, run), partial(_stored, run), at_once=run.result.is_light
        )
        pages, summary = drawn
        for name in ("robustness", "devices", "adaptation"):
            if name in summary:
                pages[f"{name}.csv"] = safe_csv(run.result.table(name))
        # Another run may have taken the name meanwhile.
        write_folder(folder := out or unused_folder(stem), pages | stored, summary)
    announce(_STEP, 1, 1)
    return run, folder


def _pages(run: Run) -> tuple[dict[str, str | bytes], Json]:
    page = report(
        run.result,
        run.why,
        run.check,
        shift=run.shift,
        explorer=run.explorer,
        appendix=run.appendix,
    )
    files = {REPORT: page.html, "paper.txt": page.paper, "participants.svg": page.flow_diagram}
    return {**files}, page.summary


def _stored(run: Run) -> dict[str, str | bytes]:
    """Give the tables, the settings and the model."""
    result, tables = run.result, run.appendix.tables if run.appendix else ()
    files: dict[str, str | bytes] = {
        PREDICTIONS: safe_csv(result.table("predictions"), scale=result.scale),
        SETTINGS: run.settings,
        **{f"{table.name}.csv": safe_csv(table.frame) for table in tables},
    }
    if (measures := measures_of_study(result.windows)) is not None:
        files["measures.csv"] = safe_csv(measures)
    # A frozen model that was only scored leaves nothing to store.
    if result.folds:
        files |= dump_model(final_model(result)) | network_files(result, run.explorer)
    return files
