"""The rules that find where a device was not worn: van Hees's and Choi's, made safe for sleep."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from kinetrust.data.modality import Counts
from kinetrust.data.recording import Recording
from kinetrust.preprocessing.epochs import STEPS
from kinetrust.preprocessing.stillness import BLOCK_S, STILL_G, Blocks
from kinetrust.runtime.arrays import Bools, Floats, Ints, runs

# Durations are in minutes. So long a rest is non-wear: in acceleration, in counts, and when the
# device also cools.
STILL_MIN, QUIET_MIN, COOLING_MIN = 60, 90, 20
# A bump is this brief, and has this much rest on each side (Choi 2011).
_BUMP_MIN, _BESIDE_BUMP_MIN = 2, 30
# No sleeper lies without stirring for longer than the first, with only rare bumps for longer than
# the second, or with bumps every few minutes for longer than the third.
_SLEEP_STILL_MIN, _SLEEP_BUMPED_MIN, SLEEP_MIN = 180, 360, 840
_BETWEEN_STIRS_MIN = 5
# An hour with this share of quiet minutes is sleep.
_ASLEEP_SHARE = 0.6
# Between two unworn stretches, movement up to this long, and this share of them, is handling.
_HANDLING_MIN, _HANDLING_SHARE = 30, 0.02
_BREATHING_MIN = 3
# A device that lies somewhere keeps its direction, and its samples their range, within this.
_SAME_G = 0.05
# In °C: a device on the skin stays above the first, and one in a room falls below the second.
_SKIN_C, _ROOM_C, _FALL_C = 30, 26, 2
_BLOCKS_A_MINUTE = 60 / BLOCK_S


def unworn_in_counts(recording: Recording) -> Ints:
    """Give the starts and stops of non-wear, in epochs, shaped (stretches, 2)."""
    rows = [row for row, c in enumerate(recording.channels) if c.quantity == Counts.quantity]
    size = max(1, round(60 * recording.rate_hz))
    firsts = np.arange(0, len(recording), size)
    counts = np.add.reduceat(recording.samples[rows].sum(axis=0), firsts)
    per_minute = 60 * recording.rate_hz / size
    quiet = _quiet_epochs(counts)
    # Whoever sits or sleeps takes no step, so only most of a day without any is non-wear.
    if all(recording.channels[row].unit == STEPS for row in rows):
        unworn = _lasting(counts == 0, SLEEP_MIN * per_minute)
    else:
        unworn = _with_handling(_long_rests(quiet, per_minute), quiet, per_minute)
    return (stretches(unworn) * size).clip(max=len(recording))


def _quiet_epochs(counts: Floats) -> Bools:
    """Mark zeros, and counts that repeat: at rest, an Actiwatch may log 3 or 8 for weeks."""
    quiet = counts == 0
    for lag in (1, 2):
        repeats = counts[lag:] == counts[:-lag]
        quiet[lag:] |= repeats
        quiet[:-lag] |= repeats
    return np.asarray(quiet)


def _long_rests(quiet: Bools, per_minute: float) -> Bools:
    """Choi's rule, but a rest that a sleeper could hold counts only amid waking hours."""
    unworn = _longer_than_sleep(quiet, per_minute)
    chained = _bridged(quiet, per_minute, _BESIDE_BUMP_MIN)
    unbroken = _lasting(quiet, _SLEEP_STILL_MIN * per_minute)
    rests = stretches(_lasting(chained, max(2, QUIET_MIN * per_minute)))
    for start, stop in rests:
        is_too_long = stop - start >= _SLEEP_BUMPED_MIN * per_minute
        unworn[start:stop] |= is_too_long or unbroken[start:stop].any()
    dozing, hour = quiet & ~unworn, max(1, round(60 * per_minute))
    for start, stop in rests:
        beside = dozing[max(0, start - hour) : start], dozing[stop : stop + hour]
        unworn[start:stop] |= max(side.sum() for side in beside) < _ASLEEP_SHARE * hour
    return unworn


