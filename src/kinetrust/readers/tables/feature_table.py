"""A table of ready features, with one row a window."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from kinetrust.data.amounts import are_measured, label_numbers
from kinetrust.data.channels import BARE_SOURCE, describe_channel, split_unit, vector_rows
from kinetrust.data.column_use import ColumnUse, unused
from kinetrust.data.dataset import Dataset
from kinetrust.data.features import STATISTIC, Feature, FeatureTable, are_statistics
from kinetrust.data.locations import LOCATION, find_locations
from kinetrust.data.metadata import Metadata
from kinetrust.data.ready_rows import with_copies_marked, with_overlap_measured
from kinetrust.data.spelling import NO_VALUE
from kinetrust.data.windows import Origin, Windows, similar_subject_findings
from kinetrust.preprocessing.counters import column_counts
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.spelling import merge_labels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import columns_for
from kinetrust.readers.tables.grouping import group_rows
from kinetrust.readers.tables.roles import Roles, assign_roles, check_options_used
from kinetrust.readers.tables.setup_columns import SetupColumns
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.arrays import Floats, Ints, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, words

_LABEL_COPY = "it never changes within a label"
_AMOUNT_COPY = "it is the label in another unit"
_JUDGED_ROWS, _FEWEST_JUDGED_ROWS = 5000, 100
_SMOOTH = 1.5


def holds_features(table: Table, roles: Roles, source: Source) -> bool:
    """Whether the rows are summaries of windows, rather than samples."""
    if source.options.kind:
        return source.options.kind == "features"
    if not _named_like_features(table, roles, source):
        return False
    # Features would come with a label, or for a model.
    if not (table.has_names or roles.label or roles.subject or source.target):
        return False
    if not _are_smooth(table, [*roles.values]):
        return True
    # A moving average is smooth too, and its name says what it is.
    is_stated = are_statistics(list(roles.values.values()))
    source.tally.add("rows-smooth", table.name, is_stated)
    return is_stated


def _are_smooth(table: Table, columns: list[str]) -> bool:
    """Whether most columns move as a sampled signal does: further in two rows than in one.

    Features of separate windows differ as much from the next row as from the one after it, even
    where they are sorted by person and label. Half an overlap makes that 1.4 times at most.
    """
    if len(table) < _FEWEST_JUDGED_ROWS:
        return False
    values = table.rows(slice(_JUDGED_ROWS)).floats(columns[:: len(columns) // 64 + 1])
    one, two = (
        np.nansum(np.abs(values[:, lag:] - values[:, :-lag], dtype=float), axis=1) for lag in (1, 2)
    )
    steps = np.diff(values)
    # A column by which the table was sorted is smooth too, but never turns back.
    turns_back = (steps > 0).any(axis=1) & (steps < 0).any(axis=1)
    is_smooth = turns_back & (two > _SMOOTH * one) & (np.mean(steps != 0, axis=1) > 0.2)
    return bool(2 * is_smooth.sum() > np.count_nonzero(one))


def _named_like_features(table: Table, roles: Roles, source: Source) -> bool:
    names = list(roles.values.values())
    if are_statistics(names):
        return True
    # One file of many shows too little to go by more than its names.
    if not source.is_study:
        return False
    plain = [name for name in names if not are_statistics([name])]
    channels = [describe_channel(name) for name in plain]
    triples = [channels[rows[0]] for rows in vector_rows(channels).values()]
    if not names or any(c.quantity or c.source == BARE_SOURCE for c in triples):
        return False
    # A signal's label lasts for many rows, or is an amount that follows it.
    if (
        roles.label
        and not triples
        and not (roles.time and _changes_smoothly(table, roles.label))
        and np.mean(np.diff(table.codes(roles.label)[1], prepend=0) != 0) > 0.3
    ):
        return True
    return len(plain) < 0.7 * len(names) or not (roles.time or source.options.rate_hz)


def _changes_smoothly(table: Table, column: str) -> bool:
    labels, codes = table.codes(column, empty=NO_VALUE)
    if not are_measured(labels):
        return False
    amounts = label_numbers(labels)[codes[codes >= 0]]
    return bool(np.nanmedian(np.abs(np.diff(amounts))) < 0.05 * np.nanstd(amounts))


def _roles_for(target: ModelInput, table: Table, roles: Roles) -> Roles:
    """A model takes its own columns, whatever they look like here, and a label only if scored."""
    named = {c: c for c in table.frame.columns} | {name: c for c, name in roles.values.items()}
    named = {name.casefold(): column for name, column in named.items()} | named
    wanted = (channel.name for channel in target.channels)
    values = {c: name for name in wanted if (c := named.get(name) or named.get(name.casefold()))}
    return replace(
        roles, label=roles.label if target.labelled else None, values=values or roles.values
    )


def _labelled_rows(table: Table, column: str | None, tally: Tally) -> tuple[Table, Texts]:
    if not column:
        return table, np.full(len(table), "")
    classes, codes = table.codes(column, empty=NO_VALUE)
    if not classes:
        raise InputError(f"{table.name}: the label column `{column}` is empty.")
    uses = Counter(dict(zip(classes, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    merged = merge_labels(uses, tally)
    labels = np.array([*(merged[name] for name in classes), ""])[codes]
    tally.add("rows-dropped", table.name, int((labels == "").sum()))
    return table.rows(labels != ""), labels[labels != ""]


def read_feature_table(table: Table, source: Source) -> Dataset:
    options, tally, target = source.options, source.tally, source.target
    roles = assign_roles(table, source)
    tally.describe_columns(roles.uses)
    check_options_used(options, table.frame.columns, table.name)
    roles = _roles_for(target, table, roles) if target else roles
    table, labels = _labelled_rows(table, roles.label, tally)
    groups = list(group_rows(table, roles.subject, roles.recording))
    group, starts = np.empty((2, len(table)), dtype=int)
    order, by_clock = _original_order(table, roles)
    for index, (*_, rows) in enumerate(groups):
        group[rows], starts[rows] = index, np.argsort(np.argsort(order[rows], kind="stable"))
    distinct, class_codes = np.unique(labels, return_inverse=True)
    classes, columns_of_setup = distinct.tolist(), SetupColumns(table, roles.setup)
    setups = {
        (subject, trial or table.name): columns_of_setup.of(rows, class_codes[rows], classes)
        for subject, trial, rows in groups
    }
    if roles.time:
        tally.ignore_column(roles.time, "a clock")
    kept = _feature_columns(table, roles, source, group, classes, class_codes)
    names = sorted(kept)
    values = np.stack([kept[name] for name in names], axis=1)
    tally.add("empty-cells", table.name, int(np.isnan(values).sum()))
    windows = Windows(
        subjects=np.array([subject for subject, *_ in groups])[group],
        labels=labels,
        recordings=np.array([trial or table.name for _, trial, _ in groups])[group],
        starts=starts,
        # Neighbouring rows may come from overlapping windows, so they are taken to overlap.
        lengths=np.full(len(table), 2),
        copies=np.zeros(len(table), dtype=bool),
        table=FeatureTable(values, describe_ready_features(names)),
        metadata=Metadata.from_texts(
            {name: table.texts(name) for name in roles.metadata}, len(table)
        ),
    )
    # A prediction has no splits to protect.
    if not target:
        windows = with_overlap_measured(with_copies_marked(windows), by_clock=by_clock)
    findings = (*similar_subject_findings(subject for subject, *_ in groups), *tally.findings())
    return Dataset(
        ready=windows,
        findings=findings,
        columns=tally.columns,
        origin=Origin(table.name),
        table_setups=setups,
    )


def _feature_columns(
    table: Table, roles: Roles, source: Source, group: Ints, classes: list[str], class_codes: Ints
) -> dict[str, Floats]:
    """Give the features by name, and note why each other column of numbers is left out."""
    tally, is_chosen = source.tally, source.options.channels or source.target
    kept, cells = {}, dict(zip(roles.values, table.floats(list(roles.values)), strict=True))
    unfit = {} if is_chosen else _non_features(table, roles, cells, group, class_codes)
    if are_measured(classes) and not is_chosen:
        amounts = label_numbers(tuple(classes))[class_codes]
        unfit |= {c: unused(_AMOUNT_COPY) for c, v in cells.items() if _follows_amount(v, amounts)}
    for column, values in cells.items():
        if column in unfit:
            tally.columns[column] = unfit[column]
        else:
            tally.columns[column], kept[roles.values[column]] = ColumnUse("feature"), values
    if not kept:
        columns = listing(table.frame.columns, most=12)
        raise InputError(
            f"{table.name} has no column of sensor values or features among {columns}."
        )
    return kept


def _original_order(table: Table, roles: Roles) -> tuple[Floats | Ints, bool]:
    """Tables are often saved shuffled. A row number or a clock shows which rows were neighbours.

    Also says whether it was a clock, since rows may have been numbered after the shuffle.
    """
    names = table.frame.columns
    clocks = [*filter(None, [roles.time]), *columns_for("start", names)]
    for column in [*columns_for("row number", names), *clocks]:
        if table.is_numeric(column) and table.frame[column].n_unique() > (
            len(table) / 2 if column not in clocks else 1
        ):
            with suppress(InputError):
                return table.numbers(column).to_numpy(), column in clocks
    return np.arange(len(table)), False


def describe_ready_features(names: Sequence[str]) -> tuple[Feature, ...]:
    """Read `gyro_x_mean` or `android.sensor.gyroscope#mean` as a signal and a statistic."""
    features = []
    for name in names:
        stem = name if are_statistics([split_unit(name)[1]]) else split_unit(name)[0]
        statistic = next((word for word in reversed(words(stem)) if STATISTIC.fullmatch(word)), "")
        rest = re.sub(rf"(?i)(.*){statistic}(?:\(\))?", r"\1 ", stem) if statistic else stem
        signal = re.sub(r"[\W_]*\s[\W_]*", " ", rest).strip(" _#.-")
        if not re.search(r"[^\W\d_]", signal):
            signal, statistic = name, ""
        channel = describe_channel(signal)
        source = channel.source if channel.quantity else signal
        features.append(Feature(name, name, (source,), signal, statistic or signal))
    return tuple(features)


def _non_features(
    table: Table, roles: Roles, cells: Mapping[str, Floats], group: Ints, class_codes: Ints
) -> dict[str, ColumnUse]:
    """Give the columns that are no features, each with the reason."""
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0

    def steps_of(values: Floats) -> Floats:
        return np.diff(values[order])[within]

    in_time_order = False
    if roles.time and within.any():
        times = table.frame[roles.time]
        with suppress(InputError):
            times = table.numbers(roles.time) if table.is_numeric(roles.time) else times
        in_time_order = bool(
            np.mean(steps_of(times.rank("dense").cast(float).to_numpy()) > 0) > 0.9
        )
    reasons = dict.fromkeys(find_locations(cells), unused(LOCATION))
    for column in cells.keys() - reasons.keys():
        exact = table.numbers(column).to_numpy().astype(float)
        if np.isnan(cells[column]).all():
            reasons[column] = unused("it is empty", "empty")
        elif any(
            column_counts(column, steps, np.nanmin(exact), in_time_order=in_time_order)
            for steps in (steps_of(exact), np.diff(exact))
        ):
            reasons[column] = unused("it only counts up or down, like a row number or a clock")
        elif len(exact) >= 20 and np.all(np.diff(np.sort(exact)) == 1):
            reasons[column] = unused("a row number")
        elif _follows_label(exact, class_codes):
            reasons[column] = unused(_LABEL_COPY)
    return reasons


def _follows_label(values: Floats, class_codes: Ints) -> bool:
    _, firsts, codes = np.unique(class_codes, return_index=True, return_inverse=True)
    return 1 < len(firsts) < len(values) / 4 and bool((values == values[firsts[codes]]).all())


def _follows_amount(values: Floats, amounts: Floats) -> bool:
    known = ~np.isnan(values + amounts)
    if known.sum() < 20 or not np.ptp(values[known]) or not np.ptp(amounts[known]):
        return False
    return bool(abs(np.corrcoef(values[known], amounts[known])[0, 1]) > 1 - 1e-5)


def without_label_copies(windows: Windows, tally: Tally) -> Windows:
    """For a table that got its labels after it was read."""
    if not (table := windows.table):
        return windows
    kept = np.array([not _follows_label(v, windows.class_codes) for v in table.values.T])
    for feature in compress(table.features, ~kept):
        tally.ignore_column(feature.name, _LABEL_COPY)
    if not kept.any():
        raise InputError("No feature changes within a label, so each only repeats the label.")
    return replace(
        windows, table=FeatureTable(table.values[:, kept], (*compress(table.features, kept),))
    )
