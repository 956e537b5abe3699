"""`kinetrust predict`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from kinetrust.cli.options import ReadingOptions
from kinetrust.cli.printable import printable
from kinetrust.data.options import Reading

if TYPE_CHECKING:
    from kinetrust.workflow.timeline import Timeline


def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    smooth: bool = True,
    threshold: float | None = None,
    reading: ReadingOptions = Reading(),
) -> None:
    """Label new recordings with an exported model, and write a timeline.

    Parameters
    ----------
    model
        A file that `kinetrust export` wrote.
    data
        A table, a folder, a zip, a manifest or a study's TOML file. It needs no labels.
    out
        The CSV of bouts; by default a new one. The minutes and a page are written beside it.
    smooth
        Let each window's neighbours correct it, but never across a gap; on by default.
    threshold
        Below this confidence the label is unknown; 0.6 by default.
    """
    from kinetrust.cli.terminal import showing_progress

    with showing_progress():
        from kinetrust.deployment.deciding import DEFAULT_THRESHOLD
        from kinetrust.workflow import predicting, timeline

        out = out or timeline.unused_timeline()
        timeline.timeline_paths(out)
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        result = predicting.predict(
            model, data, smooth=smooth, threshold=threshold, **vars(reading)
        )
        paths = result.save(out)
    _show(result, paths)


def _show(timeline: "Timeline", paths: list[Path]) -> None:
    from kinetrust.cli.terminal import console, print_findings, print_grid
    from kinetrust.runtime.text import count

    terminal, in_time = console(), "minutes" in timeline.activities
    rows = [
        (
            row["label"],
            f"{row['share']:.1%}",
            f"{row['minutes']:,.1f} min" if in_time else "",
            count(row["bouts"], "bout" if in_time else "row"),
        )
        for row in timeline.totals.to_dicts()
    ]
    if timeline.people is not None:
        rows = [
            (
                person,
                label,
                "" if sure is None else f"{sure:.0%} sure",
                f"from {judged:.0%} of the data",
            )
            for person, label, sure, judged in timeline.people.rows()
        ]
    terminal.print()
    print_grid(terminal, rows, justify="right")
    print_findings(terminal, (asdict(f) for f in timeline.findings if f.severity != "info"))
    for name, path in zip(("Timeline", "Activities", "Page", "People"), paths, strict=False):
        terminal.print(printable(f"{name}: {path}"), style="bold", soft_wrap=True)
