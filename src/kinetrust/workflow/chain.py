"""The whole chain: read, cut, validate, explain and check."""

from dataclasses import replace
from typing import Any

from kinetrust.attribution.compare_explanations import check_shift, explanation_shift
from kinetrust.attribution.explain import explain
from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.exploring import can_explore, explore
from kinetrust.attribution.verification import Verification
from kinetrust.attribution.verify import verify
from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Cutting
from kinetrust.data.windows import Windows
from kinetrust.models.capabilities import model_tags
from kinetrust.models.named import model_name
from kinetrust.preprocessing.events import EVENT_OVERLAP
from kinetrust.preprocessing.windowing import uses_whole_clips
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.extras import require
from kinetrust.runtime.parallel import together
from kinetrust.validation.evaluate import evaluate
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.protocols import MIXED, PROTOCOLS
from kinetrust.workflow.placing import load_and_cut
from kinetrust.workflow.repeating import settings_toml
from kinetrust.workflow.run import Run
from kinetrust.workflow.settings import Analysis, Settings
from kinetrust.workflow.study_file import override

_ANALYSIS = Analysis(model=["auto"], features="auto", explain=True, seed=0)


def _parted(names: list[str] | None) -> Any:
    return names and [part.strip() for name in names for part in name.split(",")]


def _checked(given: Analysis) -> Analysis:
    """Fill in the defaults, and refuse what can be refused before the data is read."""
    analysis = override(_ANALYSIS, given)
    lists = ("model", "protocols", "covariates", "inputs", "order")
    analysis = override(analysis, Analysis(**{k: _parted(getattr(analysis, k)) for k in lists}))
    first, *_ = map(model_name, analysis.model or ["auto"])
    if analysis.shift and MIXED.name not in (analysis.protocols or PROTOCOLS):
        raise InputError(
            "--shift compares new_subject with mixed, so --protocols must include mixed."
        )
    if first == "gru" and analysis.explain:
        require("nets", "The GRU's explorer")
    if analysis.shift:
        check_shift(first)
    return analysis


def run_study(settings: Settings) -> Run:
    analysis = _checked(settings.analysis)
    data, windows = load_and_cut(replace(settings, analysis=analysis))
    result = evaluate(
        windows,
        analysis.model or [],
        task=analysis.task or "auto",
        features=analysis.features or "auto",
        protocols=analysis.protocols,
        folds=analysis.folds,
        hold_out=analysis.hold_out,
        covariates=analysis.covariates or (),
        inputs=analysis.inputs or (),
        prevalence=analysis.prevalence,
        permutations=analysis.permutations,
        balance=analysis.balance,
        mirror=bool(analysis.mirror),
        align=analysis.align is not False,
        affected=analysis.affected,
        positive=analysis.positive,
        order=analysis.order or (),
        false_alarms=analysis.false_alarms,
        tune=bool(analysis.tune),
        epochs=analysis.epochs,
        learning_curve=bool(analysis.learning_curve),
        adapt=bool(analysis.adapt),
        seed=analysis.seed or 0,
    )
    # The shift fits every fold again, which only the linear model does in no time.
    is_cheap = MIXED.name in result.scores and model_tags(result.model.estimator).from_sums
    shifts = analysis.explain and is_cheap if analysis.shift is None else analysis.shift
    checked, shift = together(
        lambda: _checked_explanation(result) if analysis.explain else None,
        lambda: explanation_shift(result) if shifts else None,
        at_once=result.is_light,
    )
    why, check = checked or (None, None)
    explorer = explore(result) if why and can_explore(result) else None
    cutting = _as_cut(settings.cutting, data, result.windows)
    resolved = replace(settings, cutting=cutting, analysis=analysis)
    return Run(result, why, check, shift, explorer=explorer, settings=settings_toml(resolved))


def _checked_explanation(result: Evaluation) -> tuple[Explanation, Verification]:
    why = explain(result)
    return why, verify(why)


def _as_cut(given: Cutting, data: Dataset, windows: Windows) -> Cutting:
    """Write out the defaults of sliding windows, so that a later release cuts the same."""
    if data.ready or given.whole or given.turns or uses_whole_clips(data):
        return given
    if windows.events:
        length_s = round(windows.length_s or 0, 4)
        usual = Cutting(window=length_s, overlap=EVENT_OVERLAP, events=windows.events.label)
    else:
        window_s = windows.modality.default_window_s(data[0].rate_hz)
        usual = Cutting(window=window_s, overlap=windows.modality.overlap, boundaries="drop")
    return override(usual, given)
