"""Checks an explanation: replacing what it calls important must move the prediction most."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from kinetrust.attribution.judging import judge, rankings
from kinetrust.attribution.mixing import swap_in_turn
from kinetrust.core.arrays import Floats, Ints, rows_by_code
from kinetrust.core.cluster import remotely
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator
from kinetrust.core.explanation import Explanation
from kinetrust.core.features import group_features
from kinetrust.core.parallel import in_threads
from kinetrust.core.verification import Verification
from kinetrust.models.anatomy import affordable_predictions
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.models.networks import taking_turns
from kinetrust.models.predicting import for_all_classes, probabilities
from kinetrust.scoring.splits import sample_evenly

_USUAL_K, _WIDE_K = 10, 40
_LEAST_MOVE = 1e-3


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
    training window: the groups that most support the predicted class, those nearest to zero,
    and `draws` random sets. The explanation is ``supported`` when the 95% interval over people of
    the first area less the random area lies above zero.

    Parameters
    ----------
    max_k
        The most groups to replace; never more than half of them. By default 10, or 40 for a model
        of features that 10 do not move.
    max_windows
        By default 2,000 for the default linear model and at most 300 for any other, taken
        evenly from all people.
    edge_rule, epsilon
        A graph network is also checked by changing the self-loops of 1 to `max_k` key points.
        ``mask`` sets them to 1e-5, ``scale`` multiplies them by `epsilon`, and ``authors`` moves
        them away from zero by `epsilon` times the layer's range. None leaves that check out.
    seed
        By default, the evaluation's.
    """
    if not isinstance(why, Explanation):
        raise InputError(f"verify takes the result of kt.explain, not {type(why).__name__}.")
    may_widen, max_k = max_k is None and not why.course, _USUAL_K if max_k is None else max_k
    if min(max_k, draws, 1 if max_windows is None else max_windows) < 1:
        raise InputError("max_k, draws and max_windows must be 1 or more.")
    result = why.evaluation
    seed = result.seed if seed is None else seed
    predictions, x = result.predictions[why.protocol], result.features.values
    groups, group_codes = group_features(why.features if why.course else result.features.features)
    n_steps = max(1, min(max_k, len(groups) // 2))
    limit = max_windows or _affordable_windows(why, (2 + draws) * n_steps)
    people = result.windows.person_codes[why.rows]
    chosen = sample_evenly(people, limit, np.random.default_rng(seed))
    fold_codes = predictions.fold_codes[np.searchsorted(predictions.rows, why.rows[chosen])]
    support = why.evidence[chosen] @ why.membership("group")[1]
    # For each window: the top groups, the bottom groups, then the random draws.
    gaps = np.empty((len(chosen), 2 + draws, n_steps))

    def fill(index: int) -> None:
        fold, rng = predictions.folds[index], np.random.default_rng([seed, index])
        places = np.flatnonzero(fold_codes == index)
        orders = rankings(support[places], np.abs(support[places]), draws, rng)[..., :n_steps]
        own, donors = x[why.rows[chosen[places]]], x[rng.choice(fold.train, len(places))]
        n_classes, predicted = len(result.windows.classes), why.predicted[chosen[places]]
        before = probabilities(fold.estimator, own, n_classes)[:, None, None]
        if why.course:
            after = _replaced_in_signal(why, fold.estimator, own, donors, orders, group_codes)
        else:
            after = replaced_probabilities(
                fold.estimator, own, donors, orders, group_codes, n_classes
            )
        gaps[places] = np.abs(after - before)[np.arange(len(places)), :, :, predicted]

    indices = np.unique(fold_codes).tolist()
    with taking_turns(result.model.estimator):
        list(in_threads(fill, indices, step="Checking the explanation", jobs=jobs))
    check = judge(
        gaps,
        people[chosen],
        n_windows=len(chosen),
        n_groups=len(groups),
        action="replacing",
        noun="features",
        seed=seed,
    )
    if check.verdict == "not-supported" and _mostly_unmoved(gaps, people[chosen]):
        if may_widen and n_steps < len(groups) // 2:
            return verify(
                why, max_k=_WIDE_K, draws=draws, max_windows=max_windows, seed=seed, jobs=jobs
            )
        reason = (
            f"The model is so sure that replacing {n_steps} groups of features hardly moves it."
        )
        check = replace(check, verdict="inconclusive", reason=reason)
    if not (edge_rule and why.course and why.course.components):
        return check
    from kinetrust.attribution.deep.edges import check_edges

    edges = check_edges(
        why, chosen, rule=edge_rule, epsilon=epsilon, max_k=max_k, draws=draws, seed=seed
    )
    return replace(check, edges=edges)


def _mostly_unmoved(gaps: Floats, people: Ints) -> bool:
    """Whether for most people neither the top groups nor random ones change the probability."""
    moves = np.maximum(gaps[:, 0, -1], gaps[:, 2:, -1].mean(axis=1))
    return bool(np.median([moves[own].mean() for own in rows_by_code(people)]) < _LEAST_MOVE)


def _affordable_windows(why: Explanation, passes: int) -> int:
    result = why.evaluation
    estimator = result.predictions[why.protocol].folds[0].estimator
    if why.course:
        from kinetrust.attribution.deep.networks import affordable_windows

        return affordable_windows(estimator, result.features.values, passes)
    if isinstance(result.model.estimator, LinearDiscriminant):
        return 2000
    return min(300, max(60, affordable_predictions(estimator) // passes))


def _replaced_in_signal(
    why: Explanation, network: Estimator, x: Floats, donors: Floats, orders: Ints, group_codes: Ints
) -> Floats:
    from kinetrust.attribution.deep.inputs import InputMap
    from kinetrust.attribution.deep.perturbing import with_inputs_replaced

    known: Floats = np.ones((*orders.shape, 1))
    if len(network.classes_) > 1:
        known = with_inputs_replaced(
            network, InputMap.of(why.evaluation), x, donors, orders, group_codes
        )
    return for_all_classes(known, network.classes_, len(why.evaluation.windows.classes))


def replaced_probabilities(
    estimator: Estimator, x: Floats, donors: Floats, orders: Ints, group_codes: Ints, n_classes: int
) -> Floats:
    """For `orders` shaped (rows, trials, steps), give (rows, trials, steps, classes)."""
    n_rows, n_trials, n_steps = orders.shape
    if isinstance(estimator, LinearDiscriminant):
        # Each group shifts the scores by a fixed amount, so no row needs to be built.
        differences = donors.astype(float) - x
        members = (group_codes == group for group in range(group_codes.max() + 1))
        shifts = np.stack([differences[:, m] @ estimator.coef_[:, m].T for m in members], axis=1)
        moved = shifts[np.arange(n_rows)[:, None, None], orders].cumsum(axis=2)
        known = softmax(estimator.class_scores(x)[:, None, None] + moved, axis=-1)
        return for_all_classes(known, estimator.classes_, n_classes)
    return remotely(
        swap_in_turn,
        lambda mixed: probabilities(estimator, mixed, n_classes),
        np.repeat(x, n_trials, axis=0),
        np.repeat(donors, n_trials, axis=0),
        orders.reshape(-1, n_steps),
        group_codes,
    ).reshape(n_rows, n_trials, n_steps, n_classes)
