"""What a paper's Methods say of the model, how it was tested, and the software."""

import platform
from importlib.metadata import version

import numpy as np

from kinetrust._version import __version__
from kinetrust.models.capabilities import model_tags
from kinetrust.reporting.paper.outline import Methods, Passages, paragraph
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.events import Events
from kinetrust.tasks.intervals import RESAMPLES
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.external import ExternalEvaluation
from kinetrust.validation.protocols import NEW_SUBJECT

_LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "scikit-learn": "scikit-learn"}


def modelling_passages(result: Evaluation) -> Passages:
    if isinstance(result, ExternalEvaluation):
        frozen = f"We applied a frozen model ({result.model.description}), with no further fitting."
        yield Methods.MODEL, paragraph(frozen, result.decoding)
        yield Methods.VALIDATION, _external_design(result)
    else:
        yield Methods.MODEL, paragraph(_model(result), _mirroring(result), _output(result))
        yield Methods.VALIDATION, paragraph(_design(result), _checkpoint(result))
        yield Methods.VALIDATION, _other_protocols(result)
    yield Methods.MEASURES, paragraph(result.task.in_methods(result.level), _intervals(result))
    is_network = bool(result.folds) and model_tags(result.model.estimator).network
    yield Methods.SOFTWARE, software(result.seed, is_network=is_network)


def has_intervals(result: Evaluation) -> bool:
    return len(result.tested.scores.people) > 1 and not result.protocols[result.headline].inflated


def compared_protocols(result: Evaluation) -> list[str]:
    """Name the tests that stand beside the primary one, and have no heading of their own."""
    return [
        name
        for name, tested in result.predictions.items()
        if result.folds and tested is not result.tested and not result.protocols[name].groups
    ]


def design_of(result: Evaluation, name: str) -> str:
    """Finish “accuracy was 97%”."""
    protocol = result.protocols[name]
    is_shared = result.predictions[name].shares_people and not protocol.personal
    design = protocol.design or f"in the test “{protocol.title}”"
    return design + " (with the same people on both sides)" * is_shared


def _model(result: Evaluation) -> str:
    copies = "Copies were made of training windows only, and none was tested."
    return paragraph(
        f"The model was {result.model.description}.", copies * bool(result.model.augmentations)
    )


def _mirroring(result: Evaluation) -> str:
    if not (mirroring := result.mirroring):
        return ""
    pairs = listing(f"“{a}” and “{b}”" for a, b in mirroring.pairs.items() if a < b)
    return paragraph(
        "Mirroring was meant to make the prediction independent of the side of the body.",
        f"Classes that differ only by side ({pairs}) were not mirrored." if pairs else "",
    )


def _output(result: Evaluation) -> str:
    task = result.task
    if isinstance(task, Events):
        return (
            "Windows that partly overlapped an event were tested but not trained on. An alarm was "
            "raised when the mean log-odds of the latest windows passed a threshold, chosen on "
            f"held-out training people for {task.false_alarms:g} false alarms an hour."
        )
    if task.estimator_type == "classifier":
        return "The model scored each class, and predicted the one with the highest score."
    return "The model’s output was a continuous estimate."


def _design(result: Evaluation) -> str:
    tested, protocol = result.tested, result.protocols[result.headline]
    if protocol.inflated:
        return (
            f"The model was tested in {tested.n_folds} shuffled splits, which say nothing of new "
            f"people. {result.skipped[NEW_SUBJECT.name]}"
        )
    design = f"{tested.n_folds}-fold cross-validation with whole people held out"
    if tested.n_folds == len(tested.scores.people):
        design = "leave-one-subject-out cross-validation"
    if result.windows.one_label_each:
        kinds = "by class" if tested.scores.per_class else "at the median"
        design = f"{tested.n_folds} folds of whole people, stratified {kinds}"
    design = protocol.design or design
    if tested.n_folds == 1:
        design = f"one split that held out {count(len(tested.scores.people), 'person', 'people')}"
    sizes = [len(np.unique(result.windows.person_codes[fold.train])) for fold in result.folds]
    fewest = f"{min(sizes):,} to " * (min(sizes) < max(sizes))
    return (
        f"Performance on new people, the primary analysis, was estimated by {design}. Every step "
        f"that learns from data was fitted on the {fewest}"
        f"{count(max(sizes), 'training person', 'training people')} of a split alone."
    )


def _checkpoint(result: Evaluation) -> str:
    fold = result.folds[0]
    if not len(held := getattr(fold.estimator, "validation_rows_", ())):
        return ""
    people = len(np.unique(result.windows.person_codes[fold.train[held]]))
    return (
        "The network’s checkpoint was chosen on training data that it did not learn from, which "
        f"in the first split came from {count(people, 'person', 'people')}."
    )


def _other_protocols(result: Evaluation) -> str:
    others = [design_of(result, name) for name in compared_protocols(result)]
    if not others:
        return ""
    return f"For comparison only, we also measured performance {listing(others, most=len(others))}."


def _external_design(result: ExternalEvaluation) -> str:
    return paragraph(
        "This was an external validation: all of the data was test data.",
        result.own
        and "For comparison with the model’s own study, it was also scored as it had been there.",
    )


def _intervals(result: Evaluation) -> str:
    if not has_intervals(result):
        return ""
    return (
        "Since one person’s windows are not independent, the person was the unit of inference. "
        f"Intervals are 95% intervals from a Bayesian bootstrap of people ({RESAMPLES:,} draws), "
        "widened by adding one hypothetical person who fares worse for the lower bound, and one "
        "who fares better for the upper. Differences were paired by person."
    )


def software(seed: int, *, is_network: bool = False) -> str:
    libraries = _LIBRARIES | ({"PyTorch": "torch"} if is_network else {})
    versions = listing(f"{title} {version(name)}" for title, name in libraries.items())
    return (
        f"Analyses used Kinetrust {__version__} with seed {seed}, under Python "
        f"{platform.python_version()} with {versions}."
    )
