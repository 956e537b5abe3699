"""`kinetrust score`"""

from pathlib import Path
from typing import Any

from kinetrust.cli.options import ReadingOptions
from kinetrust.data.options import Reading
from kinetrust.workflow.settings import Settings, split_commas


def score(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    smooth: bool = True,
    threshold: float | None = None,
    adapt: bool = True,
    covariates: list[str] | None = None,
    prevalence: float | None = None,
    reading: ReadingOptions = Reading(),
) -> None:
    """Score an exported model on another labelled cohort, as predict runs it, and write a report.

    Parameters
    ----------
    model
        A file that `kinetrust export` wrote.
    data
        A table, a folder, a zip, a manifest or a study's TOML file, with labels.
    out
        The folder for the results. An earlier run there is replaced. By default, a new folder.
    smooth
        Let each window's neighbours correct its class, but never across a gap; on by default.
    threshold
        Below this confidence there is no answer, which counts as wrong; 0.6 by default.
    adapt
        Adapt to each person, if the model's run showed that to gain; on by default.
    covariates
        Columns to score by subgroup, besides age, sex, height, weight, site and device.
    prevalence
        Of two classes, the share of cases at which to give predictive values.
    """
    from kinetrust.cli.terminal import show_run, showing_progress

    with showing_progress():
        from kinetrust.tasks.smoothing import DEFAULT_THRESHOLD
        from kinetrust.workflow import scoring
        from kinetrust.workflow.inspection import resolve
        from kinetrust.workflow.repeating import scoring_toml
        from kinetrust.workflow.run import Run, into_folder

        settings = resolve(Settings(data, reading))
        options: dict[str, Any] = {
            "smooth": smooth,
            "adapt": adapt,
            "threshold": DEFAULT_THRESHOLD if threshold is None else threshold,
            "covariates": split_commas(covariates or ()),
            "prevalence": prevalence,
        }

        def work() -> Run:
            result = scoring.score(model, settings.data, **options, **vars(settings.reading))
            return Run(result, settings=scoring_toml(settings, model, options))

        finished = into_folder(work, out, "score")
    show_run(*finished)
