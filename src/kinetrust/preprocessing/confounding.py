"""Raises `label-confounded` where the way of recording predicts the label."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinetrust.data.amounts import label_numbers
from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.setup import Setup
from kinetrust.data.spelling import spelling_key
from kinetrust.preprocessing.association import Association, Fact, find_associations
from kinetrust.preprocessing.long_recordings import still_classes
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.text import listing, natural_key, words

_RATE, _LENGTH = "the sampling rate", "the length of the recordings"
_UNWORN = "the share of time without wear"
_TIME_UNITS = {"days": 86_400, "h": 3_600, "min": 60}
# The classes' medians must differ by these factors, however sure a smaller difference is.
_NOTABLE_RATIO = {_RATE: 1.05, _LENGTH: 1.2, _UNWORN: 1.5}
# Rates closer than this come from one setting of a clock.
_SAME_RATE = 1.02
# Lengths nearly always differ, and must not use up the false alarms that a few people allow.
_NUMBER_WEIGHT = 0.2
# Youden's J from which the set-up explains the label. A patient may well take longer.
_CRITICAL, _CRITICAL_LENGTH = 0.5, 0.75
_BRIEF_EVENTS = {"fall", "falls", "falling", "transition", "transitions"}
_LEVEL = 0.05
_PRIVATE = re.compile(r"\d+[.,]\d{3,}|\d[\d ()/-]{5,}\d")


@dataclass
class _Take:
    """What one recording holds under one set-up. `amounts` are by label."""

    subject: str
    facts: dict[str, str]
    rate_hz: float
    seconds: float = 0
    unworn_share: float = 0
    amounts: Counter[str] = field(default_factory=Counter)


def with_confounding(data: Dataset) -> Dataset:
    return replace(data, findings=(*check_confounding(data), *data.findings))


def check_confounding(data: Dataset) -> list[Finding]:
    """Test the set-up over people, and over each person's recordings where their labels differ."""
    takes = _takes(data)
    owned = {(take.subject, label) for take in takes for label in take.amounts}
    is_personal = len(owned) == len({subject for subject, _ in owned})
    if takes and data.label_kind == "amounts":
        takes = _halved(takes)
    classes = sorted({label for take in takes for label in take.amounts}, key=natural_key)
    if len(classes) < 2:
        return []
    labels = np.array([[take.amounts[label] for label in classes] for take in takes], dtype=float)
    labels /= labels.sum(axis=1, keepdims=True)
    people = np.unique([take.subject for take in takes], return_inverse=True)[1]
    rows = rows_by_code(people)
    by_person = np.array([labels[part].mean(axis=0) for part in rows])
    one_label_each = np.count_nonzero(by_person) == len(rows)
    facts = [*_facts(takes), *_amounts_recorded(data, takes, classes, is_personal)]
    within = [] if one_label_each else [fact for fact in facts if _varies_within(fact, rows)]
    level = _LEVEL / 2 if within and len(rows) > 1 else _LEVEL
    between = find_associations([_typical(fact, rows) for fact in facts], by_person, level=level)
    found = [(association, by_person, "people") for association in between]
    found += [
        (association, labels, "recordings")
        for association in find_associations(within, labels, strata=people, level=level)
    ]
    return _report(found, classes, data.origin.outcome)


def _amounts_recorded(
    data: Dataset, takes: Sequence[_Take], classes: Sequence[str], is_personal: bool
) -> Iterator[Fact]:
    # Where a person does several things, their lengths are the things' own.
    if data.recordings and is_personal and not _BRIEF_EVENTS & {*words(" ".join(classes))}:
        yield Fact(_LENGTH, np.array([take.seconds for take in takes]), _NUMBER_WEIGHT)
    if any(take.unworn_share for take in takes) and not still_classes(data):
        yield Fact(_UNWORN, np.array([take.unworn_share for take in takes], dtype=float))


def _halved(takes: Sequence[_Take]) -> list[_Take]:
    """Turn amounts into two classes, at the median of the takes."""
    labels = tuple({label for take in takes for label in take.amounts})
    numbers = dict(zip(labels, label_numbers(labels).tolist(), strict=True))
    values, weights = np.array(
        [(numbers[k], n / t.amounts.total()) for t in takes for k, n in t.amounts.items()]
    ).T
    below_top = values[values < np.nanmax(values)].max(initial=np.nanmin(values))
    median = min(np.nanquantile(values, 0.5, weights=weights, method="inverted_cdf"), below_top)
    halves = [replace(take, amounts=Counter()) for take in takes]
    for take, halved in zip(takes, halves, strict=True):
        for label, size in take.amounts.items():
            halved.amounts[f"{'over' if numbers[label] > median else 'up to'} {median:.4g}"] += size
    return halves


def _takes(data: Dataset) -> list[_Take]:
    takes: dict[tuple[object, ...], _Take] = {}
    seconds: Counter[tuple[str, str]] = Counter()
    unworn: Counter[tuple[str, str]] = Counter()
    for place, recording in enumerate(data):
        if place not in data.copies:
            seconds[recording.subject, recording.name] += len(recording)
            unworn[recording.subject, recording.name] += recording.n_unworn(0, len(recording))
    for subject, name, setup, rate_hz, label, amount in _stretches(data):
        facts = setup.during(label)
        take = takes.setdefault((subject, name, *facts.items()), _Take(subject, facts, rate_hz))
        take.amounts[label] += amount
        if data.recordings:
            take.seconds = seconds[subject, name] / data[0].rate_hz
            take.unworn_share = unworn[subject, name] / seconds[subject, name]
    return list(takes.values())


