"""Each class in real units: the measures that the model uses, and those that merely differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from kinetrust.attribution.methods import explains_amount
from kinetrust.attribution.separation import Cells, Difference, Separation
from kinetrust.data.channels import split_unit
from kinetrust.data.features import Feature, Readout, group_features
from kinetrust.data.locations import find_locations
from kinetrust.data.splits import sample_evenly
from kinetrust.features.extract import compute_features
from kinetrust.features.measures.feature_set import MEASURES
from kinetrust.features.measures.strides import ANGLE, GAIT, Trace
from kinetrust.features.measures.table import CYCLE, cycle_curves, measures_for
from kinetrust.models.predicting import in_chunks
from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts, means_by_code, rows_by_code
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.location import position_columns

if TYPE_CHECKING:
    import polars as pl

_MOST_USED, _MOST_DIFFERING = 4, 2
# A measure counts as used down to this part of the leading one's share.
_LEAST_USED = 0.15
# Cohen's sizes of a difference, in standard deviations among people.
_SMALL, _LARGE = 0.3, 0.8
_CURVE_WINDOWS = 1000

Role = Literal["used", "differs"]


class Contrast(NamedTuple):
    """One measure of one class.

    `share` is its signal's part in setting the class apart, or NaN if the model does not read it.
    `quartiles` are over people, shaped (classes, 3). It differs most usefully from class `against`.
    """

    readout: Readout
    signal: str
    role: Role
    share: float
    quartiles: Floats
    against: int


class Profile(NamedTuple):
    """One class. `named_share` is the part of all measures in setting it apart."""

    code: int
    contrasts: tuple[Contrast, ...] = ()
    named_share: float = np.nan
    leading_other: str = ""


class Curves(NamedTuple):
    """Means and standard deviations over people, shaped (classes, traces, `CYCLE`)."""

    traces: tuple[Trace, ...]
    means: Floats
    spreads: Floats


class _Measured(NamedTuple):
    """`values` are shaped (cells, measures). `are_inputs` says whether the model reads them."""

    features: tuple[Feature, ...]
    readouts: tuple[Readout, ...]
    values: Floats
    are_inputs: bool


class _Credit(NamedTuple):
    """`summing` turns the explanation's columns into their `groups`, followed by themselves.

    Among those sums, each measure has its group's place, and its own or else its group's again.
    """

    summing: csr_array
    groups: tuple[Feature, ...]
    of_group: Ints
    of_itself: Ints


class _Differences(NamedTuple):
    """How each measure of one class differs from the class that it best tells it from.

    `sizes` are in standard deviations. What `stands_out` is large, and sure even among so many.
    """

    against: Ints
    sizes: Floats
    is_sure: Bools
    stands_out: Bools


@dataclass(frozen=True, eq=False)
class Profiles:
    """The `classes` of an amount are its thirds, of which only the highest has a profile.

    `rows` are the windows that were explained, and `explained` the columns of their SHAP values.
    """

    result: Evaluation
    rows: Ints
    explained: Sequence[Feature]
    classes: tuple[str, ...]
    separation: Separation

    @property
    def cells(self) -> Cells:
        return self.separation.cells

    @cached_property
    def measured(self) -> _Measured:
        return _measured(self.result, self.rows, self.cells)

    @cached_property
    def each(self) -> tuple[Profile, ...]:
        """Nothing is said of a model that only guesses, or where people are too few to tell."""
        is_apart = self.result.beats_guessing and self.separation.margins.any()
        if not is_apart or not self.measured.features:
            return ()
        codes = range(len(self.classes))
        return tuple(map(self._profile, codes[-1:] if explains_amount(self.result) else codes))

    @cached_property
    def _credit(self) -> _Credit:
        explained = self.explained
        groups, codes = group_features(explained)
        to_groups = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
        group_places = {group.name: place for place, group in enumerate(groups)}
        places = {feature.name: len(groups) + place for place, feature in enumerate(explained)}
        measures = self.measured.features if self.measured.are_inputs else ()
        return _Credit(
            hstack([to_groups, eye_array(len(codes))], format="csr"),
            groups,
            np.array([group_places[feature.group] for feature in measures], int),
            np.array([places.get(f.name, group_places[f.group]) for f in measures], int),
        )

    def _profile(self, code: int) -> Profile:
        credit, measured = self._credit, self.measured
        if not (shares := self.separation.shares(code, credit.summing)):
            return Profile(code)
        found = self._differences(code)

        def contrast(place: int, role: Role) -> Contrast:
            share = shares.values[credit.of_group[place]] if measured.are_inputs else np.nan
            about = measured.readouts[place], measured.features[place].signal, role, float(share)
            return Contrast(*about, self._quartiles[:, :, place].copy(), int(found.against[place]))

        if not measured.are_inputs:
            differing = self._largest(found, found.stands_out)[:_MOST_USED]
            return Profile(code, tuple(contrast(place, "differs") for place in differing))
        used = self._used(shares, found)
        signals = [feature.signal for feature in measured.features]
        # A measure that only missed the list is not one that the model has no use for.
        is_spare = ~np.isin(signals, [signals[place] for place in used])
        differing = self._largest(found, found.stands_out & is_spare)[:_MOST_DIFFERING]
        others = shares.values[: len(credit.groups)].copy()
        others[credit.of_group] = 0
        return Profile(
            code,
            (
                *(contrast(place, "used") for place in used[:_MOST_USED]),
                *(contrast(place, "differs") for place in differing),
            ),
            named_share=float(1 - others.sum()),
            leading_other=credit.groups[others.argmax()].name if others.max() > 0 else "",
        )

    def _used(self, shares: Difference, found: _Differences) -> list[int]:
        """Give a measure of each group that reliably helps. Angles and gait come first."""
        credit, features = self._credit, self.measured.features
        share, own_share = shares.values[credit.of_group], shares.values[credit.of_itself]
        helps = shares.is_positive()[credit.of_group] & (own_share > 0) & found.is_sure
        is_major = share >= _LEAST_USED * share[helps].max(initial=0)
        # These are few among thousands, so it is enough that one does more than the mean feature.
        is_clinical = np.array([feature.family in (ANGLE, GAIT) for feature in features])
        mean_share = np.bincount(credit.of_group)[credit.of_group] / len(self.explained)
        helps &= is_major | (is_clinical & (share >= mean_share))
        # A group lists its plainest measures first, such as a peak before a mean.
        best = np.zeros(len(credit.groups))
        np.maximum.at(best, credit.of_group[helps], own_share[helps])
        helps &= own_share >= best[credit.of_group] / 2
        order = np.lexsort([-share, ~is_clinical])
        return _first_of_each(order[helps[order]], credit.of_group)

    def _largest(self, found: _Differences, is_wanted: Bools) -> list[int]:
        """Give the measure of each signal that differs most."""
        signals = np.array([feature.signal for feature in self.measured.features])
        order = np.argsort(-found.sizes, kind="stable")
        return _first_of_each(order[is_wanted[order]], signals)

    def _differences(self, code: int) -> _Differences:
        values, weights = self.measured.values, self.separation.rivals(code)
        rivals = np.flatnonzero(weights)
        found = [self.cells.difference(values, code, rival) for rival in rivals.tolist()]
        gaps = np.nan_to_num(np.abs([difference.values for difference in found]))
        # The means of a constant differ by rounding, and have no spread to measure that by.
        gaps[gaps < 1e-6 * np.fmax.reduce(np.abs(values))] = 0
        spreads = np.sqrt((self._variances[code] + self._variances[rivals]) / 2)
        sizes = np.nan_to_num(gaps / np.maximum(spreads, 1e-3 * gaps + 1e-30))
        best = (weights[rivals, None] * sizes).argmax(axis=0), np.arange(values.shape[1])
        errors = np.array([difference.errors for difference in found])
        gap = Difference(gaps[best], errors[best], min(each.freedom for each in found))
        return _Differences(
            rivals[best[0]],
            weights[rivals] @ sizes,
            is_sure=gap.is_positive() & (sizes[best] > _SMALL),
            stands_out=gap.is_positive(0.025 / gaps.size) & (sizes[best] > _LARGE),
        )

    @cached_property
    def _variances(self) -> Floats:
        return _variances(self.cells, self.measured.values)

    @cached_property
    def _quartiles(self) -> Floats:
        """Shaped (classes, 3, measures). NumPy's `nanquantile` takes one column at a time."""
        values, classes = self.measured.values, self.cells.classes
        quartiles = np.full((len(self.classes), 3, values.shape[1]), np.nan)
        for cells in rows_by_code(classes):
            # NaN sorts last.
            ordered, n_known = (
                np.sort(values[cells], axis=0),
                (~np.isnan(values[cells])).sum(axis=0),
            )
            places = np.outer([0.25, 0.5, 0.75], (n_known - 1).clip(0))
            low, high = (
                np.take_along_axis(ordered, end(places).astype(int), axis=0)
                for end in (np.floor, np.ceil)
            )
            quartiles[classes[cells[0]]] = low + (high - low) * (places % 1)
        return quartiles

    @cached_property
    def curves(self) -> Curves | None:
        """Only where most windows hold a stride."""
        windows, cells = self.result.windows, self.cells
        if not (measures := measures_for(windows)) or not measures.traces:
            return None
        places = sample_evenly(cells.of_rows, _CURVE_WINDOWS, np.random.default_rng(0))
        each = cycle_curves(measures, [windows.take([row])[0] for row in self.rows[places]])
        is_shown = (~np.isnan(each).all(axis=2)).mean(axis=0) > 0.5
        if not is_shown.any():
            return None
        values = means_by_code(each[:, is_shown], cells.of_rows[places], len(cells.people))
        traces = tuple(measures.traces[place] for place in np.flatnonzero(is_shown))
        return Curves(traces, cells.class_means(values), np.sqrt(_variances(cells, values)))

    def table(self) -> "pl.DataFrame":
        import polars as pl

        text = dict.fromkeys(["class", "measure", "unit", "role"], pl.String)
        numbers = dict.fromkeys(["median", "lower_quartile", "upper_quartile"], pl.Float64)
        schema = text | {"share": pl.Float64, "in_class": pl.String} | numbers
        return pl.DataFrame([*self._rows()], schema, orient="row").fill_nan(None)

    def _rows(self) -> Iterator[tuple[object, ...]]:
        for profile in self.each:
            for readout, _, role, share, quartiles, _ in profile.contrasts:
                about = (self.classes[profile.code], readout.name, readout.unit, role, share)
                for name, (low, median, high) in zip(self.classes, quartiles.tolist(), strict=True):
                    yield (*about, name, median, low, high)

    def curve_table(self) -> "pl.DataFrame":
        import polars as pl

        none = np.zeros((len(self.classes), 0, len(CYCLE)))
        traces, means, spreads = self.curves or Curves((), none, none)
        codes, places, moments = np.indices(means.shape).reshape(3, -1)
        columns = {
            "class": np.array(self.classes)[codes],
            "measure": np.array([trace.name for trace in traces], str)[places],
            "unit": np.array([trace.unit for trace in traces], str)[places],
            "percent_of_stride": CYCLE[moments],
            "mean": means.ravel(),
            "sd": spreads.ravel(),
        }
        return pl.DataFrame(columns, nan_to_null=True)


