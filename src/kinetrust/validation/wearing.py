"""How each person of a study wore their devices.

Training people are aligned by their labels, with the others of their fold. A tested person's way is
found as `predict` finds it: without labels, by a reference that lacks them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.kept_windows import has_kept_samples, measured_by_workers
from kinetrust.data.modality import Cut
from kinetrust.data.rotations import AXIS_MAPS, devices_of, turn_in_words
from kinetrust.data.splits import Split
from kinetrust.data.windows import Signal, Windows
from kinetrust.features.wearing.learning import CentreSums, HeldOut, Learner, limits_of
from kinetrust.features.wearing.reference import Reference
from kinetrust.features.wearing.statistics import Probe
from kinetrust.features.wearing.stretches import follow, thinning
from kinetrust.features.wearing.turning import Turns, place_turns, turned_back
from kinetrust.preprocessing.unit_inference import scales_from_standard
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.runtime.arrays import Bools, Floats, Ints, rows_by_code, runs
from kinetrust.runtime.kept import derived, near
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.spill import is_spilled, spilled

_STEP = "Finding how it was worn"
_BATCH, _UNIT_WINDOWS = 256, 200
# With more windows than this, those that overlap others add time and little else.
_MANY_WINDOWS = 8000
# By the place of an array in a signal, then by device. What is as trained may be left out.
_Turned = dict[int, dict[str, Turns]]


@dataclass(frozen=True, eq=False)
class _Device:
    """What all folds share of one device. Its `statistics` are those of the study's `measured`."""

    learner: Learner
    statistics: Floats
    aligns: bool = True
    _ways_among: dict[bytes, Ints] = field(default_factory=dict)

    @cached_property
    def ways(self) -> Ints:
        everyone = np.arange(len(self.learner.counts))
        return self.learner.align(everyone) if self.aligns else 0 * everyone

    @cached_property
    def held_out(self) -> dict[int, HeldOut]:
        return self.learner.held_out(self.ways)

    def ways_among(self, people: Ints) -> Ints:
        """Give some people's ways as if there were nobody else."""
        if not (self.aligns and people.size):
            return 0 * people
        if (key := people.tobytes()) not in self._ways_among:
            self._ways_among[key] = self.learner.align(people, like=self.ways[people])
        return self._ways_among[key]


class Tested(NamedTuple):
    """The windows as they are tested, and by device, which are `moved` from how they are learnt."""

    windows: Windows
    turns: _Turned
    moved: Bools
    misfits: Bools
    by_fold: tuple[tuple[Reference, ...], ...]


