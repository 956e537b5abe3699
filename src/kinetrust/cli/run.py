"""`kinetrust run`"""

from pathlib import Path

from kinetrust.cli.options import AnalysisOptions, CuttingOptions, ReadingOptions
from kinetrust.data.options import Cutting, Reading
from kinetrust.workflow.settings import Analysis, Settings


def run(
    data: str,
    /,
    *,
    out: Path | None = None,
    cluster: str | None = None,
    reading: ReadingOptions = Reading(),
    cutting: CuttingOptions = Cutting(),
    analysis: AnalysisOptions = Analysis(),
) -> None:
    """Score a model on new people, explain it, check the explanation, and write a report.

    Parameters
    ----------
    data
        A table, a folder, a zip, a manifest, a study's TOML file, or uci-har or hapt.
    out
        The folder for the results. An earlier run there is replaced. By default, a new folder.
    cluster
        The address of a Dask scheduler that you trust, whose workers then do the heavy work.
    """
    from kinetrust.cli.terminal import show_run, showing_progress

    with showing_progress():
        from kinetrust.runtime.cluster import on_cluster
        from kinetrust.runtime.parallel import at_most
        from kinetrust.workflow.chain import run_study
        from kinetrust.workflow.inspection import resolve
        from kinetrust.workflow.run import into_folder

        settings = resolve(Settings(data, reading, cutting, analysis))
        # A cluster is no setting, so that a study file from someone else cannot send data away.
        with at_most(settings.analysis.jobs), on_cluster(cluster):
            finished = into_folder(lambda: run_study(settings), out, "run")
    show_run(*finished)
