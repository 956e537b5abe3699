"""The one path from logged rows to recordings at a uniform rate, shared by all readers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import chain

from kinetrust.data.dataset import Dataset
from kinetrust.data.frames import FrameSize
from kinetrust.data.modality import Counts, signal_modality
from kinetrust.data.options import Reading
from kinetrust.data.recording import Recording
from kinetrust.data.setup import Setup
from kinetrust.data.windows import Origin, similar_subject_findings
from kinetrust.preprocessing.clock import Track, follow_clock, nominal_rate, split_missing
from kinetrust.preprocessing.duplicates import with_copies_marked
from kinetrust.preprocessing.epochs import at_one_epoch, count_channels
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.frame_size import with_square_pixels
from kinetrust.preprocessing.gravity import add_gravity
from kinetrust.preprocessing.grid import Grid, temperature_on_grid, values_on_grid
from kinetrust.preprocessing.headerless import name_unnamed_columns
from kinetrust.preprocessing.labelling import (
    Stretch,
    count_label_uses,
    labelled_stretches,
    spans_on_grid,
)
from kinetrust.preprocessing.local_time import in_zone
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.ordering import put_in_order
from kinetrust.preprocessing.per_recording import map_recordings
from kinetrust.preprocessing.quality import check_sensors
from kinetrust.preprocessing.quantities import infer_quantities
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording
from kinetrust.preprocessing.selection import (
    Key,
    only_channels,
    select_channels,
    with_distinct_channels,
)
from kinetrust.preprocessing.skeletons import clean_skeletons, common_layout, shared_joints
from kinetrust.preprocessing.spelling import merge_labels, merge_spellings
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.traces import Trace
from kinetrust.preprocessing.unit_inference import unify_units
from kinetrust.preprocessing.zero_rows import blank_zero_rows
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import allocate, is_spilled
from kinetrust.runtime.text import natural_key

MAX_RATE_HZ = 20_000
MAX_VALUES = 2**31
# Resampling may multiply a recording's samples by no more than this.
MAX_UPSAMPLING = 50
_FAR_FEWER = 1.15
_Extent = tuple[float, float]


@dataclass(frozen=True, eq=False)
class _TimedRecording:
    """A recording whose clocks are understood. `extents` are the seconds that all tracks cover."""

    name: str
    subject: str
    tracks: list[Track]
    extents: list[_Extent]
    labels: list[Stretch]
    origin_ns: int
    setup: Setup
    trace: Trace | None

    @cached_property
    def lead(self) -> Track:
        """The track that sets the rate: the accelerometer's, or else the fastest."""
        moving = [t for t in self.tracks if any("acc" in c.quantity for c in t.stream.channels)]
        return max(moving or self.tracks, key=lambda track: track.rate_hz)


@dataclass
class PartSummary:
    """What a part of a study has to say in the choices that are made for the whole.

    `rates` are each recording's measured and nominal one, unless a rate is given.
    """

    rates: list[tuple[float, float]] = field(default_factory=list)
    labels: Counter[str] = field(default_factory=Counter)
    subjects: list[str] = field(default_factory=list)


def clean(
    raws: Sequence[RawRecording],
    options: Reading,
    tally: Tally,
    origin: Origin,
    target: ModelInput | None,
    summary: PartSummary | None = None,
) -> Dataset:
    """Order, join, resample, convert and label. A `target` sets the rate and the channels.

    A part of a study fills in its `summary`, and leaves the search for copies to the whole.
    """
    layout = common_layout(raws)
    frame_size = FrameSize.parse(options.frame_size) if options.frame_size else None
    if frame_size and not layout:
        raise InputError(f"--frame-size is for key points from video, and {origin.title} has none.")
    takes = [*chain.from_iterable(map_recordings(put_in_order, raws, tally, n_rows=_n_rows))]
    wanted_hz = (target and target.rate_hz) or options.rate_hz
    counts = set() if layout else _count_channels(takes, options, target)
    if counts:
        takes, wanted_hz = at_one_epoch(takes, counts, wanted_hz, tally)
    if layout:
        takes = clean_skeletons(takes, layout, options, tally)
    else:
        takes = _clean_sensors(takes, options, tally, target, are_counts=bool(counts))
    if target:
        takes = [target.needed_part(take) for take in takes]
    takes, order = select_channels(takes, tally, named_by_user=bool(options.channels or target))
    if layout:
        layout, channels = shared_joints(layout, order)
        order = [channel.key for channel in channels]
        takes = [only_channels(raw, set(order)) for raw in takes]
    timed = _on_clocks(takes, tally, origin, are_counts=bool(counts))
    rate_hz = wanted_hz or _usual_rate(timed)
    _check_size(timed, rate_hz, len(order))
    if options.rate_hz and not (target or counts):
        _note_slow_clocks(timed, rate_hz, tally)
    recordings, subjects = _resampled(timed, order, rate_hz, tally)
    if layout:
        recordings = [replace(r, channels=channels, layout=layout) for r in recordings]
        # A model knows its own frame, and tells another better than limbs do.
        recordings, frame_size = with_square_pixels(recordings, frame_size, tally, guess=not target)
        origin = replace(origin, frame_size=frame_size)
    elif not counts:
        recordings = _in_standard_units(recordings, options, tally, target)
    recordings = [in_zone(r, r.time_zone or options.time_zone) for r in recordings]
    findings = (*similar_subject_findings(subjects), *tally.findings())
    data = Dataset(tuple(recordings), findings=findings, columns=tally.columns, origin=origin)
    if summary:
        leads = [] if wanted_hz else [take.lead for take in timed]
        summary.rates = [(lead.rate_hz, nominal_rate(lead)) for lead in leads]
        summary.labels, summary.subjects = count_label_uses(t.labels for t in timed), subjects
        return data
    # A prediction has no splits to protect.
    return data if target else with_copies_marked(data)


