"""`kinetrust reproduce`"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal


def reproduce(
    study: Literal["validation-bias", "bmi-ensemble", "shap-gcn", "gru-explorer", "fed-transport"],
    /,
    *data: str,
    out: Path | None = None,
    tune: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> None:
    """Repeat a published study, and show its figures beside the measured ones.

    Parameters
    ----------
    study
        The study's name.
    data
        For validation-bias, one or more of UCI HAR (downloaded by default), raw WISDM and SHOAIB.
        For bmi-ensemble, the Kinect gait set. For shap-gcn, NTU RGB+D, UTD-MHAD or infant
        recordings (simulated by default). For gru-explorer, UCI HAR. For fed-transport, the FedTM
        table's folder.
    out
        The folder for the results. An earlier run there is replaced. By default, a new folder.
    tune
        Tune the models in inner folds of the training people.
    seed
        Seeds every random choice.
    jobs
        Threads to use; all cores by default.
    """
    from kinetrust.cli.terminal import show_run, showing_progress
    from kinetrust.runtime.parallel import at_most

    with showing_progress(), at_most(jobs):
        from kinetrust.workflow.repeating import recipe_toml
        from kinetrust.workflow.run import into_folder

        recipe = import_module(f"kinetrust.recipes.{study.replace('-', '_')}.recipe")
        settings = recipe_toml(study, data, seed, tune)
        finished = into_folder(
            lambda: replace(recipe.reproduce(data, tune=tune, seed=seed), settings=settings),
            out,
            study,
        )
    show_run(*finished)
