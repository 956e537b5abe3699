"""`kinetrust export`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinetrust.cli.printable import printable

_SPENT_AGAIN = "Each export trains anew and spends this budget again, so share only one."


def export(
    run: Path,
    /,
    *,
    out: Path = Path("model.onnx"),
    include_training_rows: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write a run's model, fitted on all people, as one ONNX file from raw window to answer.

    Parameters
    ----------
    run
        A run folder. Its data is not needed.
    out
        The file to write; model.onnx by default.
    include_training_rows
        Allow a model that keeps the features of its training windows, as knn and svm do.
    """
    from kinetrust.cli.terminal import showing_progress

    with showing_progress():
        from kinetrust.deployment.export import export as export_run
        from kinetrust.deployment.writing import written_contract

        path = export_run(run, out, include_training_rows=include_training_rows)
    contract = written_contract(path)
    lines = [
        f"Takes {contract.in_words}.",
        contract.score_in_words,
        *(f"critical [{f.code}] {f.message}" for f in contract.findings),
        *([_SPENT_AGAIN] if "privacy" in contract.about else []),
        "It agrees with Python on real windows.",
        f"Model: {path} ({path.stat().st_size / 1e6:.2g} MB)",
    ]
    print("\n".join(printable(line) for line in lines))
