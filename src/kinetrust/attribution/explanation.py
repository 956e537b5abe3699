"""SHAP values, and their sums by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kinetrust.attribution.fold_values import AMOUNT
from kinetrust.attribution.methods import explains_amount
from kinetrust.attribution.noise_sources import JUDGED_WINDOWS, Noise, are_alike, steadies
from kinetrust.attribution.profiles import Profiles, profiles_of
from kinetrust.data.channels import QUANTITIES
from kinetrust.data.features import Feature
from kinetrust.data.layout import WHOLE_BODY, Layout
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.notebook import Bars, as_html
from kinetrust.runtime.text import listing
from kinetrust.validation.evaluation import Evaluation

if TYPE_CHECKING:
    import polars as pl

_MOST_DENSE = 512
LEVELS = ("source", "part", "signal", "family", "group", "feature")
_EXAMPLES = 48
_NOTABLE_SHARE = 0.15


class Contrast(NamedTuple):
    """One window's `base` and SHAP `values` toward its decision, and against the `rival` class."""

    rival: int | None
    base: float
    values: Floats


class Importance(NamedTuple):
    """Mean absolute SHAP values shaped (names, classes), the most important name first."""

    names: tuple[str, ...]
    values: Floats

    @property
    def shares(self) -> dict[str, float]:
        """Each name's share of the evidence. The shares add up to 1."""
        return dict(zip(self.names, self.parts.sum(axis=1).tolist(), strict=True))

    @property
    def parts(self) -> Floats:
        """`values` scaled so that every class counts alike, however wide its margins are."""
        totals = self.values.sum(axis=0, dtype=float)
        return self.values / np.where(totals > 0, totals * np.count_nonzero(totals), 1)


def source_names(windows: Windows) -> dict[str, str]:
    channels = windows.signal.channels if windows.signal else ()
    named = {channel.source: channel.source_in_words for channel in channels}
    return QUANTITIES | {WHOLE_BODY: "whole body"} | named


def membership(
    features: Sequence[Feature], layout: Layout | None, by: str
) -> tuple[tuple[str, ...], Floats]:
    """Give the names at one level, and each feature's share in each of them.

    With many names, such as one a column, the shares are a sparse matrix.
    """
    parts = dict(zip(layout.joints, layout.parts, strict=True)) if layout and by == "part" else {}
    parts |= {WHOLE_BODY: "whole body"} if parts else {}
    owners = [
        [parts.get(source, source) for source in f.sources]
        if by in ("source", "part")
        else [getattr(f, by)]
        for f in features
    ]
    places = {name: i for i, name in enumerate(dict.fromkeys(chain(*owners)))}
    sizes = np.array([len(owner) for owner in owners], dtype=int)
    cells = np.repeat(np.arange(len(owners)), sizes), [places[name] for name in chain(*owners)]
    shares = csr_array((1 / sizes[cells[0]], cells), (len(owners), len(places)), np.float32)
    return tuple(places), shares.toarray() if len(places) <= _MOST_DENSE else shares


def _shares_in(names: tuple[str, ...], shares: Floats, name: str) -> Floats:
    return shares @ (np.arange(len(names)) == names.index(name)).astype(np.float32)


def choose_examples(result: Evaluation, rows: Ints, predicted: NDArray[Any]) -> Ints:
    """Take right and wrong windows of each class in turn, or windows across an amount's range."""
    truth = result.task.targets(result.windows)[rows]
    if explains_amount(result):
        places = np.unique(np.linspace(0, len(rows) - 1, _EXAMPLES).round().astype(int))
        return np.argsort(truth, kind="stable")[places]
    kinds = (truth != predicted) * (truth.max() + 1) + truth
    rng, turns = np.random.default_rng(0), np.empty(len(kinds), dtype=int)
    for members in rows_by_code(kinds):
        turns[members] = rng.permutation(len(members))
    chosen = np.argsort(turns, kind="stable")[:_EXAMPLES]
    return chosen[np.argsort(kinds[chosen], kind="stable")]


