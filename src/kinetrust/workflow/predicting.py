"""From new recordings and an exported model to a timeline."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.data.modality import Cut
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording
from kinetrust.deployment.adapting import scan_adapting
from kinetrust.deployment.daily import day_table
from kinetrust.deployment.day_scans import scan_days
from kinetrust.deployment.findings import timeline_findings
from kinetrust.deployment.framing import in_likeliest_frame
from kinetrust.deployment.heads.head import Scan
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.scanning import target_of, with_whole_trials
from kinetrust.deployment.sides import tables_with_sides
from kinetrust.deployment.tables import with_local_time
from kinetrust.deployment.wearing import wearing_findings, wearing_table
from kinetrust.preprocessing.days import day_findings, local_days, wall_clocks
from kinetrust.preprocessing.long_recordings import with_wear, without_wear
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.scratch import scratch_folder
from kinetrust.runtime.text import listing
from kinetrust.tasks.smoothing import DEFAULT_THRESHOLD
from kinetrust.workflow.loading import P, Result, data_and_options, show_options
from kinetrust.workflow.timeline import Timeline
from kinetrust.workflow.unnamed_files import load_as_trained

if TYPE_CHECKING:
    from kinetrust.validation.evaluation import Evaluation

ModelOrPath: TypeAlias = "str | os.PathLike[str] | Evaluation"
_Result_co = TypeVar("_Result_co", covariant=True)
# These speak of labels and of splits, which a prediction does not use.
_BESIDE_THE_POINT = (
    "unlabelled",
    "subject-unlabelled",
    "duplicate-recording",
    "similar-subjects",
    "spellings-merged",
)


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Reading):
    """How to read and decide.

    Parameters
    ----------
    smooth
        Let each window's neighbours correct its class, but never across a gap. Amounts are never
        smoothed.
    threshold
        Below this confidence the label is ``unknown``, as it is for unfamiliar input. If a class
        is named so, it is ``no answer``.
    adapt
        Adapt to each person from their windows, if the model's run showed that to gain.
    """

    smooth: bool = True
    threshold: float = DEFAULT_THRESHOLD
    adapt: bool = True

    @property
    def reading(self) -> Reading:
        return Reading(**{field.name: getattr(self, field.name) for field in fields(Reading)})


class _Verb(Protocol[P, _Result_co]):
    def __call__(
        self, model: ModelOrPath, data: Any, *args: P.args, **kwargs: P.kwargs
    ) -> _Result_co: ...


def takes_model_and(
    group: Callable[P, Reading],
) -> Callable[[Callable[..., Result]], _Verb[P, Result]]:
    return lambda function: show_options(function, group)


@takes_model_and(PredictOptions)
def predict(model: ModelOrPath, data: Any, **options: Any) -> Timeline:
    """Label new recordings with an exported model, or estimate their amounts.

    The data is cleaned as in training, and brought to the model's rate and units, so `rate_hz` is
    only the rate of files that have no times.

    Parameters
    ----------
    model
        A file that `export` wrote, or the result of `evaluate`, which is exported first.
    data
        Whatever `load` reads or returns. It needs neither subjects nor labels.

    Returns
    -------
    Timeline
        Its `bouts` have a row for each stretch of one label, and its `windows` one for each window.

    Examples
    --------
    >>> cohort = kt.simulate(people=4, seconds_per_class=20, classes=["sitting", "walking"])
    >>> result = kt.evaluate(kt.window(cohort[:3]), "linear", features="classic", protocols=[])
    >>> timeline = kt.predict(result, cohort[3])
    >>> {"sitting", "walking"} <= set(timeline.bouts["label"])
    True
    """
    given, loaded = PredictOptions(**options), load_model(model)
    contract, threshold = loaded.contract, loaded.contract.head.checked_threshold(given.threshold)
    data = with_whole_trials(loaded, read_for(loaded, data, given.reading))
    days, clocks = local_days(data.recordings), wall_clocks(data.recordings)
    if contract.cutting is Cut.DAYS:
        scans, about_scans = scan_days(loaded, data)
    else:
        scans, about_scans = scan_adapting(loaded, data, adapt=given.adapt)
        about_scans += tuple(day_findings(data.recordings, days))
    tables = contract.head.tables(
        scans, contract.decoding(smooth=given.smooth, threshold=threshold)
    )
    if contract.sides:
        tables = tables_with_sides(tables, scans, contract.sides)
    wearing = wearing_table(scans)
    findings = [*wearing_findings(wearing, contract), *reading_findings(data, scans), *about_scans]
    if any(finding.code == "date-order" for finding in findings):
        tables = tables._replace(bouts=tables.bouts.drop("start_time", strict=False))
        days = [replace(day, date=None) for day in days]
        clocks = [clock._replace(is_dated=False) for clock in clocks]
    return Timeline(
        **tables._replace(bouts=with_local_time(tables.bouts, clocks))._asdict(),
        clocks=tuple(clocks),
        days=day_table(contract.head, tables.bouts, data.recordings, days),
        wearing=wearing,
        findings=most_severe_first(
            [*contract.findings, *timeline_findings(tables.bouts, contract), *findings]
        ),
        title=data.origin.title,
        model_name=loaded.name,
        contract=contract,
    )


def read_for(model: Model, data: Any, reading: Reading, *, labelled: bool = False) -> Dataset:
    """Give the data with its non-wear marked, unless the model judges stillness itself."""
    read = in_likeliest_frame(model, _read(model, data, reading, labelled))
    return read if model.contract.marks_wear else without_wear(read)


def _read(model: Model, data: Any, reading: Reading, labelled: bool) -> Dataset:
    if isinstance(data, Recording):
        data = Dataset((data,))
    elif isinstance(data, list | tuple) and {*map(type, data)} == {Recording}:
        data = Dataset(tuple(data))
    if not isinstance(data, Dataset):
        reading = replace(reading, kind="features") if model.contract.cutting == "rows" else reading
        target, trained = target_of(model, labelled=labelled), model.contract.file_format
        return load_as_trained(target, *data_and_options(data, reading), trained)
    if given := [name for name, value in vars(reading).items() if value is not None]:
        raise InputError(f"This data is loaded already, so {', '.join(given)} cannot apply.")
    return with_wear(data, learns=False)


def load_model(model: ModelOrPath) -> Model:
    if isinstance(model, str | os.PathLike):
        return Model.load(model)
    # Exporting needs scikit-learn, which takes as long to import as most predictions take.
    from kinetrust.deployment.export import export

    with scratch_folder() as folder:
        return Model.load(export(model, folder / "model.onnx", include_training_rows=True))


def reading_findings(data: Dataset, scans: list[Scan]) -> Iterator[Finding]:
    for finding in data.findings:
        if finding.code not in _BESIDE_THE_POINT:
            yield replace(finding, severity="warning") if finding.code == "date-order" else finding
    judged = {(scan.subject, scan.name) for scan in scans if len(scan.outputs)}
    if straight := {scan.name for scan in scans if (scan.subject, scan.name) not in judged}:
        yield Finding(
            "no-turns",
            "warning",
            f"Found no turn in {listing(sorted(straight), most=3)}, so the timeline has no row for "
            "it. If there should be, check --gyro-unit.",
        )
