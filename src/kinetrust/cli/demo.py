"""`kinetrust demo`"""

from pathlib import Path

from kinetrust.cli.run import run


def demo(*, out: Path = Path("demo-run")) -> None:
    """Run the whole job offline, on a simulated cohort.

    Parameters
    ----------
    out
        The folder for the results; demo-run by default.
    """
    run("simulated", out=out)