def with_every_class(result: Evaluation, rows: Ints, places: Ints) -> Ints:
    """Add to a sample of places in `rows` the middle window of each class that it lacks."""
    if explains_amount(result):
        return places
    truth = result.windows.class_codes[rows]
    lacking = [some for some in rows_by_code(truth) if truth[some[0]] not in truth[places]]
    return np.union1d(places, np.array([some[len(some) // 2] for some in lacking], dtype=int))


@dataclass(frozen=True, eq=False)
class TemporalAttribution:
    """A network's evidence in time. A track is a joint, or without a skeleton, a channel.

    Attributes
    ----------
    components
        For a graph network: the features hold every joint of the first, then of the second, and so
        on.
    sizes
        Mean absolute evidence in the windows given each class, shaped (classes, tracks, samples).
        Here and in `examples`, a graph network's is spread over its stride.
    examples
        The evidence in `Explanation.examples`, shaped (examples, branches, tracks, samples).
    levels
        Each feature's standardised input, summed over time, shaped (rows, features).
    """

    tracks: tuple[str, ...]
    branches: tuple[str, ...]
    components: tuple[str, ...]
    sizes: Floats
    examples: Floats
    levels: Floats


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `kinetrust.explain` returns: SHAP values of held-out windows.

    For each window and class, ``base + values.sum(axis=1)`` is ``outputs``. An amount takes the
    place of the only class.

    Attributes
    ----------
    evaluation, protocol
        Whose folds' models are explained.
    method
        ``linear``, ``tree``, ``deep``, ``expected-gradients`` or ``sampling``. A network is
        explained for the predicted class against its rival: each gets half, and the others zero.
    unit
        What is explained: the ``class score`` (log-odds against the average class), the
        ``probability``, or the ``amount``, in its own unit.
    rows
        The explained windows.
    features
        What the values belong to: features, or for sampling over groups, one entry a group.
    values
        Shaped (rows, features, classes).
    base, outputs
        Shaped (rows, classes): the model's average output in training, and its output here.
    predicted, rivals
        The class or amount that each window was given and, for class scores, the runner-up. In a
        network's mistake the rival is the true class.
    errors
        The standard errors of sampled values.
    course
        For a network that reads a signal, the values in time.
    note
        Why the method is not the usual one for this model.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=5, seconds_per_class=10))
    >>> kt.explain(kt.evaluate(windows)).table("source").columns[:2]
    ['source', 'share']
    """

    evaluation: Evaluation
    protocol: str
    method: str
    unit: str
    rows: Ints
    features: tuple[Feature, ...]
    values: Floats
    base: Floats
    outputs: Floats
    predicted: NDArray[Any]
    rivals: Ints | None = None
    errors: Floats | None = None
    course: TemporalAttribution | None = None
    note: str = ""

    @cached_property
    def examples(self) -> Ints:
        """The places of a few varied windows, to look at closely."""
        return choose_examples(self.evaluation, self.rows, self.predicted)

    @property
    def is_amount(self) -> bool:
        return self.unit == AMOUNT

    @property
    def decisions(self) -> Ints:
        """The output that is explained in each window: its predicted class, or the only one."""
        return np.zeros(len(self.rows), dtype=int) if self.is_amount else self.predicted

    @cached_property
    def max_residual(self) -> float:
        """The largest error in the explained output."""
        return float(np.abs(self.base + self.values.sum(axis=1, dtype=float) - self.outputs).max())

    def toward_decision(self, per_class: Floats) -> Floats:
        """Reduce the last axis of `values`, `base` or `outputs` to what made each decision.

        A probability already weighs the other classes. A class score does not, and most of it
        says why a still window is no kind of walking; so the runner-up's score is taken off.
        """
        places = np.arange(len(self.rows))
        chosen = per_class[places, ..., self.decisions]
        return chosen if self.rivals is None else chosen - per_class[places, ..., self.rivals]

    @cached_property
    def evidence(self) -> Floats:
        """SHAP values toward the predicted class or the amount, shaped (rows, features)."""
        return self.toward_decision(self.values)

    def rival_of(self, place: int) -> int | None:
        """Give the class that one decision is best seen against: in a mistake, the true one.

        A model that never saw the true class has no score for it, and the runner-up stays.
        """
        if self.is_amount:
            return None
        tested, row = self.evaluation.predictions[self.protocol], self.rows[place]
        fold = tested.folds[tested.fold_codes[np.searchsorted(tested.rows, row)]]
        truth = int(self.evaluation.task.targets(self.evaluation.windows)[row])
        if truth != self.predicted[place] and truth in fold.estimator.classes_:
            return truth
        return None if self.rivals is None else int(self.rivals[place])

    def contrast(self, place: int, rival: int | None) -> Contrast:
        """Give the values of the window at a place in `rows`, less those for the `rival`."""
        weights = np.zeros(self.values.shape[2])
        weights[self.decisions[place]] = 1
        if rival is not None:
            weights[rival] -= 1
        return Contrast(rival, float(self.base[place] @ weights), self.values[place] @ weights)

    def membership(self, by: str) -> tuple[tuple[str, ...], Floats]:
        """Give the names at one level, and each feature's share in each of them."""
        if by not in LEVELS:
            raise InputError(f"Importance is by {listing(LEVELS, most=9, last='or')}; got {by!r}.")
        return membership(self.features, self.evaluation.windows.layout, by)

    def contested(self, code: int) -> Ints:
        """Give the places of the windows where a class came first or second.

        Only class scores have a runner-up; otherwise these are all windows.
        """
        if self.rivals is None:
            return np.arange(len(self.rows))
        return np.flatnonzero((self.predicted == code) | (self.rivals == code))

    def evidence_for(self, code: int, places: Ints) -> Floats:
        """Give the evidence for a class in some of the windows where it was `contested`."""
        if self.rivals is None:
            return self.values[places, :, code]
        signs = np.where(self.predicted[places] == code, 1, -1).astype(np.float32)
        return self.evidence[places] * signs[:, None]

    @cached_property
    def contested_sizes(self) -> Floats:
        """Each class's summed absolute `evidence_for`, shaped (classes, features)."""
        if self.rivals is None:
            return np.abs(self.values).sum(axis=0).T
        classes = np.arange(self.values.shape[2])[:, None]
        is_contested = (classes == self.predicted) | (classes == self.rivals)
        return is_contested.astype(np.float32) @ np.abs(self.evidence)

    def importance(self, by: str = "source", *, of: str = "decision") -> Importance:
        """Rank by ``source``, body ``part``, ``signal``, ``family``, ``group`` or ``feature``.

        A class's column is the mean absolute `evidence` in the windows given that class. It is
        summed within each name first, so weights that cancel do not count. With
        ``of="outputs"`` it is the customary mean absolute value for that class over all windows.
        """
        if of not in ("decision", "outputs"):
            raise InputError(f"Importance is of the 'decision' or of the 'outputs'; got {of!r}.")
        if (by, of) not in self._importances:
            self._importances[by, of] = self._importance(by, of)
        return self._importances[by, of]

    @cached_property
    def _importances(self) -> dict[tuple[str, str], Importance]:
        """The summary, the page and the terminal all ask for the same few."""
        return {}

    def _importance(self, by: str, of: str) -> Importance:
        names, shares = (
            (tuple(f.name for f in self.features), None) if by == "feature" else self.membership(by)
        )

        def sizes(values: Floats) -> Floats:
            return np.abs(values if shares is None else values @ shares)

        classes = np.arange(self.values.shape[2])
        if of == "outputs":
            means = totals = np.column_stack(
                [sizes(self.values[..., c]).mean(axis=0) for c in classes]
            )
        else:
            given = classes[:, None] == self.decisions
            weights = (given / np.maximum(given.sum(axis=1, keepdims=True), 1)).astype(np.float32)
            means = (weights @ sizes(self.evidence)).T
            totals = Importance(names, means).parts
        order = np.argsort(-totals.sum(axis=1), kind="stable")
        return Importance(tuple(names[i] for i in order), means[order])

    def table(self, by: str = "source") -> "pl.DataFrame":
        """Give the `importance` as a Polars frame: each name's share, and its value by class.

        ``measures`` gives, for each class, the measures that the model uses and those that merely
        differ, with their quartiles over people in every class. ``gait_cycle`` gives each class's
        curves over the stride.
        """
        import polars as pl

        if by in ("measures", "gait_cycle"):
            return self.profiles.table() if by == "measures" else self.profiles.curve_table()
        importance, classes = self.importance(by), self.evaluation.windows.classes
        titles = ["shap"] if self.is_amount else [f"shap({name})" for name in classes]
        columns = dict(zip(titles, importance.values.T, strict=True))
        return pl.DataFrame(
            {by: importance.names, "share": [*importance.shares.values()], **columns}
        )

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels at which importance is worth reading for this kind of data."""
        return self.evaluation.windows.modality.levels

    @cached_property
    def profiles(self) -> Profiles:
        """Each class in real units."""
        return profiles_of(self.evaluation, self.rows, self.features, self.values)

    def separation(self, by: str = "source") -> dict[str, float]:
        """Give each name's share in setting the classes apart, the largest first.

        What only cancels noise has much `evidence` and none of this. The shares add up to 1, or
        are all zero if no two classes are reliably apart.
        """
        names, shares = self.membership(by)
        found = self.profiles.separation.overall @ shares
        return {names[place]: float(found[place]) for place in np.argsort(-found, kind="stable")}

    @cached_property
    def _leading(self) -> tuple[str, dict[str, float]]:
        """The level that the first sentence names, and its shares of the evidence."""
        for level in (self.evaluation.windows.modality.leading_level, "source", "signal"):
            shares = self.importance(level).shares
            if len(shares) > 1:
                return level, shares
        # That a model relies on its only signal is no answer.
        families = self.importance("family").shares
        return ("family", families) if len(families) > 1 else (level, shares)

    @cached_property
    def noise(self) -> dict[str, Noise]:
        """The leading sources or body parts that hold evidence but do not tell classes apart.

        Only features of one source are judged, since a correlation can differ through the other.
        """
        result, (level, shares) = self.evaluation, self._leading
        table, notable = (
            result.features,
            [name for name, x in shares.items() if x >= _NOTABLE_SHARE],
        )
        if table.values.ndim > 2 or not result.beats_guessing:
            return {}
        some, cells = slice(None, None, len(self.rows) // JUDGED_WINDOWS + 1), self.profiles.cells
        classes, x = cells.classes[cells.of_rows[some]], table.values[self.rows[some]]
        names, members = membership(table.features, result.windows.layout, level)
        is_plain = np.array([not feature.frame for feature in table.features])
        titles, roles = source_names(result.windows), {}
        for name in notable:
            if not are_alike(x[:, is_plain & (_shares_in(names, members, name) > 0.99)], classes):
                continue
            part = self.values[some].transpose(0, 2, 1) @ _shares_in(*self.membership(level), name)
            if steadies(self.outputs[some], part, classes):
                roles[titles.get(name, name)] = Noise.CANCELS
            elif self.separation(level)[name] < shares[name] / 4:
                roles[titles.get(name, name)] = Noise.ADDS
        return roles

    @cached_property
    def leaders(self) -> dict[str, float]:
        """The three leading body parts or sources, or where there is only one, its signals.

        For a single signal, they are families of features. Those that are only `noise` come last.
        """
        names = source_names(self.evaluation.windows)
        leading = [(names.get(name, name), x) for name, x in [*self._leading[1].items()][:3] if x]
        return dict(sorted(leading, key=lambda pair: pair[0] in self.noise)) or {"no feature": 0}

    @property
    def reliance(self) -> str:
        return listing(
            f"{name} ({share:.0%}{f', which {self.noise[name]}' if name in self.noise else ''})"
            for name, share in self.leaders.items()
        )

    @property
    def in_words(self) -> str:
        if self.evaluation.beats_guessing:
            return f"It relies most on {self.reliance}."
        outcome = self.evaluation.windows.origin.outcome
        return (
            f"It is not reliably better than guessing, so what it uses says nothing of {outcome}."
        )

    def _repr_html_(self) -> str:
        names = source_names(self.evaluation.windows)
        bars = [
            Bars(f"Evidence by {by}", [(names.get(k, k), x, f"{x:.0%}") for k, x in shares.items()])
            for by in self.levels
            for shares in [self.importance(by).shares]
        ]
        return as_html(f"{self.in_words} {self.note}", bars)

    def __repr__(self) -> str:
        top = listing(f"{name} {share:.0%}" for name, share in self.importance().shares.items())
        note = f". {self.note}" if self.note else ""
        return f"Explanation({self.method}, {len(self.rows):,} windows: {top}{note})"
