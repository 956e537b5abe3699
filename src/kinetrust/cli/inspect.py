"""`kinetrust inspect`"""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinetrust.cli.options import CuttingOptions, ReadingOptions
from kinetrust.cli.printable import printable
from kinetrust.data.options import Cutting, Reading
from kinetrust.workflow.settings import Analysis, Settings


def inspect(
    data: str,
    /,
    *,
    out: Path | None = None,
    task: Literal["classification", "regression", "ordinal"] | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    reading: ReadingOptions = Reading(),
    cutting: CuttingOptions = Cutting(),
) -> None:
    """Show what the data holds and what is wrong with it, before any training.

    Parameters
    ----------
    data
        A table, a folder, a zip, a manifest, a study's TOML file, or uci-har or hapt.
    out
        A page, such as page.html, that draws a few recordings as they were read. Beside it goes a
        study file with every guess filled in. With a name like study.toml, only that is written.
    task
        What the label is: classes, an amount, or grades in order. By default the labels decide.
    json
        Print JSON in place of tables.
    """
    from kinetrust.cli.terminal import console, show_audit, showing_progress
    from kinetrust.workflow.inspection import inspect_data, resolve

    with showing_progress(quiet=json):
        settings = Settings(data, reading, cutting, Analysis(task=task))
        audit, written = inspect_data(resolve(settings), out)
    if json:
        print(dumps(audit, indent=1))
    else:
        show_audit(audit)
        done = (
            f"Wrote {' and '.join(map(str, written))}"
            if written
            else "To see it drawn, add --out page.html."
        )
        console().print("\n" + printable(done), soft_wrap=True)
