"""Decides which side of each copy is left out of the evaluation, and says so."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrust.data.findings import Finding
from kinetrust.data.recording import Span
from kinetrust.data.shared_stretches import Shared
from kinetrust.data.spelling import encode_people
from kinetrust.runtime.arrays import Bools, Floats, Ints, Texts
from kinetrust.runtime.text import count, listing

DUPLICATE = "duplicate-recording"
# With this much of it copied, the rest of a recording is only what the search could not prove.
_WHOLE_ITEM = 0.9
# With this much of someone else's data, the rest would leak that person all the same.
_WHOLE_PERSON = 0.6

Stretches = dict[int, list[tuple[int, int]]]


@dataclass(frozen=True, eq=False)
class Items:
    """Recordings, runs of overlapping windows, or rows: the things that `Shared` refers to."""

    noun: str
    plural: str
    subjects: Texts
    lengths: Ints
    name: Callable[[int], str]
    spans: Callable[[int], Sequence[Span]]


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The items that are left out whole, the stretches that others lose, and the finding."""

    whole: Bools
    stretches: Stretches
    findings: tuple[Finding, ...] = ()


def leave_out_copies(items: Items, shared: Iterable[Shared]) -> LeftOut:
    """Keep one instance of all that is shared, or none where the labels contradict each other.

    Which of two labels is right cannot be known, and the order of the names must not decide it.
    """
    links = _joined(shared)
    if not links:
        return LeftOut(np.zeros(len(items.lengths), dtype=bool), {})
    people, person = encode_people(items.subjects)
    links = _oriented(links, _ranks(items, links, person))
    disputed = [link for link in links if _labels_differ(items, link)]
    lost = [*links, *(link.swapped() for link in disputed)]
    stretches = _second_stretches(lost, items.lengths)
    whole = _amounts(stretches, len(person)) >= _WHOLE_ITEM * items.lengths
    gone = _share_from_others(items, lost, person) >= _WHOLE_PERSON
    whole |= gone[person]

    copied = _share_from_others(items, links, person)
    sources = defaultdict(set)
    for link in links:
        sources[person[link.second]].add(person[link.first])
    whole_people = [
        f"{people[code]} is {'' if copied[code] >= _WHOLE_ITEM else 'mostly '}a copy of "
        + listing(people[source] for source in sorted(sources[code] - {code}))
        for code in np.flatnonzero(copied >= _WHOLE_PERSON)
    ]
    message = _message(items, links, disputed, whole_people, [*np.array(people)[gone]])
    partial = {item: parts for item, parts in stretches.items() if not whole[item]}
    return LeftOut(whole, partial, (Finding("duplicate-recording", "warning", message),))


def touches(stretches: Sequence[tuple[int, int]], starts: Ints, stops: Ints) -> Bools:
    """Mark the windows that reach into any of some ordered, separate stretches."""
    first, last = np.array(stretches, dtype=int).reshape(-1, 2).T
    return np.searchsorted(first, stops) > np.searchsorted(last, starts, side="right")


def _joined(shared: Iterable[Shared]) -> list[Shared]:
    """Join the stretches of one pair that continue each other, as around a missing row."""
    links: list[Shared] = []
    for link in sorted(s.swapped() if s.first > s.second else s for s in shared):
        if links and links[-1][:2] == link[:2]:
            last = links[-1]
            step, other_step = (
                link.first_start - last.first_start,
                link.second_start - last.second_start,
            )
            if step <= 2 * last.length + link.length and abs(step - other_step) <= 2 + step / 50:
                length = max(last.length, max(step, other_step) + link.length)
                links[-1] = last._replace(length=length)
                continue
        links.append(link)
    return links


def _ranks(items: Items, links: list[Shared], person: Ints) -> Ints:
    """Rank the items, so that a labelled one, and one with more data of its own, is kept."""
    both = [*links, *(link.swapped() for link in links)]
    stretches = _second_stretches(both, items.lengths)
    unlabelled = np.zeros(len(person), dtype=bool)
    unlabelled[list(stretches)] = [not items.spans(item) for item in stretches]
    of_item = (_amounts(stretches, len(person)) / items.lengths).clip(max=_WHOLE_ITEM)
    of_person = _share_from_others(items, both, person).clip(max=_WHOLE_ITEM)
    # Where little is shared, the later of the two is the copy.
    of_item[of_item < _WHOLE_PERSON], of_person[of_person < _WHOLE_PERSON] = 0, 0
    # Of two equal people, one loses everything, rather than each some.
    first_item = np.unique(person, return_index=True)[1] * (of_person > 0)
    return np.argsort(np.lexsort((of_item, first_item[person], of_person[person], unlabelled)))