@dataclass(frozen=True, eq=False)
class Study:
    """`in_order` has each person's rows in the order of time, and `measured` marks some rows."""

    windows: Windows
    in_order: Sequence[Ints]
    measured: Bools
    devices: tuple[_Device, ...]

    @classmethod
    def of(
        cls,
        windows: Windows,
        probes: Mapping[str, Probe],
        classes: Ints,
        n_classes: int,
        jobs: int | None,
        *,
        n_windows: int | None = None,
        least_rows: int = 0,
    ) -> Self:
        """A window of class -1 teaches nothing.

        At a federation's site, `n_windows` counts all sites', and `least_rows` is a `Learner`'s.
        """
        order = np.lexsort((windows.starts, windows.recording_codes, windows.person_codes))
        in_order = np.split(order, runs(windows.person_codes[order])[0][1:])
        are_many = (n_windows or len(windows)) > _MANY_WINDOWS
        least = round(1 / (1 - usual_overlap(windows))) if are_many else 1
        measured = np.zeros(len(windows), bool)
        for rows in in_order:
            step = max(least, thinning(len(rows)))
            for first, stop in zip(*runs(windows.recording_codes[rows]), strict=True):
                measured[rows[first:stop:step]] = True
        rows = np.flatnonzero(measured)

        is_taught, devices = measured & (classes >= 0), []
        taught = [np.searchsorted(rows, theirs[is_taught[theirs]]) for theirs in in_order]
        for name, probe in probes.items():
            statistics = _probed(probe, windows, rows, jobs)
            learner = Learner.of(
                name, probe, statistics, classes[rows], n_classes, taught, least_rows
            )
            devices.append(_Device(learner, statistics))
        return cls(windows, in_order, measured, tuple(devices))

    def beside(self, elsewhere: Sequence[CentreSums]) -> Self:
        """Give the study whose references also learn from other people's sums, by device."""
        devices = (
            replace(device, learner=replace(device.learner, elsewhere=sums))
            for device, sums in zip(self.devices, elsewhere, strict=True)
        )
        return replace(self, devices=tuple(devices))

    @cached_property
    def ways(self) -> Ints:
        """Those of training, shaped (devices, people)."""
        return np.array([device.ways for device in self.devices])

    @property
    def named_ways(self) -> dict[str, dict[str, str]]:
        return {
            device.learner.device: {
                self.windows.people[person]: turn_in_words(AXIS_MAPS[device.ways[person]])
                for person in np.flatnonzero(device.ways)
            }
            for device in self.devices
        }

    def test(self, splits: Sequence[Split], jobs: int | None) -> Tested:
        """Turn each split's new people as a reference of its training people finds them."""
        windows, people = self.windows, self.windows.person_codes
        # Whoever is never tested stays as in training.
        turns = self.turns_of(self.ways, np.arange(len(windows)))
        misfits = np.zeros(len(windows), bool)
        # Before the folds' threads would each work it out.
        list(in_threads(lambda device: device.held_out, self.devices, step=_STEP, jobs=jobs))

        def test(split: Split) -> tuple[Reference, ...]:
            known = np.unique(people[split.train])
            references = self.references(known)
            for person in np.setdiff1d(people[split.test], known):
                found, misfits[self.in_order[person]] = self.follow(references, person)
                turns.update(found)
            return references

        by_fold = tuple(in_threads(test, splits, step=_STEP, jobs=jobs))
        moved = self.differing(turns, self.ways)
        return Tested(with_turns(windows, turns), turns, moved, misfits, by_fold)

    @property
    def signal(self) -> Signal:
        assert self.windows.signal
        return self.windows.signal

    @cached_property
    def _places(self) -> Ints:
        return np.cumsum(self.measured) - 1

    def references(self, people: Ints) -> tuple[Reference, ...]:
        """Learn from some people alone."""
        found = []
        for device in self.devices:
            limits = limits_of([device.held_out[i] for i in people if i in device.held_out])
            found.append(device.learner.reference(people, device.ways_among(people), limits))
        return tuple(filter(None, found))

    def follow(self, references: Sequence[Reference], person: int) -> tuple[_Turned, Bools]:
        """Find a person's turns, and which of their windows are misfits."""
        windows, signal, rows = self.windows, self.signal, self.in_order[person]
        kept, latest = rows[self.measured[rows]], np.cumsum(self.measured[rows]) - 1
        bounds = np.column_stack([windows.starts[kept], (windows.starts + windows.lengths)[kept]])
        statistics = {d.learner.device: d.statistics[self._places[kept]] for d in self.devices}
        turns: _Turned = {part: {} for part in signal.parts[rows].tolist()}
        misfits = np.zeros(len(rows), bool)
        for reference in references:
            track = follow(
                reference, statistics[reference.device], windows.recording_codes[kept], bounds
            )
            misfits |= track.misfits[latest] > 0
            ways = track.ways[latest]
            for places in rows_by_code(signal.parts[rows]) if ways.any() else ():
                if not ways[places].any():
                    continue
                part, starts = int(signal.parts[rows[places[0]]]), signal.offsets[rows[places]]
                within = np.add.outer(starts, [0, windows.lengths[0]])
                samples, mixing = signal.arrays[part], reference.probe.mixing
                place = partial(place_turns, samples, mixing, within, ways[places])
                (turns[part][reference.device],) = near([samples], [place])
        return turns, misfits

    def turns_of(self, ways: Ints, rows: Ints) -> _Turned:
        """Give the turns behind some rows, from `ways` shaped (devices, people)."""
        rows = rows[ways[:, self.windows.person_codes[rows]].any(axis=0)]
        owners = dict(
            zip(self.signal.parts[rows].tolist(), self.windows.person_codes[rows], strict=True)
        )
        return {
            part: {
                device.learner.device: Turns(np.zeros(1, int), theirs[person : person + 1])
                for device, theirs in zip(self.devices, ways, strict=True)
            }
            for part, person in owners.items()
        }

    def differing(self, turns: _Turned, ways: Ints) -> Bools:
        """For each device, mark the windows that `turns` and the people's `ways` turn unalike."""
        windows, signal = self.windows, self.signal
        expected = ways[:, windows.person_codes]
        first, last = np.zeros((2, *expected.shape), int)
        names = [device.learner.device for device in self.devices]
        parts = [part for part, found in turns.items() if found]
        turned = np.flatnonzero(np.isin(signal.parts, parts))
        for places in rows_by_code(signal.parts[turned]):
            rows = turned[places]
            for name, found in turns[signal.parts[rows[0]]].items():
                first[names.index(name), rows] = found.at(signal.offsets[rows])
                last[names.index(name), rows] = found.at(
                    signal.offsets[rows] + windows.lengths[0] - 1
                )
        return np.asarray((first != expected) | (last != expected))


def _probed(
    probe: Probe, windows: Windows, rows: Ints | None = None, jobs: int | None = 1
) -> Floats:
    rows = np.arange(len(windows)) if rows is None else rows
    if has_kept_samples(windows):
        return measured_by_workers(partial(_probed, probe), windows, rows, _STEP)
    batches = np.split(rows, range(_BATCH, len(rows), _BATCH))
    found = in_threads(lambda some: probe(windows.take(some)), batches, step=_STEP, jobs=jobs)
    return np.concatenate([*found])


def probes_of(windows: Windows) -> dict[str, Probe]:
    """Give one for each device, where windows of one length slide along a recording."""
    signal = windows.signal
    if not (signal and windows.length_s and signal.cut in (Cut.SLIDING, Cut.CLIPS)):
        return {}
    if not (devices := devices_of(signal.channels)):
        return {}
    some = windows.take(range(0, len(windows), len(windows) // _UNIT_WINDOWS + 1))
    scales = scales_from_standard(signal.channels, np.hstack(list(some)), signal.rate_hz)
    probes = {device.name: Probe.of(device, scales, signal.rate_hz) for device in devices}
    return {name: probe for name, probe in probes.items() if probe}


def _turned(samples: Floats, channels: Sequence[Channel], turns: Mapping[str, Turns]) -> Floats:
    back = turned_back(samples, channels, turns)
    return spilled(back) if is_spilled(samples) else back


def with_turns(windows: Windows, turns: _Turned) -> Windows:
    signal = windows.signal
    assert signal
    turns = {part: found for part, found in turns.items() if found}
    if not turns:
        return windows
    arrays, recordings = list(signal.arrays), list(signal.recordings)
    calls = [partial(_turned, arrays[part], signal.channels, turns[part]) for part in turns]
    for part, back in zip(turns, derived([arrays[part] for part in turns], calls), strict=True):
        arrays[part] = back
        if recordings:
            recordings[part] = replace(recordings[part], samples=arrays[part])
    return replace(
        windows, signal=replace(signal, arrays=tuple(arrays), recordings=tuple(recordings))
    )
