"""How an explanation shifts with the protocol, beside how it shifts with the seed."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from kinetrust.attribution.explain import explain
from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.methods import explains_amount
from kinetrust.attribution.shift import Agreement, Shift
from kinetrust.data.splits import sample_evenly
from kinetrust.models.choosing import wants_network
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.predictions import Estimator
from kinetrust.validation.evaluate import repeat_protocols
from kinetrust.validation.evaluation import Evaluation

_MOST_PAIRS = 12


def explanation_shift(
    result: Evaluation,
    *,
    protocols: tuple[str, str] = ("new_subject", "mixed"),
    subject: str | None = None,
    top: int = 20,
    of: str = "decision",
    max_windows: int | None = None,
    jobs: int | None = None,
) -> Shift:
    """Explain the same windows under two protocols, and see how far the explanations agree.

    Each protocol is also repeated with the next seed. Only a disagreement beyond that between
    two seeds is a shift.

    Parameters
    ----------
    result, protocols
        What `evaluate` returned, and two of the protocols that it ran.
    subject
        Whose windows to show in pairs; by default, the person whose score differs most.
    top
        How many of the leading features to compare; never more than half of them.
    of
        What importance is measured on; see `Explanation.importance`.
    max_windows
        By default 1,500, or fewer where the model is explained by sampling.
    jobs
        Threads to use; all cores by default.

    Returns
    -------
    Shift
        The agreement between the protocols, beside that between seeds.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=5, seconds_per_class=10))
    >>> kt.explanation_shift(kt.evaluate(windows)).protocols
    ('new_subject', 'mixed')
    """
    check_shift(result.model.estimator)
    usable = [name for name, tested in result.predictions.items() if tested.folds]
    if len(set(protocols)) != 2 or not set(protocols) <= set(usable):
        raise InputError(f"A shift compares two of the protocols that were run: {listing(usable)}.")
    rows = np.intersect1d(
        result.predictions[protocols[0]].rows, result.predictions[protocols[1]].rows
    )
    subject, paired = _choose_pairs(result, protocols, rows, subject)
    if max_windows is None:
        trial = explain(result, protocol=protocols[0], rows=rows[:1], jobs=jobs)
        max_windows = 40 if trial.method == "sampling" else 1500
    rng = np.random.default_rng(result.seed)
    rows = np.union1d(
        paired, rows[sample_evenly(result.windows.person_codes[rows], max_windows, rng)]
    )
    first = explain(result, protocol=protocols[0], rows=rows, jobs=jobs)

    def explain_alike(evaluation: Evaluation, protocol: str) -> Explanation:
        # Every explanation answers the same question: why the first one's decision?
        why = explain(evaluation, protocol=protocol, rows=rows, jobs=jobs)
        return replace(why, predicted=first.predicted, rivals=first.rivals)

    def weigh(why: Explanation) -> Floats:
        importance = why.importance("feature", of=of)
        places = {name: place for place, name in enumerate(importance.names)}
        order = [places[feature.name] for feature in why.features]
        return (importance.parts if of == "decision" else importance.values)[order]

    pair = first, explain_alike(result, protocols[1])
    weights = np.stack([weigh(why) for why in pair])
    top = max(1, min(top, len(first.features) // 2))
    between_seeds = {}
    again = repeat_protocols(result, protocols, seed=(result.seed + 1) % 2**32, jobs=jobs)
    for protocol, weight in zip(protocols, weights, strict=True):
        # Leaving each person out is the same with any seed.
        is_same = again.predictions[protocol] is result.predictions[protocol]
        other = weight if is_same else weigh(explain_alike(again, protocol))
        between_seeds[protocol] = agreement(weight, other, top)
    places = np.searchsorted(rows, paired)
    contrasts = [[why.contrast(place, first.rival_of(place)) for place in places] for why in pair]
    return Shift(
        evaluation=result,
        protocols=protocols,
        unit=first.unit,
        top=top,
        between_protocols=agreement(weights[0], weights[1], top),
        between_seeds=between_seeds,
        features=first.features,
        importance=weights,
        subject=subject,
        rows=paired,
        predicted=first.predicted[places],
        rivals=tuple(contrast.rival for contrast in contrasts[0]),
        bases=np.array([[contrast.base for contrast in side] for side in contrasts]),
        evidence=np.array([[contrast.values for contrast in side] for side in contrasts]),
    )


def check_shift(model: str | Estimator) -> None:
    if wants_network(model):
        raise InputError(
            "A shift needs the values of every class, and a network is explained for one decision "
            "at a time. Leave it out."
        )


def agreement(first: Floats, second: Floats, top: int) -> Agreement:
    """Compare two importances shaped (features, classes)."""
    totals = [weights.sum(axis=1) for weights in (first, second)]
    leaders = [np.argsort(-total, kind="stable")[:top] for total in totals]
    ranks = [rankdata(total) - (len(total) + 1) / 2 for total in totals]
    spread = np.linalg.norm(ranks[0]) * np.linalg.norm(ranks[1])
    correlation = float(ranks[0] @ ranks[1] / spread) if spread else 1.0
    return Agreement(len(np.intersect1d(leaders[0], leaders[1])), min(correlation, 1.0))


def _choose_pairs(
    result: Evaluation, protocols: tuple[str, str], rows: Ints, subject: str | None
) -> tuple[str, Ints]:
    """Take a person's middle window of each class, then those on which the protocols disagree.

    For an amount, take windows across its range.
    """
    windows = result.windows
    tested = [result.predictions[name] for name in protocols]
    first, second = (side.predicted[np.searchsorted(side.rows, rows)] for side in tested)
    truth, people = windows.class_codes[rows], windows.person_codes[rows]
    gains = result.task.gains(windows, rows, second, first)
    widest = max(rows_by_code(people), key=lambda person: abs(gains[person].mean()))
    subject = windows.people[people[widest[0]]] if subject is None else str(subject)
    places = np.flatnonzero(windows.subjects[rows] == subject)
    if not places.size:
        raise InputError(f"Subject {subject!r} is not tested by both {listing(protocols)}.")
    kinds = truth[places] + (first != second)[places] * len(windows.classes)
    if explains_amount(result):
        ranks = result.task.targets(windows)[rows[places]].argsort(kind="stable").argsort()
        kinds = ranks * _MOST_PAIRS // len(places)
    picks = [members[len(members) // 2] for members in rows_by_code(kinds)]
    return subject, np.sort(rows[places[picks[-_MOST_PAIRS:]]])