def unworn_in_acceleration(
    recording: Recording, measured: Mapping[tuple[int, ...], Blocks]
) -> Ints:
    """Give the starts and stops, in samples, of the time in which no accelerometer was worn."""
    first = next(iter(measured.values()))
    size, celsius = first.size, recording.temperature
    if celsius is not None:
        seconds = np.arange(first.means.shape[1]) * size / recording.rate_hz
        celsius = celsius[seconds.astype(int).clip(max=len(celsius) - 1)]
    found = stretches(np.all([unworn_blocks(each, celsius) for each in measured.values()], axis=0))

    def n_unmoved(samples: Floats, block: int) -> int:
        """Count the leading samples that read as they do in an unworn block."""
        moved = [
            np.abs(samples[[*rows]] * each.factor - each.means[:, block, None]) > _SAME_G
            for rows, each in measured.items()
        ]
        return int(np.append(np.any(moved, axis=(0, 1)), True).argmax())

    bounds = found * size
    for (first_block, stop_block), ends in zip(found, bounds, strict=True):
        before = recording.samples[:, max(0, ends[0] - size) : ends[0]][:, ::-1]
        after = recording.samples[:, ends[1] : ends[1] + size]
        ends += -n_unmoved(before, first_block), n_unmoved(after, stop_block - 1)
    return bounds


def unworn_blocks(blocks: Blocks, celsius: Floats | None = None) -> Bools:
    """Mark the blocks of non-wear. `blocks` are in g, and `celsius` has one value for each."""
    resting = _at_rest(blocks)
    rests = _bridged(resting, _BLOCKS_A_MINUTE, _BESIDE_BUMP_MIN)
    # A sleeper who stirs comes to lie another way, and a device that is bumped does not.
    for start, stop in stretches(rests & ~resting):
        before, after = blocks.means[:, [start - 1, stop]].T
        rests[start:stop] = np.abs(after - before).max() < STILL_G
    unworn = _longer_than_sleep(resting, _BLOCKS_A_MINUTE)
    for start, stop in stretches(_lasting(rests, COOLING_MIN * _BLOCKS_A_MINUTE)):
        minutes = (stop - start) / _BLOCKS_A_MINUTE
        # The blocks at each end are partly still.
        unworn[start:stop] |= minutes + 2 / _BLOCKS_A_MINUTE >= _minutes_needed(
            None if celsius is None else celsius[start:stop]
        )
    return _with_handling(unworn, resting, _BLOCKS_A_MINUTE)


def _at_rest(blocks: Blocks) -> Bools:
    """Mark the still blocks that keep their direction, amid minutes without breathing.

    A sway that goes on for longer than anyone lies still is the sensor's, or the building's.
    """
    still = blocks.still
    still[1:] &= ~still[:-1] | (np.abs(np.diff(blocks.means)).max(axis=0) < _SAME_G)
    reach = round(_BREATHING_MIN * _BLOCKS_A_MINUTE / 2)
    votes = np.where(blocks.swaying, 1, -1) * still
    breathing = np.convolve(votes, np.ones(2 * reach + 1))[reach:-reach] > 0
    return (still & ~breathing) | _lasting(still, _SLEEP_BUMPED_MIN * _BLOCKS_A_MINUTE)


def _minutes_needed(celsius: Floats | None) -> float:
    if celsius is None:
        return STILL_MIN
    last = np.median(celsius[-len(celsius) // 10 :])
    if celsius[0] - last >= _FALL_C:
        return COOLING_MIN if last < _ROOM_C else STILL_MIN
    return _SLEEP_STILL_MIN if last >= _SKIN_C else STILL_MIN


def stretches(marked: Bools) -> Ints:
    """Give the starts and stops of the marked runs, shaped (runs, 2)."""
    starts, stops = runs(marked)
    return np.column_stack([starts, stops])[marked[starts]]


def _lasting(marked: Bools, least: float) -> Bools:
    starts, stops = runs(marked)
    return marked & np.repeat(stops - starts >= least, stops - starts)


def _bridged(resting: Bools, per_minute: float, beside_min: float) -> Bools:
    """Join rests of at least `beside_min` across bumps."""
    starts, stops = runs(resting)
    lengths = stops - starts
    is_long = np.pad(lengths >= beside_min * per_minute, 1)
    is_bump = (lengths <= _BUMP_MIN * per_minute) & is_long[:-2] & is_long[2:]
    return resting | np.repeat(is_bump, lengths)


def _longer_than_sleep(resting: Bools, per_minute: float) -> Bools:
    stirred = _bridged(resting, per_minute, _BETWEEN_STIRS_MIN)
    return _lasting(stirred, max(2, SLEEP_MIN * per_minute))


def _with_handling(unworn: Bools, resting: Bools, per_minute: float) -> Bools:
    """Join unworn stretches between which the device was only moved about."""
    joined, found = unworn.copy(), stretches(unworn)
    for (first, start), (stop, last) in pairwise(found):
        around = start - first + last - stop
        allowed = min(_HANDLING_MIN * per_minute, _HANDLING_SHARE * around)
        joined[start:stop] = np.count_nonzero(~resting[start:stop]) <= allowed
    return joined
