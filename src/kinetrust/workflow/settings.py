"""Every option of a run. The command line, `kinetrust.load` and study files all fill these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kinetrust.data.options import Cutting, Reading


def split_commas(entries: Iterable[str]) -> list[str]:
    """An option of several names may be repeated, or have commas between them."""
    return [name.strip() for entry in entries for name in entry.split(",")]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """How to validate and explain.

    Parameters
    ----------
    task
        What the label is: classes, an amount, grades in order, or events. By default the labels
        decide.
    model
        auto (the default), linear, forest, extra-trees, gradient-boosting, decision-tree,
        naive-bayes, knn, logistic, svm, ensemble, vote, stack, or the networks mlp, gru, gcn and
        gcn-large. Give several, as in `linear,forest`, to rank them; the first is reported in full.
    features
        For sensors rich (the default), classic or turn; for skeletons coordination (the default),
        motion or limbs; for whole trials trial; ready for a table's own. Networks read raw, pose or
        pose-full.
    protocols
        Which of same_subject, mixed, official and robustness to run beside new_subject; by default
        all, or for a network only robustness.
    folds
        The most folds of people. By default one person is left out at a time, where affordable;
        a network gets one split. Or a column of sites, for the folds of their federation.
    hold_out
        A column such as site or device. The model is also tested on each of its values in turn,
        having learnt from the others.
    covariates
        Columns to compare movement with, besides age, sex, height, weight, site and device.
    inputs
        Covariates that the model gets as inputs. By default it gets none.
    prevalence
        For two classes, the share of cases among those it will be used on, for predictive values.
    permutations
        How often to fit the model anew on shuffled people's labels, for a permutation test.
    balance
        Even out the classes of each fold's training windows.
    mirror
        Also learn from each person's mirror image, so that the side does not matter, and have
        `predict` name the affected one. For skeletons, and channels in left and right pairs.
    affected
        The affected side in this data, for `mirror`: left, right, or a column that says which.
    align
        Find how each person wears a device, in training and in `predict`; on by default.
    positive
        Of two classes, the one to detect, where their names do not say so.
    order
        Grades that are words, from least to most, as in `none,some,much`.
    false_alarms
        For events, how many an hour the threshold is chosen for; 3 by default.
    tune
        Choose the model's settings in inner folds of the training people.
    epochs
        How long a network trains, in place of its default.
    learning_curve
        Also score models that learnt from fewer people.
    adapt
        Also score the model once it has adapted to each new person, without their labels and with
        a few. If the first gains, the exported model does it.
    shift
        Compare the explanation with that of shuffled folds; by default only for the linear model.
    explain
        Explain the model and check the explanation; on by default.
    seed
        Seeds every random choice; 0 by default.
    jobs
        Threads to use; all cores by default. The result does not depend on it.
    """

    task: Literal["classification", "regression", "ordinal", "events"] | None = None
    model: list[str] | None = None
    features: str | None = None
    protocols: list[str] | None = None
    folds: int | str | None = None
    hold_out: str | None = None
    covariates: list[str] | None = None
    inputs: list[str] | None = None
    prevalence: float | None = None
    permutations: int | None = None
    balance: Literal["smote", "over", "under"] | None = None
    mirror: bool | None = None
    affected: str | None = None
    align: bool | None = None
    positive: str | None = None
    order: list[str] | None = None
    false_alarms: float | None = None
    tune: bool | None = None
    epochs: int | None = None
    learning_curve: bool | None = None
    adapt: bool | None = None
    shift: bool | None = None
    explain: bool | None = None
    seed: int | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        for name in ("model", "protocols", "covariates", "inputs", "order"):
            if given := getattr(self, name):
                object.__setattr__(self, name, split_commas(given))


@dataclass(frozen=True)
class Settings:
    """A whole run. An option that is None takes its default."""

    data: str
    reading: Reading = Reading()
    cutting: Cutting = Cutting()
    analysis: Analysis = Analysis()