def profiles_of(
    result: Evaluation, rows: Ints, explained: Sequence[Feature], shap_values: Floats
) -> Profiles:
    windows, is_amount = result.windows, explains_amount(result)
    truth, classes = result.task.targets(windows)[rows], windows.classes
    if is_amount:
        classes, truth = _thirds(truth)
    cells = Cells.of(windows.person_codes[rows], truth.astype(int), len(classes))
    values = cells.means(shap_values.transpose(0, 2, 1))
    if is_amount:
        values = values * np.arange(len(classes), dtype=values.dtype)[:, None]
    return Profiles(result, rows, explained, classes, Separation(cells, values))


def _thirds(amounts: Floats) -> tuple[tuple[str, ...], Ints]:
    """Equal amounts stay together, so there may be fewer than three."""
    edges = np.quantile(amounts, [1 / 3, 2 / 3], method="lower")
    edges = np.unique(np.minimum(edges, np.unique(amounts)[-2:][0]))
    codes = np.unique(np.searchsorted(edges, amounts), return_inverse=True)[1]
    ends = [[f(amounts[codes == code]) for f in (np.min, np.max)] for code in np.unique(codes)]
    # Three digits, and more for amounts that lie close together far from zero.
    digits = 3 + int(np.log10(max(1, np.abs(ends).max() / (np.ptp(ends) or np.inf))))
    names = (" to ".join(dict.fromkeys(f"{end:.{digits}g}" for end in pair)) for pair in ends)
    return tuple(names), codes


