"""`kinetrust inspect`"""

from json import dumps
from typing import Annotated

from cyclopts import Parameter

from kinetrust.cli.options import CuttingOptions, ReadingOptions
from kinetrust.data.options import Cutting, Reading
from kinetrust.workflow.settings import Settings


def inspect(
    data: str,
    /,
    *,
    json: Annotated[bool, Parameter(negative=())] = False,
    reading: ReadingOptions = Reading(),
    cutting: CuttingOptions = Cutting(),
) -> None:
    """Show what the data holds and what is wrong with it, before any training.

    Parameters
    ----------
    data
        A table, a folder, a zip, a manifest, a study's TOML file, or uci-har or hapt.
    json
        Print JSON in place of tables.
    """
    from kinetrust.cli.terminal import show_audit, showing_progress
    from kinetrust.workflow.inspection import inspect_data, resolve

    with showing_progress(quiet=json):
        audit = inspect_data(resolve(Settings(data, reading, cutting)))
    if json:
        print(dumps(audit, indent=1))
    else:
        show_audit(audit)
