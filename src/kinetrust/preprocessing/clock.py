"""From ordered timestamps to unbroken stretches, and the rate at which they were sampled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinetrust.data.channels import rows_by_source
from kinetrust.preprocessing.bursts import find_bursts
from kinetrust.preprocessing.epochs import epoch_ns
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.local_time import daylight_saving_changes
from kinetrust.preprocessing.raw import NS_PER_S, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Bools, Floats, Ints, runs
from kinetrust.runtime.parallel import for_each
from kinetrust.runtime.spill import allocate, is_spilled

# A gap is a step that is longer than both of these.
GAP_S = 0.5
GAP_STEPS = 5
# A long recording's first rows show whether its clock is even.
_JUDGED_ROWS = 2**20
# Loggers write these for a missing value. They count as such where the signal is far smaller.
_NO_READING = (-999, -9999, -99999)
_HUGE = 1e9


@dataclass(frozen=True, eq=False)
class Track:
    """A stream with no missing value, timed in seconds from `origin_ns` that always increase.

    `stretches` are the row ranges without a gap; a lone timestamp makes none. `extents` are
    the seconds of each one's first and last row. `evened` has the rows' seconds where they are not
    those of the timestamps.
    """

    stream: Stream
    origin_ns: int
    evened: Floats | None
    stretches: list[tuple[int, int]]
    extents: list[tuple[float, float]]
    rate_hz: float
    n_gaps: int
    n_daylight_changes: int = 0

    def seconds(self, rows: Ints | slice) -> Floats:
        if self.evened is None:
            return _seconds(self.stream.times[rows], self.origin_ns)
        return self.evened[rows]


def _seconds(times: Ints, origin_ns: int, *, spill: bool = False) -> Floats:
    """Only differences become floats, so nanoseconds since 1970 lose nothing."""
    is_long = len(times) > _JUDGED_ROWS and is_spilled(times)
    seconds = allocate((len(times),), float, spill=spill or is_long)

    def fill(first: int) -> None:
        block = slice(first, first + _JUDGED_ROWS)
        np.divide(times[block] - origin_ns, NS_PER_S, out=seconds[block])

    for_each(fill, range(0, len(times) or 1, _JUDGED_ROWS))
    return seconds


def longest_step_ns(steps: Ints) -> float:
    # Unless most of the steps are long, the median does not matter, and needs no copy of them.
    n_long = np.count_nonzero(steps > int(GAP_S * NS_PER_S / GAP_STEPS))
    if 2 * n_long <= np.count_nonzero(steps > 0):
        return GAP_S * NS_PER_S
    forward = steps[steps > 0]
    forward.partition(middle := (len(forward) - 1) // 2)
    return max(GAP_S * NS_PER_S, GAP_STEPS * float(forward[middle]))


def _absurd(values: Floats, present: Bools, name: str, tally: Tally) -> Bools | np.bool_:
    """Mark the rare readings that are a million times a channel's others, such as 1e31."""
    if max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) < _HUGE:
        return np.False_
    sizes = np.abs(np.where(present, values, 0))
    usual = np.quantile(
        sizes[:, :: values.shape[1] // _JUDGED_ROWS + 1], 0.9, axis=1, method="lower"
    )
    absurd = np.asarray(sizes > np.maximum(_HUGE, 1e6 * usual.astype(float))[:, None])
    tally.add("absurd-values", name, int(absurd.sum()))
    return absurd


def split_missing(stream: Stream, name: str, tally: Tally) -> Iterator[Stream]:
    """Give each sensor only the rows in which it has values, as if it had its own file."""
    if max(_NO_READING) < stream.values.min() <= stream.values.max() < _HUGE:
        yield stream
        return
    present = np.isfinite(stream.values)
    if np.fmin.reduce(stream.values, axis=None) <= max(_NO_READING):
        some = np.s_[:, :: len(stream) // _JUDGED_ROWS + 1]
        usual = np.median(np.abs(np.where(present[some], stream.values[some], 0)).max(axis=0))
        for code in (code for code in _NO_READING if -code > 8 * usual):
            present &= stream.values != code
    present &= ~_absurd(stream.values, present, name, tally)
    if present.all():
        yield stream
        return
    together: dict[bytes, list[int]] = {}
    for places in rows_by_source(stream.channels).values():
        if places := [place for place in places if present[place].any()]:
            together.setdefault(present[places].all(axis=0).tobytes(), []).extend(places)
    for packed, places in together.items():
        rows = np.frombuffer(packed, dtype=bool)
        tally.add("missing-values", name, int((~rows).sum()))
        if rows.any():
            yield stream.only(sorted(places)).rows(rows)


def follow_clock(
    stream: Stream, origin_ns: int, name: str, tally: Tally, *, are_epochs: bool = False
) -> Track:
    """Find a stream's gaps and rate. Rows that share a timestamp are spread up to the next one."""
    if isinstance(even := stream.times, EvenTimes):
        ends = (np.column_stack([even.starts, even.stops]) - origin_ns) / NS_PER_S
        extents = [(start, stop) for start, stop in ends.tolist()]
        return Track(
            stream, origin_ns, None, even.stretches, extents, even.rate_hz, len(extents) - 1
        )
    steps = np.diff(stream.times)
    bursts = None if are_epochs else find_bursts(steps, stream.values)
    if bursts:
        gaps = bursts.gaps(steps, GAP_S * NS_PER_S)
    elif are_epochs:
        gaps = np.flatnonzero(steps > 1.5 * epoch_ns(stream))
    else:
        gaps = np.flatnonzero(steps > longest_step_ns(steps))
    n_changes = len(daylight_saving_changes(stream, steps)) if gaps.size else 0
    edges = [0, *(gaps + 1).tolist(), len(stream)]
    times = np.asarray(stream.times)
    stretches = [(a, b) for a, b in pairwise(edges) if times[b - 1] > times[a]]
    evened = None
    if bursts or not steps.all():
        evened = _seconds(times, origin_ns, spill=is_spilled(stream.values))
        if bursts:
            for start, stop in stretches:
                bursts.even_out(evened[start:stop])
            n_shared = len(steps) - int(np.count_nonzero(steps))
            tally.add("bursts-evened", name, n_shared < 0.4 * len(steps))
        else:
            n_shared = sum(_spread(evened[start:stop]) for start, stop in stretches)
        tally.add("shared-timestamps", name, n_shared)
    n_steps = sum(stop - start - 1 for start, stop in stretches)
    ends = np.array(stretches, int).reshape(-1, 2) - [0, 1]
    seconds = (times[ends] - origin_ns) / NS_PER_S if evened is None else evened[ends]
    extents = [(start, stop) for start, stop in seconds.tolist()]
    elapsed = sum(stop - start for start, stop in extents)
    rate_hz = n_steps / elapsed if elapsed else 0
    return Track(stream, origin_ns, evened, stretches, extents, rate_hz, len(gaps), n_changes)


def nominal_rate(track: Track) -> float:
    """Give the rate that a device was set to: to a tenth for an even clock, and else whole.

    Lost samples do not lower an even clock's rate, and a slow one keeps its whole seconds.
    """
    if isinstance(track.stream.times, EvenTimes):
        return float(track.rate_hz)
    first, stop = track.stretches[0]
    seconds = track.seconds(slice(first, min(stop, first + _JUDGED_ROWS)))
    steps, rate_hz = np.diff(seconds), track.rate_hz
    periods = np.maximum(np.rint(steps / np.quantile(steps, 0.5, method="lower")), 1)
    period_s = steps.sum() / periods.sum()
    is_even = np.ptp(steps - periods * period_s) < 0.25 * period_s
    if is_even and (periods > 1).any():
        rate_hz = 1 / period_s
    if abs(1 - round(1 / rate_hz) * rate_hz) < 0.02:
        return 1 / round(1 / rate_hz)
    if rate_hz < 10:
        return float(f"{rate_hz:.{3 if is_even else 2}g}")
    return float(round(rate_hz, 1 if is_even else 0))


def _spread(seconds: Floats) -> int:
    """Spread batches in place, and count the samples that moved."""
    firsts, _ = runs(seconds)
    last, n_rows = firsts[-1], len(seconds)
    # The last batch has no next timestamp, so it takes the pace of the rest.
    end = seconds[last] + (seconds[last] - seconds[0]) / last * (n_rows - last)
    seconds[:] = np.interp(
        np.arange(n_rows), np.append(firsts, n_rows), np.append(seconds[firsts], end)
    )
    return n_rows - len(firsts)
