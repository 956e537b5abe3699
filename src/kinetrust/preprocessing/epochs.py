"""Activity counts: sums over epochs, which may be added up but never interpolated."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.modality import Counts
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.raw import NS_PER_S, UNLABELLED, RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import words

_COUNTS = re.compile(r"counts?|activity|steps|cpm|zcm|pim|vector magnitude|vm|axis ?[123]")
_OTHER = re.compile(r"lux|light|inclinometer|hr|heart|temp(?:erature)?|marker|wear|sleep")
_STEPS = re.compile(r"steps?")
# The unit of counts that are steps.
STEPS = "steps"
_JUDGED_ROWS = 2**14


def is_named_counts(name: str) -> bool:
    return _has_word(name, _COUNTS)


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, [*words(name), " ".join(words(name))]))


def epoch_ns(stream: Stream) -> float:
    """Give the usual step, in whole seconds if it is near them; 0 for a single row."""
    if isinstance(stream.times, EvenTimes):
        return NS_PER_S / stream.times.rate_hz
    steps = np.diff(stream.times[:_JUDGED_ROWS])
    step = float(np.quantile(steps, 0.5, method="lower")) if steps.size else 0.0
    whole = round(step / NS_PER_S) * NS_PER_S
    return whole if abs(step - whole) < 0.02 * step else step


def count_channels(raws: Sequence[RawRecording], *, is_known: bool) -> set[str]:
    """Name the channels of counts, if that is what a study holds.

    Counts come once a second at most, are not negative, and are named so or whole and often zero.
    """
    columns: dict[Channel, list[Floats]] = {}
    for stream in (stream for raw in raws for stream in raw.streams if len(stream) > 1):
        if not is_known and epoch_ns(stream) < NS_PER_S:
            return set()
        for channel, values in zip(stream.channels, stream.values, strict=True):
            columns.setdefault(channel, []).append(values[:: len(values) // _JUDGED_ROWS + 1])
    found = {c.name for c, parts in columns.items() if _are_counts(c, np.concatenate(parts))}
    if is_known:
        return found or {channel.name for channel in columns}
    # Beside a slow accelerometer, steps are one more signal.
    return set() if any(c.axis and c.name not in found for c in columns) else found


def _are_counts(channel: Channel, values: Floats) -> bool:
    values = values[np.isfinite(values)]
    if not values.size or _has_word(channel.name, _OTHER) or np.mean(values < 0) > 0.02:
        return False
    if is_named_counts(channel.name):
        return True
    return not (values % 1).any() and bool(np.mean(values == 0) > 0.01) and values.max() > 10


def at_one_epoch(
    raws: Sequence[RawRecording], counts: set[str], rate_hz: float | None, tally: Tally
) -> tuple[list[RawRecording], float]:
    """Give the recordings at the epoch of `rate_hz`, or else at their longest, and that rate."""
    epochs = [epoch_ns(stream) for raw in raws for stream in raw.streams]
    epoch = max(epochs) or NS_PER_S
    if rate_hz:
        # One a minute may be typed as 0.0167.
        multiple = max(1, round(NS_PER_S / rate_hz / epoch)) * epoch
        epoch = multiple if abs(multiple * rate_hz / NS_PER_S - 1) < 0.03 else NS_PER_S / rate_hz
    found = []
    for raw in raws:
        origin = min(int(stream.times[0]) for stream in raw.streams)
        streams = [
            _at_epoch(_marked(s, counts), origin, epoch, raw.name, tally) for s in raw.streams
        ]
        tally.add("epoch-counts", f"epochs of {epoch / NS_PER_S:g} s")
        if all(map(len, streams)):
            found.append(replace(raw, streams=tuple(streams)))
        else:
            tally.add("recording-skipped", raw.name)
    return found, NS_PER_S / epoch


def _marked(stream: Stream, counts: set[str]) -> Stream:
    """Counts along x, y and z are no vector. A negative one is a logger's mark for none."""
    are_counts = np.array([channel.name in counts for channel in stream.channels])
    channels = tuple(_as_counts(c.name) if c.name in counts else c for c in stream.channels)
    values = np.where(are_counts[:, None] & (stream.values < 0), np.nan, stream.values)
    return replace(stream, channels=channels, values=values)


def _as_counts(name: str) -> Channel:
    unit = STEPS if _has_word(name, _STEPS) else ""
    return Channel(name, name, unit=unit, quantity=Counts.quantity)


def _at_epoch(stream: Stream, origin_ns: int, epoch: float, name: str, tally: Tally) -> Stream:
    logged = epoch_ns(stream) or epoch
    size = round(epoch / logged)
    if not size or abs(epoch / logged - size) > 1e-3:
        raise InputError(
            f"{name} holds counts for epochs of {logged / NS_PER_S:g} s, which do not add up to "
            f"epochs of {epoch / NS_PER_S:g} s. Counts are never interpolated: give a --rate of "
            "one over a multiple of every epoch, or export the files at one epoch."
        )
    places = np.rint((np.asarray(stream.times) - origin_ns) / logged).astype(np.int64)
    if (twice := np.diff(places) == 0).any():
        raise InputError(
            f"{name} has different counts for one epoch, {int(twice.sum()):,} times. Name the "
            "column of people with --subject, or say --kind signal if these are no counts."
        )
    groups, firsts, sizes = np.unique(places // size, return_index=True, return_counts=True)
    totals = np.add.reduceat(stream.values, firsts, axis=1)
    totals[[c.quantity != Counts.quantity for c in stream.channels]] /= size
    labels = stream.labels
    if labels is not None:
        is_mixed = np.minimum.reduceat(labels, firsts) < np.maximum.reduceat(labels, firsts)
        labels = np.where(is_mixed, UNLABELLED, labels[firsts])
    tally.add("epochs-added", f"{logged / NS_PER_S:g} s to {epoch / NS_PER_S:g} s", size > 1)
    tally.add("rows-dropped", name, int(sizes[sizes < size].sum()))
    times = origin_ns + np.rint(groups * epoch).astype(np.int64)
    return replace(stream, values=totals, times=times, labels=labels).rows(sizes == size)
