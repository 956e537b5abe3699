"""Checks an explanation: replacing what it calls important must weaken the prediction most."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from kinetrust.attribution.explanation import Explanation, with_every_class
from kinetrust.attribution.faithfulness import (
    assess_faithfulness,
    group_evidence,
    mean_by_person,
    rankings,
    with_edges,
)
from kinetrust.attribution.substitution import swap_in_turn
from kinetrust.attribution.verification import Measure, Verification
from kinetrust.data.features import group_features
from kinetrust.data.splits import sample_evenly
from kinetrust.models.capabilities import model_tags
from kinetrust.models.introspection import affordable_predictions
from kinetrust.models.networks import taking_turns
from kinetrust.models.predicting import estimates, logits, probabilities
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.cluster import remotely
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.predictions import Estimator

_USUAL_K, _WIDE_K = 10, 40
_LEAST_MOVE = 1e-3
# Log-odds come from logits, because a sure model's probabilities round to 0 and 1.
_OUTPUTS: dict[Measure, Callable[[Estimator, Floats, int], Floats]] = {
    "probability": probabilities,
    "log-odds": logits,
    "amount": lambda regressor, x, _: estimates(regressor, x),
}


def verify(
    why: Explanation,
    *,
    max_k: int | None = None,
    draws: int = 30,
    max_windows: int | None = None,
    edge_rule: str | None = "mask",
    epsilon: float = 0.35,
    seed: int | None = None,
    jobs: int | None = None,
) -> Verification:
    """Find out whether an explanation is true of the model.

    In each held-out window, 1 to `max_k` groups of features take their values from a random
    training window of another class: the groups that most support the predicted class, those
    nearest to zero, and those that `draws` shuffled copies of the explanation rank highest. It is
    ``supported`` when, by 95% intervals over people, its groups lower the predicted class's
    probability, and lower it more than those of every copy do.

    For an amount, the groups are those that most push the estimate away from the average, the
    training window comes from the average's other side, and the estimate must move back.

    Parameters
    ----------
    why
        What `explain` returned.
    max_k
        The most groups to replace; never more than half of them. By default 10; a model that is
        too sure for that is checked again in log-odds, with 40 if it reads features.
    draws
        Two thirds of the copies have their values shuffled across features, and the rest across
        windows. There is at least one of each. Fewer copies are easier to beat by luck.
    max_windows
        By default 2,000 for the default linear model and at most 300 for any other, taken
        evenly from all people.
    edge_rule, epsilon
        A graph network of classes is also checked by changing the self-loops of 1 to `max_k` key
        points. ``mask`` sets them to 1e-5, ``scale`` multiplies them by `epsilon`, and ``authors``
        moves them away from zero by `epsilon` times the layer's range. None leaves that check out.
    seed
        By default, the evaluation's.
    jobs
        Threads to use; all cores by default.

    Returns
    -------
    Verification
        The verdict, its reason, and the curves behind it.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=5, seconds_per_class=10))
    >>> kt.verify(kt.explain(kt.evaluate(windows)), max_k=3).pgi.shape
    (3,)
    """
    if not isinstance(why, Explanation):
        raise InputError(f"verify takes the result of kt.explain, not {type(why).__name__}.")
    if min(draws, *(1 if limit is None else limit for limit in (max_k, max_windows))) < 1:
        raise InputError("max_k, draws and max_windows must be 1 or more.")
    seed = why.evaluation.seed if seed is None else seed
    attempt = partial(_check_inputs, why, draws, max_windows, seed, jobs)
    if why.is_amount:
        return _unless_guessing(attempt(max_k or _USUAL_K, "amount")[0], why)
    check, chosen, moves = attempt(max_k or _USUAL_K, "probability")
    if check.verdict == "not-supported" and max_k is None and np.median(moves) < _LEAST_MOVE:
        check, chosen, moves = attempt(_USUAL_K if why.course else _WIDE_K, "log-odds")
    people = why.evaluation.windows.person_codes[why.rows[chosen]]
    if check.verdict == "not-supported" and np.median(mean_by_person(moves, people)) < _LEAST_MOVE:
        groups = f"{len(check.pgi)} groups of features"
        reason = f"The model is so sure that replacing {groups} hardly moves it."
        check = replace(check, verdict="inconclusive", reason=reason)
    if not (edge_rule and why.course and why.course.components):
        return _unless_guessing(check, why)
    from kinetrust.attribution.deep.edges import check_edges

    edges = check_edges(
        why,
        chosen if max_windows else with_every_class(why.evaluation, why.rows, chosen),
        rule=edge_rule,
        epsilon=epsilon,
        max_k=max_k or _USUAL_K,
        draws=draws,
        seed=seed,
    )
    edges = replace(edges, check=_unless_guessing(edges.check, why))
    return with_edges(_unless_guessing(check, why), edges)


def _unless_guessing(check: Verification, why: Explanation) -> Verification:
    """A faithful account of a model that has learnt nothing would be read as a result."""
    if check.verdict != "supported" or why.evaluation.beats_guessing:
        return check
    reason = "The explanation fits the model, but the model is not reliably better than guessing."
    return replace(check, verdict="inconclusive", reason=reason)


def _check_inputs(
    why: Explanation,
    draws: int,
    max_windows: int | None,
    seed: int,
    jobs: int | None,
    max_k: int,
    measure: Measure,
) -> tuple[Verification, Ints, Floats]:
    """Give the check, the places of its windows, and how far each moved at the last step."""
    result, rng = why.evaluation, np.random.default_rng(seed)
    predictions, x = result.predictions[why.protocol], result.features.values
    groups, group_codes = group_features(why.features if why.course else result.features.features)
    n_steps, n_classes = max(1, min(max_k, len(groups) // 2)), why.values.shape[2]
    limit = max_windows or _affordable_windows(why, (2 + draws) * n_steps)
    people = result.windows.person_codes[why.rows]
    chosen = sample_evenly(people, limit, rng)
    fold_codes = predictions.fold_codes[np.searchsorted(predictions.rows, why.rows[chosen])]
    each_class = np.eye(n_classes, dtype=np.float32)
    contrasts = why.toward_decision(np.broadcast_to(each_class, (len(people), *each_class.shape)))
    # What supports an estimate under the average is what lowers it.
    signs = np.where(why.is_amount & (why.outputs < why.base)[:, 0], -1, 1).astype(np.float32)
    contrasts = contrasts * signs[:, None]
    support = group_evidence(
        why.values[chosen], contrasts[chosen], why.membership("group")[1], draws, rng
    )
    if not np.isfinite(support[:, 0]).all():
        raise InputError("The explanation holds values that are not finite numbers.")
    orders = rankings(support, np.abs(support[:, 0]), n_steps, rng)
    falls, targets = np.empty(orders.shape), result.task.targets(result.windows)

    def fill(index: int) -> None:
        fold, places = predictions.folds[index], np.flatnonzero(fold_codes == index)
        tested, predicted = x[why.rows[chosen[places]]], why.decisions[chosen[places]]
        sides, truth = predicted, targets
        if why.is_amount:
            sides = (signs[chosen[places]] > 0).astype(int)
            truth = targets > targets[fold.train].mean()
        donors = x[_donors(fold.train, truth, sides, np.random.default_rng([seed, index]))]
        trials = (fold.estimator, tested, donors, orders[places], group_codes, n_classes, measure)
        after = _replaced_in_signal(why, *trials) if why.course else replaced_outputs(*trials)
        before = _OUTPUTS[measure](fold.estimator, tested, n_classes)[:, None, None]
        falls[places] = _of_class(before, predicted, measure) - _of_class(after, predicted, measure)
        falls[places] *= signs[chosen[places], None, None]

    indices = np.unique(fold_codes).tolist()
    with taking_turns(result.model.estimator):
        list(in_threads(fill, indices, step="Checking the explanation", jobs=jobs))
    check = assess_faithfulness(
        falls,
        people[chosen],
        n_windows=len(chosen),
        n_groups=len(groups),
        action="replacing",
        noun="features",
        measure=measure,
    )
    last = np.abs(falls[..., -1])
    return check, chosen, np.maximum(last[:, 0], last[:, 2:].mean(axis=1))


def _donors(train: Ints, truth: Ints, predicted: Ints, rng: np.random.Generator) -> Ints:
    """Draw a training window of another class for each prediction.

    One of the same class would put back the evidence that is taken away.
    """
    donors = np.empty(len(predicted), dtype=int)
    for places in rows_by_code(predicted):
        others = train[truth[train] != predicted[places[0]]]
        donors[places] = rng.choice(others if others.size else train, len(places))
    return donors


def _of_class(outputs: Floats, codes: Ints, measure: Measure) -> Floats:
    """From `_OUTPUTS` shaped (rows, trials, steps, classes), give one class's in each row."""
    watched = outputs[np.arange(len(codes)), :, :, codes]
    if measure != "log-odds":
        return watched
    is_watched = np.arange(outputs.shape[3]) == codes[:, None, None, None]
    others = np.where(is_watched, -np.inf, outputs)
    # A fold that knows one class has no others, and its odds must stay finite.
    return watched - np.nan_to_num(logsumexp(others, axis=3), neginf=0)


