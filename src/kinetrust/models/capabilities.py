"""What a model can do: its tags, and the functions that explain, export and store it."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Generic, NamedTuple, TypeVar

from kinetrust.models.privacy import Guarantee
from kinetrust.tasks.predictions import Estimator

_Result = TypeVar("_Result")


class Dispatcher(Generic[_Result]):
    """`functools.singledispatch` that also takes a class's dotted name, and never imports it."""

    def __init__(self, default: Callable[..., _Result]) -> None:
        self._dispatch = singledispatch(default)
        self._by_name: dict[str, Callable[..., _Result]] = {}

    def register(self, *kinds: type | str) -> Callable[..., Any]:
        def add(function: Callable[..., _Result]) -> Callable[..., _Result]:
            for kind in kinds:
                if isinstance(kind, str):
                    self._by_name[kind] = function
                else:
                    self._dispatch.register(kind, function)
            return function

        return add

    def __call__(self, model: Estimator, *arguments: Any) -> _Result:
        # No instance of a class exists before its module is imported.
        for path, function in self._by_name.copy().items():
            module, _, name = path.rpartition(".")
            if kind := getattr(sys.modules.get(module), name, None):
                self._dispatch.register(kind, function)
                self._by_name.pop(path, None)
        return self._dispatch(model, *arguments)


@dataclass(frozen=True, kw_only=True)
class ModelTags:
    """What Kinetrust needs to know of a model, beyond scikit-learn's own tags.

    Parameters
    ----------
    reads
        The feature set that it is made for.
    gives_scores
        Its outputs are those of `decision_function`, and not probabilities.
    predicts_likeliest
        `predict` gives the class of the largest probability.
    from_sums
        It is linear, and fits folds from sums: see `LinearDiscriminant.fit_folds`.
    network
        It is a `Network`, which holds out people to choose its checkpoint and calibration.
    costly
        One fit takes all cores or a GPU, so fits run in turn, and on all people only for export.
    federated, guarantee
        Clients train it, and the differential privacy of one fit.
    keeps_rows
        It holds training rows, so it is exported only on request.
    prediction_cost
        Multiplications for one row, where they are many. Fewer windows are then explained.

    Examples
    --------
    >>> kt.ModelTags(costly=True).reads
    'auto'
    """

    reads: str = "auto"
    gives_scores: bool = False
    predicts_likeliest: bool = False
    from_sums: bool = False
    network: bool = False
    costly: bool = False
    federated: bool = False
    guarantee: Guarantee | None = None
    keeps_rows: bool = False
    prediction_cost: float = 0


class Storage(NamedTuple):
    """A fitted model as named arrays, and back. `load` checks them, and runs no code of theirs.

    A file names the storage by its key in `STORAGES`. Bytes go as an array of `numpy.uint8`.
    """

    dump: Callable[[Estimator], Mapping[str, Any]]
    load: Callable[[Mapping[str, Any]], Estimator]


def parts_of(model: Estimator) -> list[Estimator]:
    """Give the estimators among a model's settings, at any depth."""
    settings = model.get_params().values() if hasattr(model, "get_params") else ()
    return [part for part in settings if hasattr(part, "fit") and not isinstance(part, type)]


def is_linear(model: Estimator) -> bool:
    """A support vector machine's `coef_` is for pairs of classes."""
    return hasattr(model, "coef_") and not hasattr(model, "support_")


def conventional_tags(model: Estimator) -> ModelTags:
    """Read an unregistered model's tags from scikit-learn's conventions, and from its parts."""
    parts = [model_tags(part) for part in parts_of(model)]
    # A support vector costs about ten times as much as a neighbour, which BLAS compares.
    scanned = getattr(model, "n_samples_fit_", 0) + 10 * len(getattr(model, "support_", ()))
    return ModelTags(
        # A linear model is often so sure that its probabilities round to 0 and 1.
        gives_scores=hasattr(model, "decision_function")
        and (is_linear(model) or not hasattr(model, "predict_proba")),
        costly=any(part.costly for part in parts),
        federated=any(part.federated for part in parts),
        prediction_cost=scanned * getattr(model, "n_features_in_", 1),
    )


model_tags: Dispatcher[ModelTags] = Dispatcher(conventional_tags)
# The built-in members are in attribution/, deployment/estimators.py and storing.py.
exact_explainer: Dispatcher[Any] = Dispatcher(lambda model, background: None)
onnx_outputs: Dispatcher[Any] = Dispatcher(lambda model, x, examples: None)
storage_name: Dispatcher[str] = Dispatcher(lambda model: "")
STORAGES: dict[str, Storage] = {}


def register_storage(kind: type | str, storage: Storage) -> None:
    name = kind.rpartition(".")[2] if isinstance(kind, str) else kind.__name__
    STORAGES[name] = storage
    storage_name.register(kind)(lambda model: name)