def _clean_sensors(
    takes: list[RawRecording],
    options: Reading,
    tally: Tally,
    target: ModelInput | None,
    *,
    are_counts: bool,
) -> list[RawRecording]:
    if not are_counts:
        takes = name_unnamed_columns(takes, options, tally)
    takes = [with_distinct_channels(take, tally) for take in takes]
    split_at_holes = partial(_without_holes, are_counts=are_counts)
    takes = map_recordings(split_at_holes, takes, tally, n_rows=_n_rows)
    return takes if are_counts else infer_quantities(takes, options, tally, target)


def _n_rows(raw: RawRecording) -> int:
    return sum(map(len, raw.streams))


def _on_clocks(
    takes: Sequence[RawRecording], tally: Tally, origin: Origin, *, are_counts: bool
) -> list[_TimedRecording]:
    follow = partial(_follow_clocks, are_epochs=are_counts)
    timed = [*filter(None, map_recordings(follow, takes, tally, n_rows=_n_rows))]
    if not timed:
        raise InputError(
            f"{origin.title} has no stretch in which time advances and every sensor has samples. "
            "Check the time column (--time), and that the sensors share a clock. If it is no "
            "clock, leave it out with --ignore and give --rate."
        )
    return timed


def _note_slow_clocks(timed: Sequence[_TimedRecording], rate_hz: float, tally: Tally) -> None:
    for take in timed:
        if take.lead.rate_hz * _FAR_FEWER < rate_hz:
            tally.add("rate-differs", f"{take.name} ({take.lead.rate_hz:.3g} Hz)")


def _in_standard_units(
    recordings: list[Recording], options: Reading, tally: Tally, target: ModelInput | None
) -> list[Recording]:
    recordings = unify_units(recordings, options, tally, target)
    return recordings if target and target.keeps_gravity_apart else add_gravity(recordings)


def _count_channels(
    takes: Sequence[RawRecording], options: Reading, target: ModelInput | None
) -> set[str]:
    if target:
        is_counts = isinstance(signal_modality(target.channels), Counts)
        return count_channels(takes, is_known=True) if is_counts else set()
    if options.kind == "signal":
        return set()
    return count_channels(takes, is_known=options.kind == "counts")


def _resampled(
    timed: list[_TimedRecording], order: list[Key], rate_hz: float, tally: Tally
) -> tuple[list[Recording], list[str]]:
    """Give labelled recordings at the rate, and the subjects as they are now spelled."""
    labels = merge_labels(count_label_uses(take.labels for take in timed), tally)
    subjects = merge_spellings(Counter(take.subject for take in timed), tally)
    timed = [replace(take, subject=subjects[take.subject]) for take in timed]
    timed.sort(key=lambda take: (natural_key(take.subject), natural_key(take.name)))

    parts = map_recordings(
        lambda take, counts: [*_at_rate(take, order, rate_hz, labels, counts)],
        [*_with_unique_names(timed)],
        tally,
        n_rows=lambda take: len(take.lead.stream),
        step="Cleaning recordings",
    )
    recordings = [*chain.from_iterable(parts)]
    if labels or any(take.trace for take in timed):
        for recording in recordings:
            labelled = sum(span.stop - span.start for span in recording.spans)
            tally.add("unlabelled", recording.name, (len(recording) - labelled) / rate_hz)
        for subject in {*subjects.values()} - {r.subject for r in recordings if r.spans}:
            tally.add("subject-unlabelled", subject, bool(subject))
    return recordings, [*subjects.values()]


def _without_holes(raw: RawRecording, tally: Tally, *, are_counts: bool) -> RawRecording:
    logged = (raw if are_counts else blank_zero_rows(raw, tally)).streams
    streams = tuple(part for stream in logged for part in split_missing(stream, raw.name, tally))
    return replace(raw, streams=streams)