def _stretches(data: Dataset) -> Iterator[tuple[str, str, Setup, float, str, int]]:
    """Yield each labelled stretch's subject, recording, set-up, rate, label and size."""
    for place, recording in enumerate(data):
        rate_hz = recording.measured_hz or recording.rate_hz
        for start, stop, label in recording.spans if place not in data.copies else ():
            if stop > start:
                yield (
                    recording.subject,
                    recording.name,
                    recording.setup,
                    rate_hz,
                    label,
                    stop - start,
                )
    if data.ready and not data.recordings and data.table_setups:
        rows = data.ready.only(~data.ready.copies & (data.ready.labels != ""))
        columns = (rows.subjects.tolist(), rows.recordings.tolist(), rows.labels.tolist())
        for (subject, name, label), n_rows in Counter(zip(*columns, strict=True)).items():
            yield subject, name, data.table_setups[subject, name], 1.0, label, n_rows


def _facts(takes: Sequence[_Take]) -> Iterator[Fact]:
    rates = np.array([take.rate_hz for take in takes])
    ordered = np.sort(rates)
    settings = np.split(ordered, np.flatnonzero(ordered[1:] > _SAME_RATE * ordered[:-1]) + 1)
    names = np.array([_amount(float(np.median(setting)), _RATE) for setting in settings])
    yield Fact(_RATE, names[np.searchsorted([setting[-1] for setting in settings], rates)])
    # Phones deliver any rate, so that no gap may show between the slow and the fast.
    if any(setting[-1] > 1.1 * setting[0] for setting in settings):
        yield Fact(_RATE, rates, _NUMBER_WEIGHT)
    for name in dict.fromkeys(name for take in takes for name in take.facts):
        usual: dict[str, str] = {}
        texts = (take.facts.get(name, "not given") for take in takes)
        yield Fact(name, np.array([usual.setdefault(spelling_key(text), text) for text in texts]))


def _varies_within(fact: Fact, rows: Sequence[Ints]) -> bool:
    return any((fact.values[part] != fact.values[part[0]]).any() for part in rows)


def _typical(fact: Fact, rows: Sequence[Ints]) -> Fact:
    """Give each person's median, or their commonest category."""
    values = [
        np.median(fact.values[part].astype(float))
        if fact.is_number
        else Counter(fact.values[part].tolist()).most_common(1)[0][0]
        for part in rows
    ]
    return replace(fact, values=np.array(values))


def _report(
    found: Sequence[tuple[Association, Floats, str]], classes: Sequence[str], outcome: str
) -> list[Finding]:
    evidence: dict[str, str] = {}
    is_critical = False
    for association, labels, units in sorted(found, key=lambda entry: -entry[0].strength):
        name = association.fact.name
        if contrast := _contrast(association, labels, classes, units):
            p_value = max(association.p_value, 0.001)
            sign = "=" if p_value == association.p_value else "<"
            evidence.setdefault(name, f"{name} is {contrast} (p {sign} {p_value:.2g})")
            least = _CRITICAL_LENGTH if name == _LENGTH else _CRITICAL
            is_critical |= association.strength >= least
    if not evidence:
        return []
    message = (
        f"The recording set-up {'' if is_critical else 'partly '}predicts {outcome}: "
        f"{'; '.join(evidence.values())}. A model can learn the set-up in place of movement, even "
        "after rates and units are made alike. Record everyone and everything in the same way, or "
        "compare within one set-up."
    )
    if _UNWORN in evidence:
        message += " Unworn time is left out, but what remains may not be typical of the wearer."
    return [Finding("label-confounded", "critical" if is_critical else "warning", message)]


def _contrast(association: Association, labels: Floats, classes: Sequence[str], units: str) -> str:
    """Word the fact's values inside and outside the class; nothing if they hardly differ."""
    values, shares = association.fact.values, labels[:, association.label]
    label = f"“{classes[association.label]}”"
    other = f"“{classes[1 - association.label]}”" if len(classes) == 2 else "another label"
    inside, outside = values[shares > 0], values[shares < 1]
    if association.fact.is_number:
        # Most people may have no non-wear at all.
        typical = np.nanmean if association.fact.name == _UNWORN else np.nanmedian
        medians = [float(typical(part.astype(float))) for part in (inside, outside)]
        if max(medians) < _NOTABLE_RATIO[association.fact.name] * min(medians):
            return ""
        first, second = (_amount(median, association.fact.name) for median in medians)
        return (
            f"typically {first} in the {len(inside):,} {units} with {label}, and {second} in the "
            f"{len(outside):,} with {other}"
        )
    here, there = Counter(inside.tolist()), Counter(outside.tolist())
    telling = [v for v, n in here.most_common() if n * len(outside) > there[v] * len(inside)]
    others = [value for value, _ in there.most_common() if value not in telling]
    return (
        f"{_shown(telling or [*here])} in {sum(here[value] for value in telling or here):,} of "
        f"{len(inside):,} {units} with {label}, but in "
        f"{sum(there[value] for value in telling or here):,} of {len(outside):,} with {other}"
        + f", where it is {_shown(others)}"
        * bool(others)
    )


def _amount(value: float, fact: str) -> str:
    if fact == _UNWORN:
        return f"{value:.0%}"
    if fact == _RATE:
        return f"{value:,.0f} Hz" if value >= 100 else f"{value:.3g} Hz"
    unit = next((unit for unit, seconds in _TIME_UNITS.items() if value >= 2 * seconds), "s")
    return f"{value / _TIME_UNITS.get(unit, 1):.3g} {unit}"


def _shown(values: Sequence[str]) -> str:
    # A `location` may hold coordinates, and a `phone` its number. No report holds either.
    return listing((_PRIVATE.sub("…", value) for value in values), most=3, last="or")
