"""From new recordings and an exported model to a timeline."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.data.recording import Recording
from kinetrust.deployment.deciding import DEFAULT_THRESHOLD, checked_threshold
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.scanning import Scan, by_person, scan_recordings, scan_rows, target_of
from kinetrust.deployment.tables import (
    activity_table,
    bout_table,
    people_table,
    timeline_findings,
    window_table,
)
from kinetrust.preprocessing.model_input import reading_for
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.scratch import scratch_folder
from kinetrust.runtime.text import listing
from kinetrust.validation.evaluation import Evaluation
from kinetrust.workflow.loading import load
from kinetrust.workflow.timeline import Timeline

# These speak of labels and of splits, which a prediction does not use.
_BESIDE_THE_POINT = (
    "unlabelled",
    "subject-unlabelled",
    "duplicate-recording",
    "similar-subjects",
    "spellings-merged",
)


def predict(
    model: str | os.PathLike[str] | Evaluation,
    data: Any,
    *,
    smooth: bool = True,
    threshold: float = DEFAULT_THRESHOLD,
    **reading: Any,
) -> Timeline:
    """Label new recordings with an exported model.

    The data is cleaned as in training, and brought to the model's rate and units.

    Parameters
    ----------
    model
        A file that `export` wrote, or the result of `evaluate`, which is exported first.
    data
        Whatever `load` reads or returns. It needs neither subjects nor labels.
    smooth
        Let each window's neighbours correct it, but never across a gap.
    threshold
        Below this confidence the label is ``unknown``, as it is for unfamiliar input. If a class
        is named so, it is ``no answer``.
    **reading
        The options of `load`. `rate_hz` is the rate of files that have no times.
    """
    threshold, loaded = checked_threshold(threshold), _loaded(model)
    contract = loaded.contract
    if isinstance(data, Recording):
        data = Dataset((data,))
    elif isinstance(data, list | tuple) and {*map(type, data)} == {Recording}:
        data = Dataset(tuple(data))
    if not isinstance(data, Dataset):
        if contract.cutting == "rows":
            reading["kind"] = "features"
        with reading_for(target_of(loaded)):
            data = load(data, **reading)
    elif reading:
        raise InputError(f"This data is loaded already, so {', '.join(reading)} cannot apply.")
    if contract.cutting == "rows":
        scans = list(scan_rows(loaded, data, threshold=threshold))
    else:
        scans = scan_recordings(loaded, data, smooth=smooth, threshold=threshold)
    if not any(len(scan.codes) for scan in scans):
        raise InputError(f"{loaded.name} judges turns, and {data.origin.title} has none.")
    trained_on = contract.about.get("trained_on", {})
    # One table of rows that name no one is not known to be one person's.
    is_personal = (
        smooth
        and trained_on.get("one_label_each", False)
        and (contract.cutting != "rows" or len(scans) > 1 or bool(scans[0].subject))
    )
    scans = by_person(scans, threshold) if is_personal else scans
    bouts = bout_table(scans, contract)
    findings = list(_reading_findings(data, scans))
    if any(own.code == "date-order" for own in findings):
        bouts = bouts.drop("start_time", strict=False)
    return Timeline(
        bouts=bouts,
        activities=activity_table(bouts, contract),
        windows=window_table(scans, contract),
        findings=most_severe_first(
            [*contract.findings, *timeline_findings(bouts, contract), *findings]
        ),
        title=data.origin.title,
        model_name=loaded.name,
        contract=contract,
        smooth=smooth and contract.cutting == "sliding" and not is_personal,
        people=people_table(bouts) if is_personal else None,
        threshold=threshold,
    )


def _loaded(model: str | os.PathLike[str] | Evaluation) -> Model:
    if not isinstance(model, Evaluation):
        return Model.load(model)
    # Exporting needs scikit-learn, which takes as long to import as most predictions take.
    from kinetrust.deployment.export import export

    with scratch_folder() as folder:
        return Model.load(export(model, folder / "model.onnx", include_training_rows=True))


def _reading_findings(data: Dataset, scans: list[Scan]) -> Iterator[Finding]:
    for own in data.findings:
        if own.code not in _BESIDE_THE_POINT:
            yield replace(own, severity="warning") if own.code == "date-order" else own
    judged = {(scan.subject, scan.name) for scan in scans if len(scan.codes)}
    if straight := {own.name for own in scans if (own.subject, own.name) not in judged}:
        yield Finding(
            "no-turns",
            "warning",
            f"Found no turn in {listing(sorted(straight), most=3)}, so the timeline has no row for "
            "it. If there should be, check --gyro-unit.",
        )