def _follow_clocks(raw: RawRecording, tally: Tally, *, are_epochs: bool) -> _TimedRecording | None:
    # From the middle, one wild timestamp costs the others no precision.
    origin_ns = int(raw.streams[0].times[len(raw.streams[0]) // 2])
    tracks = [
        follow_clock(stream, origin_ns, raw.name, tally, are_epochs=are_epochs)
        for stream in raw.streams
    ]
    each = [track.extents for track in tracks]
    if not (extents := reduce(_overlap, each)):
        tally.add("recording-skipped", raw.name)
        return None
    n_splits = max(len(extents) - 1, *(track.n_gaps for track in tracks))
    tally.add("daylight-saving", raw.name, tracks[0].n_daylight_changes)
    tally.add("gap", raw.name, n_splits - tracks[0].n_daylight_changes)
    apart = max(map(_duration, each)) - _duration(extents)
    tally.add("sensors-apart", raw.name, apart if apart >= 1 else 0)
    for track in (track for track in tracks if not track.stream.layout):
        check_sensors(track, raw.name, tally)
    trace = None if raw.spans or raw.label else Trace.of(tracks)
    labels = [] if trace else labelled_stretches(raw, tracks, origin_ns)
    return _TimedRecording(
        raw.name, raw.subject, tracks, extents, labels, origin_ns, raw.setup, trace
    )


def _overlap(first: list[_Extent], second: list[_Extent]) -> list[_Extent]:
    shared, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        start, stop = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if start < stop:
            shared.append((start, stop))
        i, j = (i + 1, j) if first[i][1] < second[j][1] else (i, j + 1)
    return shared


def _duration(extents: list[_Extent]) -> float:
    return sum(stop - start for start, stop in extents)


def _usual_rate(timed: list[_TimedRecording]) -> float:
    tracks = sorted((take.lead for take in timed), key=lambda track: track.rate_hz)
    return nominal_rate(tracks[(len(tracks) - 1) // 2])


def _check_size(timed: list[_TimedRecording], rate_hz: float, n_channels: int) -> None:
    if rate_hz > MAX_RATE_HZ:
        raise InputError(
            f"A rate of {rate_hz:,.0f} Hz is above the limit of {MAX_RATE_HZ:,}. "
            "Check --rate and --time-unit."
        )
    for take in timed:
        if not take.lead.rate_hz / 1000 <= rate_hz <= take.lead.rate_hz * MAX_UPSAMPLING:
            raise InputError(
                f"{take.name} has {take.lead.rate_hz:.3g} samples a second, too far from "
                f"{rate_hz:g} Hz to resample. Check its timestamps, --time-unit and --rate."
            )
    if (
        n_values := sum(_duration(take.extents) for take in timed) * rate_hz * n_channels
    ) > MAX_VALUES:
        raise InputError(
            f"At {rate_hz:g} Hz the recordings would hold {n_values:,.0f} values, and the limit is "
            f"{MAX_VALUES:,}. Choose a lower --rate or fewer --channels."
        )


def _with_unique_names(timed: list[_TimedRecording]) -> Iterator[_TimedRecording]:
    uses: Counter[tuple[str, str]] = Counter()
    for take in timed:
        uses[take.subject, take.name] += 1
        number = uses[take.subject, take.name]
        yield take if number == 1 else replace(take, name=f"{take.name} [{number}]")


def _at_rate(
    timed: _TimedRecording,
    order: list[Key],
    rate_hz: float,
    labels: Mapping[str, str],
    tally: Tally,
) -> Iterator[Recording]:
    channels = {c.key: c for track in timed.tracks for c in track.stream.channels}
    table = tuple(channels[key] for key in order)
    row_of = {key: row for row, key in enumerate(order)}
    places = [[row_of[c.key] for c in track.stream.channels] for track in timed.tracks]
    lead, first_s = timed.lead.stream, timed.extents[0][0]
    true_hz = lead.times.measured_hz if isinstance(lead.times, EvenTimes) else None
    resampled, spill = bool(true_hz), is_spilled(lead.values)
    for start, stop in timed.extents:
        grid = Grid.covering(start, stop, rate_hz)
        samples, exact = values_on_grid(timed.tracks[0], grid)
        resampled |= not exact
        # Logged values may be shared with another recording, unless their times are even.
        if places != [[*range(len(order))]] or (exact and not isinstance(lead.times, EvenTimes)):
            first, samples = samples, allocate((len(order), grid.n_samples), "f4", spill=spill)
            samples[places[0]] = first
            for track, rows in zip(timed.tracks[1:], places[1:], strict=True):
                samples[rows], exact = values_on_grid(track, grid)
                resampled |= not exact
        recording = Recording(
            name=timed.name,
            subject=timed.subject,
            samples=samples,
            channels=table,
            rate_hz=rate_hz,
            spans=spans_on_grid(timed.labels, grid, labels),
            start=round((start - first_s) * rate_hz),
            measured_hz=float(true_hz or timed.lead.rate_hz),
            origin_ns=timed.origin_ns + lead.to_wall_ns + round(first_s * NS_PER_S),
            setup=timed.setup,
            utc_offset_s=lead.utc_offset_s,
            time_zone=lead.time_zone,
            has_time_of_day=lead.has_time_of_day,
            temperature=temperature_on_grid(lead, grid, timed.origin_ns),
        )
        yield timed.trace.laid_on(recording, grid) if timed.trace else recording
    tally.add("resampled", f"{rate_hz:g} Hz", resampled)
