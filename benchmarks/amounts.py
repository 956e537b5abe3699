"""For amounts: how often intervals hold, and how often noise beats the baseline."""

import numpy as np

import kinetrust as kt
from benchmarks.honesty import PEOPLE, rows
from kinetrust.models.fitting import fit_fold
from kinetrust.tasks.levels import unit_means
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.regression import Regression

# Windows a label. Each person has 12 windows in 3 recordings.
LEVELS = {"window": 1, "recording": 4, "person": 12}
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
}
GRADES = Ordinal(grades={str(grade): float(grade) for grade in range(5)})


def draw(rng, shape, n_people, per_person):
    """Give values of variance 1, half of which belongs to the person."""
    own, rest = SHAPES[shape](rng, n_people), SHAPES[shape](rng, n_people * per_person)
    return own if per_person == 1 else (own.repeat(per_person) + rest) / np.sqrt(2)


def as_grades(values):
    return (2 + values).round().clip(0, 4)


def score_coverage(level, shape, n_people, runs, *, error=0.5, ordinal=False, seed=0):
    """Give how often each metric's 95% interval holds its value among 20,000 people."""
    rng, each = np.random.default_rng([seed, n_people]), 12 // LEVELS[level]

    def scores(n, run):
        truth = draw(rng, shape, n, each).round(2)
        predicted = truth / (1 + error**2) + error * draw(rng, shape, n, each)
        task, truth, predicted = (
            (GRADES, as_grades(truth), 2 + predicted)
            if ordinal
            else (Regression(), truth, predicted)
        )
        return task, truth, predicted, run

    def scored(task, truth, predicted, run, people):
        return task.score(rows(truth, people), np.arange(len(truth)), predicted, run).overall

    # As one person, so that no time goes into intervals.
    true = scored(*scores(20_000, 0), np.zeros(20_000 * each, dtype=int))
    people = np.arange(n_people).repeat(each)
    found = [scored(*scores(n_people, run), people) for run in range(runs)]
    return {
        name: np.mean([not (f[name].low > value or f[name].high < value) for f in found])
        for name, (value, _, _) in true.items()
    }


def cohort(rng, level, shape, n_people, signal):
    """Ten features follow the amount by `signal`, and each person has their own level in them."""
    people = np.arange(n_people).repeat(12)
    amounts = draw(rng, shape, n_people, 12 // LEVELS[level]).repeat(LEVELS[level])
    values = SHAPES[shape](rng, (n_people, 10))[people] + 0.5 * rng.normal(size=(len(people), 10))
    windows = rows(amounts, people, values + signal * amounts[:, None])
    return kt.Windows(**vars(windows) | {"recordings": (np.arange(len(people)) // 4).astype(str)})


def prediction_coverage(level, shape, n_people, runs, seed=0):
    """Give the share of new people that the 90% intervals cover, by window and at the level.

    The first row is what runs measure. The second is the final model's, on 200 more people.
    """
    rng, found = np.random.default_rng([seed, n_people]), []
    for run in range(runs):
        windows, new = (cohort(rng, level, shape, n, 0.5) for n in (n_people, 200))
        result = kt.evaluate(windows, "linear", task="regression", protocols=[], seed=run, jobs=1)
        conformal, x = result.conformal, windows.table.values
        model = fit_fold(result.model.estimator, x, windows.amounts, windows.person_codes, run)
        errors, everyone = model.predict(new.table.values) - new.amounts, np.arange(len(new))
        found.append(
            [
                [
                    conformal.covered[each].value,
                    np.mean(
                        abs(unit_means(new, each, everyone, errors)[1])
                        <= conformal.half_widths[each]
                    ),
                ]
                for each in ("window", level)
            ]
        )
    return np.mean(found, axis=0).T


def noise(level, shape, n_people, runs, *, task="regression", seed=0):
    """Give how often features that say nothing of the amount beat the baseline."""
    rng, passed = np.random.default_rng([seed, n_people]), []
    for run in range(runs):
        windows = cohort(rng, level, shape, n_people, 0)
        if task == "ordinal":
            windows = kt.Windows(
                **vars(windows) | {"labels": as_grades(windows.labels.astype(float)).astype(str)}
            )
        if len(windows.classes) > 1:
            result = kt.evaluate(
                windows, "linear", task=task, protocols=[], calibrate=False, seed=run, jobs=1
            )
            passed.append(result.beats_guessing)
    return np.mean(passed)


def main(runs=300):
    def show(name, cells):
        print(f"  {name:<52}", *(f"{cell:>14}" for cell in cells), flush=True)

    cases = [(level, shape) for level in LEVELS for shape in SHAPES]
    show("people", PEOPLE)
    for ordinal in (False, True):
        for case in cases:
            held = [
                min(
                    min(score_coverage(*case, n, runs, error=error, ordinal=ordinal).values())
                    for error in (0.3, 1)
                )
                for n in PEOPLE
            ]
            name = "grades" if ordinal else "amounts"
            show(
                f"95% intervals hold, at least: {name}, {', '.join(case)}",
                (f"{h:.1%}" for h in held),
            )
    for task in ("regression", "ordinal"):
        for case in cases:
            passed = (noise(*case, n, runs // 3, task=task) for n in PEOPLE)
            show(f"noise passes: {task}, {', '.join(case)}", (f"{p:.1%}" for p in passed))
    sizes = (12, 20, 30, 60)
    show("people", sizes)
    for case in cases:
        covered = [prediction_coverage(*case, n, runs // 5) for n in sizes]
        for row, name in enumerate(["measured", "final model"]):
            cells = ("{:.1%}, {:.1%}".format(*each[row]) for each in covered)
            show(f"90% intervals cover: {', '.join(case)}, {name}", cells)