def _affordable_windows(why: Explanation, passes: int) -> int:
    result = why.evaluation
    estimator = result.predictions[why.protocol].folds[0].estimator
    if why.course:
        from kinetrust.attribution.deep.networks import affordable_windows

        return affordable_windows(estimator, result.features.values, passes)
    if model_tags(result.model.estimator).from_sums:
        return 2000
    return min(300, max(60, affordable_predictions(estimator) // passes))


def _replaced_in_signal(
    why: Explanation,
    network: Estimator,
    x: Floats,
    donors: Floats,
    orders: Ints,
    group_codes: Ints,
    n_classes: int,
    measure: Measure,
) -> Floats:
    from kinetrust.attribution.deep.inputs import InputMap
    from kinetrust.attribution.deep.perturbing import with_inputs_replaced

    if not why.is_amount and len(network.classes_) == 1:
        return _OUTPUTS[measure](network, x, n_classes)[:, None, None]
    scores = with_inputs_replaced(
        network, InputMap.of(why.evaluation), x, donors, orders, group_codes
    )
    return _from_scores(scores, network, n_classes, measure)


def _from_scores(scores: Floats, model: Estimator, n_classes: int, measure: Measure) -> Floats:
    if measure == "amount":
        return scores
    logits = np.full((*scores.shape[:-1], n_classes), -np.inf)
    logits[..., model.classes_] = scores
    return softmax(logits, axis=-1) if measure == "probability" else logits


def replaced_outputs(
    estimator: Estimator,
    x: Floats,
    donors: Floats,
    orders: Ints,
    group_codes: Ints,
    n_classes: int,
    measure: Measure,
) -> Floats:
    """For `orders` shaped (rows, trials, steps), give `_OUTPUTS` (rows, trials, steps, classes)."""
    n_rows, n_trials, n_steps = orders.shape
    if model_tags(estimator).from_sums:
        # Each group shifts the scores by a fixed amount, so no row needs to be built.
        differences = donors.astype(float) - x
        weights = np.atleast_2d(estimator.coef_)
        n_groups, n_outputs = group_codes.max() + 1, len(weights)
        cells = group_codes[:, None] * n_outputs + np.arange(n_outputs)
        starts = np.arange(len(cells) + 1) * n_outputs
        by_group = csr_array((weights.T.ravel(), cells.ravel(), starts))
        shifts = (differences @ by_group).reshape(n_rows, n_groups, n_outputs)
        moved = shifts[np.arange(n_rows)[:, None, None], orders].cumsum(axis=2)
        scores = (x @ weights.T + estimator.intercept_)[:, None, None] + moved
        return _from_scores(scores, estimator, n_classes, measure)
    return remotely(
        swap_in_turn,
        lambda mixed: _OUTPUTS[measure](estimator, mixed, n_classes),
        np.repeat(x, n_trials, axis=0),
        np.repeat(donors, n_trials, axis=0),
        orders.reshape(-1, n_steps),
        group_codes,
    ).reshape(n_rows, n_trials, n_steps, n_classes)