def _measured(result: Evaluation, rows: Ints, cells: Cells) -> _Measured:
    """A model that reads no measures is described by those of the data's default features."""
    windows, table = result.windows, result.features
    has_readouts = any(feature.readout for feature in table.features)
    are_inputs = table.values.ndim == 2 and (has_readouts or not windows.layout)
    if not are_inputs:
        if windows.layout and not measures_for(windows):
            return _Measured((), (), np.zeros((len(cells.people), 0)), False)
        some = windows.only(np.isin(np.arange(len(windows)), rows))
        table = compute_features(some, MEASURES if windows.layout else "auto", None)
        rows = np.arange(len(rows))
    readouts = _readouts(table.features, table.values[rows[:: len(rows) // 200 + 1]])
    values = np.vstack([some.take([*readouts], axis=1) for some in in_chunks(table.values, rows)])
    for place, readout in enumerate(readouts.values()):
        if readout != Readout(readout.name, readout.unit):
            values[:, place] = readout.of(values[:, place])
    means = means_by_code(values, cells.of_rows, len(cells.people))
    # A few people who happened to take a stride do not speak for a class that does not walk.
    means[cells.class_means(np.isnan(means).astype(float))[cells.classes] >= 0.5] = np.nan
    return _Measured(
        tuple(table.features[column] for column in readouts),
        tuple(readouts.values()),
        means,
        are_inputs,
    )


def _readouts(features: tuple[Feature, ...], some: Floats) -> dict[int, Readout]:
    """Where no feature says how it reads, as in a user's table, each reads as it is.

    A location is never given away.
    """
    readouts = {column: f.readout for column, f in enumerate(features) if f.readout}
    if not readouts:
        readouts = {c: Readout(*split_unit(f.description)) for c, f in enumerate(features)}
    firsts = {features[column].sources[0]: some[:, column] for column in reversed(readouts)}
    places, positions = find_locations(firsts), {*position_columns(features)}
    return {
        column: readout
        for column, readout in readouts.items()
        if column not in positions and places.isdisjoint(features[column].sources)
    }


def _variances(cells: Cells, values: Floats) -> Floats:
    """Among the people of each class."""
    counts = np.bincount(cells.classes, minlength=cells.n_classes)
    squares = cells.class_means((values - cells.class_means(values)[cells.classes]) ** 2)
    return np.asarray((squares.T * counts / np.maximum(counts - 1, 1)).T)


def _first_of_each(places: Ints, kinds: Ints | Texts) -> list[int]:
    return [int(places[i]) for i in np.sort(np.unique(kinds[places], return_index=True)[1])]