def _oriented(links: list[Shared], ranks: Ints) -> list[Shared]:
    """Put the kept side first. Two items that both equal a third also equal each other."""
    by_loser = defaultdict(list)
    for link in links:
        ordered = link.swapped() if ranks[link.first] > ranks[link.second] else link
        by_loser[ordered.second].append(ordered)
    involved = {item for link in links for item in link[:2]}
    for loser in sorted(involved, key=lambda item: -ranks[item]):
        leading: list[Shared] = []
        for link in sorted(by_loser[loser], key=lambda link: ranks[link.first]):
            implied = next(filter(None, (_through(best, link) for best in leading)), None)
            if implied:
                by_loser[link.first].append(implied)
            else:
                leading.append(link)
    return [link for loser in sorted(by_loser) for link in by_loser[loser]]


def _through(one: Shared, other: Shared) -> Shared | None:
    """Link the first items of two links that meet in the same second one."""
    start = max(one.second_start, other.second_start)
    stop = min(one.second_start + one.length, other.second_start + other.length)
    if one.first == other.first or 2 * (stop - start) <= min(one.length, other.length):
        return None
    at, other_at = (link.first_start + start - link.second_start for link in (one, other))
    return Shared(one.first, other.first, at, other_at, stop - start)


def _second_stretches(links: Iterable[Shared], lengths: Ints) -> Stretches:
    stretches: Stretches = {}
    for item, start, length in sorted((s.second, s.second_start, s.length) for s in links):
        parts, stop = stretches.setdefault(item, []), min(start + length, int(lengths[item]))
        if parts and start <= parts[-1][1]:
            parts[-1] = (parts[-1][0], max(parts[-1][1], stop))
        else:
            parts.append((start, stop))
    return stretches


def _amounts(stretches: Stretches, n_items: int) -> Floats:
    amounts = np.zeros(n_items)
    amounts[list(stretches)] = [sum(b - a for a, b in parts) for parts in stretches.values()]
    return amounts


def _share_from_others(items: Items, links: list[Shared], person: Ints) -> Floats:
    """For each person, the share of their data that is the second side of another's link."""
    across = (link for link in links if person[link.first] != person[link.second])
    amounts = _amounts(_second_stretches(across, items.lengths), len(person))
    return np.bincount(person, amounts) / np.bincount(person, items.lengths)


def _labels_differ(items: Items, link: Shared) -> bool:
    """Whether most of a stretch has two labels. Two annotators may differ at its boundaries."""
    steps = range(0, link.length, link.length // 32 + 1)
    first = _labels_at(items.spans(link.first), [link.first_start + step for step in steps])
    second = _labels_at(items.spans(link.second), [link.second_start + step for step in steps])
    differ = [a != b for a, b in zip(first, second, strict=True) if a and b]
    return 2 * sum(differ) > len(differ)


def _labels_at(spans: Sequence[Span], positions: list[int]) -> list[str]:
    places = [bisect_right(spans, at, key=lambda span: span.start) - 1 for at in positions]
    return [
        spans[place].label if place >= 0 and at < spans[place].stop else ""
        for place, at in zip(places, positions, strict=True)
    ]


def _message(
    items: Items,
    links: list[Shared],
    disputed: list[Shared],
    whole_people: list[str],
    untested: list[str],
) -> str:
    def in_words(link: Shared) -> str:
        part = "part of " * int(link.length < _WHOLE_ITEM * items.lengths[link.second])
        return f"{part}{items.name(link.second)} repeats {items.name(link.first)}"

    def one_each(some: list[Shared]) -> list[str]:
        return [in_words(link) for link in {link.second: link for link in some[::-1]}.values()][
            ::-1
        ]

    copies = one_each(links)
    sentences = [f"{listing(whole_people, most=3)}."] if whole_people else []
    sentences.append(
        f"Found {count(len(copies), items.noun, items.plural)} with the values of another, exactly "
        f"or nearly: {listing(copies, most=3)}. Copies are left out of the evaluation, so none "
        "sits on both sides of a split."
    )
    if disputed:
        sentences.append(
            f"The two disagree on the label where {listing(one_each(disputed), most=3)}. Either "
            "could be the wrong one, so both are left out."
        )
    if untested:
        verb = "is" if len(untested) == 1 else "are"
        sentences.append(f"{listing(untested)} {verb} neither tested nor counted.")
    return " ".join([*sentences, "Check whose data it is, and remove the copies."])
