"""Explains held-out windows, each by the model that never saw it."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kinetrust.attribution.explanation import Explanation, choose_examples, with_every_class
from kinetrust.attribution.methods import Method, exact_method, explains_amount, sampling_method
from kinetrust.data.splits import sample_evenly
from kinetrust.models.capabilities import model_tags
from kinetrust.models.predicting import known_outputs
from kinetrust.runtime.errors import InputError, NoRuleError
from kinetrust.runtime.parallel import in_threads, in_turn
from kinetrust.runtime.text import listing
from kinetrust.validation.evaluation import Evaluation

if TYPE_CHECKING:
    from kinetrust.attribution.deep.networks import NetworkMethod

# By default, no more values than this are held: 256 MB.
_MOST_VALUES = 2**26
# Where not all windows fit, this many give the shares to a few tenths of a point.
_SAMPLE = 3000


def explain(
    result: Evaluation,
    *,
    protocol: str | None = None,
    rows: ArrayLike | None = None,
    max_windows: int | None = None,
    sample_over: str | None = None,
    walks: int = 8,
    background: int = 32,
    seed: int | None = None,
    jobs: int | None = None,
) -> Explanation:
    """Find out what the model relies on, as SHAP values of held-out windows.

    Linear models, trees and weighted sums of trees are explained exactly, and networks by Deep
    SHAP, or where an operator has no rule, by expected gradients. Any other model is explained by
    sampling over groups of features. The background is always the fold's own training data.

    Parameters
    ----------
    result
        What `evaluate` returned.
    protocol
        Whose folds to explain; ``new_subject`` by default.
    rows
        The windows to explain; they are taken in ascending order.
    max_windows
        Otherwise the most to explain, taken evenly from all people. By default, all if they fit in
        256 MB, and otherwise up to 3,000; for sampling and networks, what takes half a minute.
    sample_over
        ``groups`` or ``features``: sample over these, whatever the model.
    walks
        For sampling: the background windows to which each window is compared.
    background
        For networks: how many training windows to compare with, taken evenly from all classes.
    seed
        By default, the evaluation's.
    jobs
        Threads to use; all cores by default.

    Returns
    -------
    Explanation
        Its `values` are shaped (windows, features, classes), or for an amount (windows, features,
        1), in its own unit.

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=3, seconds_per_class=10)), protocols=[])
    >>> kt.explain(result).method
    'linear'
    """
    if not isinstance(result, Evaluation):
        raise InputError(f"explain takes the result of kt.evaluate, not {type(result).__name__}.")
    if not result.folds:
        raise InputError("A scored model cannot be explained. Explain the result of kt.evaluate.")
    protocol = protocol or result.headline
    kept = [name for name, predictions in result.predictions.items() if predictions.folds]
    if protocol not in kept:
        raise InputError(f"protocol must be {listing(kept, last='or')}; got {protocol!r}.")
    if walks < 2 or min(background, 1 if max_windows is None else max_windows) < 1:
        raise InputError("walks must be 2 or more, and background and max_windows 1 or more.")
    if sample_over not in (None, "groups", "features"):
        raise InputError(f"sample_over must be 'groups' or 'features'; got {sample_over!r}.")
    seed = result.seed if seed is None else seed
    folds = result.predictions[protocol].folds
    run = partial(_explain, result, protocol, rows, max_windows, seed, jobs)
    if sample_over and result.features.values.ndim > 2:
        raise InputError("sample_over is for features, and this network reads the signal itself.")
    if sample_over or not model_tags(result.model.estimator).network:
        exact = None if sample_over else exact_method(result, folds)
        return run(exact or sampling_method(result, folds, sample_over or "groups", walks, seed))
    from kinetrust.attribution.deep.networks import NetworkMethod

    with in_turn():
        try:
            return run(NetworkMethod(result, protocol, background, seed, exact=True))
        except NoRuleError as error:
            note = f"Deep SHAP has no rule for {error.operator}, so these are expected gradients."
            return replace(
                run(NetworkMethod(result, protocol, background, seed, exact=False)), note=note
            )


def _explain(
    result: Evaluation,
    protocol: str,
    rows: ArrayLike | None,
    max_windows: int | None,
    seed: int,
    jobs: int | None,
    method: "Method | NetworkMethod",
) -> Explanation:
    predictions = result.predictions[protocol]
    folds, n_features, is_amount = predictions.folds, len(method.features), explains_amount(result)
    n_classes = 1 if is_amount else len(result.windows.classes)
    if rows is None:
        fitting = _MOST_VALUES // (n_features * n_classes)
        if fitting < len(predictions.rows):
            fitting = min(fitting, _SAMPLE)
        limit = max_windows or min(method.affordable_windows, fitting)
        people = result.windows.person_codes[predictions.rows]
        chosen = sample_evenly(people, limit, np.random.default_rng(seed))
        if max_windows is None:
            chosen = with_every_class(result, predictions.rows, chosen)
        notable = result.task.notable_rows(result.windows, predictions)
        chosen = np.union1d(chosen, np.searchsorted(predictions.rows, notable))
    else:
        chosen = np.flatnonzero(np.isin(predictions.rows, rows))
        if not 0 < len(chosen) == len(np.unique(np.asarray(rows))):
            raise InputError(f"rows must be one or more of the windows that {protocol} tested.")
    explained, fold_codes = predictions.rows[chosen], predictions.fold_codes[chosen]

    # Features lie last in memory, so that one class's values are read at once.
    values = np.empty((len(explained), n_classes, n_features), np.float32).transpose(0, 2, 1)
    errors = np.zeros_like(values) if method.name == "sampling" else None
    base, outputs = np.zeros((2, len(explained), n_classes))
    predicted = predictions.predicted[chosen]
    rivals = np.zeros(len(explained), dtype=int) if is_amount else predicted.copy()
    examples = choose_examples(result, explained, predicted)
    if not isinstance(method, Method):
        method.detailed = explained[examples]

    def fill(index: int) -> None:
        places, known = np.flatnonzero(fold_codes == index), known_outputs(folds[index].estimator)
        cells = np.ix_(places, known)
        if len(known) < max(2, n_classes):
            values[places] = 0
        if len(known) == 1 and not is_amount:
            base[cells] = outputs[cells] = method.unit == "probability"
            return
        found = method.explain(index, explained[places])
        base[cells], outputs[cells] = found.base, found.outputs
        others = np.where(known == predicted[places, None], -np.inf, found.outputs)
        rivals[places] = known[others.argmax(axis=1) if found.rivals is None else found.rivals]
        values.transpose(0, 2, 1)[cells] = found.values.transpose(0, 2, 1)
        if errors is not None and found.errors is not None:
            errors.transpose(0, 2, 1)[cells] = found.errors.transpose(0, 2, 1)

    list(in_threads(fill, np.unique(fold_codes).tolist(), step="Explaining", jobs=jobs))
    return Explanation(
        evaluation=result,
        protocol=protocol,
        method=method.name,
        unit=method.unit,
        rows=explained,
        features=method.features,
        values=values,
        base=base,
        outputs=outputs,
        predicted=predicted,
        rivals=rivals if method.unit == "class score" else None,
        errors=errors,
        course=None if isinstance(method, Method) else method.course(explained),
    )
