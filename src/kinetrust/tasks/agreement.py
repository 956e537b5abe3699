"""How well estimates agree with amounts. Every metric follows from sums over each person."""

import numpy as np

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.intervals import estimate_over_people
from kinetrust.tasks.predictions import Scores


def score_amounts(
    windows: Windows, rows: Ints, truth: Floats, predicted: Floats, seed: int
) -> Scores:
    people, person = np.unique(windows.person_codes[rows], return_inverse=True)
    centred, errors = truth - truth.mean(), predicted - truth

    def sums(errors: Floats) -> Floats:
        terms = [
            errors**0,
            np.abs(errors),
            errors,
            errors**2,
            centred,
            centred**2,
            centred * errors,
        ]
        return np.column_stack([np.bincount(person, term) for term in terms])

    # An unseen person errs more than the worst one, the more so the fewer there are, or not at all.
    seen, worse = sums(errors), sums(errors * (1 + 4 / len(people)))
    worst, widest = (np.argmax(seen[:, column] / seen[:, 0]) for column in (3, 5))
    unseen = np.array([worse[worst], sums(0 * errors)[widest]])
    unseen *= seen[:, 0].mean() / unseen[:, :1]
    overall = estimate_over_people(seen, unseen, lambda s: _metrics(s, len(rows)), seed)
    by_person = _metrics(seen, seen[:, 0])
    return Scores(overall, tuple(windows.people[code] for code in people), by_person)


def _metrics(sums: Floats, n: int | Floats) -> dict[str, Floats]:
    """R² and the ICC are NaN where the amounts do not vary."""
    absolute, bias, squared, mean, square, product = sums.T[1:] / sums.T[0]
    variance = np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.nan)
    # ICC(A,1) of McGraw and Wong, with the label and the estimate as two raters.
    shared, scattered = variance + product - mean * bias, squared - bias**2
    offset = bias**2 * (1 - 1 / n) - scattered / n
    return {
        "mae": absolute,
        "rmse": np.sqrt(squared),
        "r2": 1 - squared / variance,
        "icc": 2 * shared / (2 * shared + scattered + offset),
    }


def score_grades(
    windows: Windows, rows: Ints, truth: Ints, predicted: Ints, numbers: Floats, seed: int
) -> Scores:
    """Score places in a scale whose grades have these `numbers`."""
    people, person = np.unique(windows.person_codes[rows], return_inverse=True)
    n = len(numbers)
    confusions = np.bincount((person * n + truth) * n + predicted, minlength=len(people) * n * n)
    confusions = confusions.reshape(-1, n, n)
    errors, steps = numbers - numbers[:, None], np.arange(n) - np.arange(n)[:, None]
    terms = [errors**0, np.abs(errors), errors**2, steps == 0, np.abs(steps) <= 1]
    terms += [side**power for side in np.meshgrid(numbers, numbers) for power in (1, 2)]
    by_cell = np.stack(terms, axis=-1).reshape(n * n, -1)
    seen = confusions.reshape(len(people), -1) @ by_cell
    # An unseen person is right about a common grade, or a grade further off than the worst one.
    worst = np.argmax(seen[:, 2] / seen[:, 0])
    true, said = truth[person == worst], predicted[person == worst]
    away = np.where(said == true, np.where(2 * true < n, 1, -1), np.sign(said - true))
    cells = [true * n + np.clip(said + away, 0, n - 1), truth * (n + 1)]
    unseen = np.array([by_cell[each].mean(axis=0) for each in cells]) * seen[:, 0].mean()
    overall = estimate_over_people(seen, unseen, _grade_metrics, seed)
    by_person = _grade_metrics(seen)
    del by_person["weighted_kappa"]
    names = tuple(windows.people[code] for code in people)
    return Scores(overall, names, by_person, confusions=confusions)


def _grade_metrics(sums: Floats) -> dict[str, Floats]:
    absolute, squared, exact, near, said, said_squared, true, true_squared = sums.T[1:] / sums.T[0]
    by_chance = said_squared + true_squared - 2 * said * true
    return {
        "mae": absolute,
        "weighted_kappa": 1 - squared / np.where(by_chance > 1e-12, by_chance, np.nan),
        "accuracy": exact,
        "within_one": near,
    }
