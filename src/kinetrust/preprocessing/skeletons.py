"""Where skeletons differ from sensors on the cleaning path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.layout import Layout
from kinetrust.data.layouts import LAYOUTS
from kinetrust.data.options import Reading
from kinetrust.data.points import absurd_frames, fill_missing_points, least_confidence
from kinetrust.preprocessing.raw import NS_PER_S, RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.spill import is_spilled
from kinetrust.runtime.text import listing


def common_layout(raws: Sequence[RawRecording]) -> Layout | None:
    layouts = {stream.layout: raw.name for raw in raws for stream in raw.streams}
    if None in layouts and len(layouts) > 1:
        skeleton = next(name for layout, name in layouts.items() if layout)
        raise InputError(
            f"{skeleton} holds a skeleton and {layouts[None]} does not. Load one kind at a time, "
            "or say what both are with --kind."
        )
    return max(layouts, key=lambda layout: len(layout.joints) if layout else 0)


def clean_skeletons(
    raws: Sequence[RawRecording], layout: Layout, options: Reading, tally: Tally
) -> list[RawRecording]:
    cleaned = [_cleaned(raw, layout, tally) for raw in raws]
    if any(raw.streams for raw in cleaned):
        return cleaned
    n_points = sum(len(stream) * len(layout.joints) for raw in raws for stream in raw.streams)
    if tally.total("low-confidence") > n_points / 2:
        raise InputError(
            f"All {n_points:,} key points are missing or under --min-confidence "
            f"{least_confidence(options):g}. Some trackers write 0 throughout; "
            "--min-confidence 0 keeps every point."
        )
    raise InputError(f"Nobody is in any frame of {listing(raw.name for raw in raws)}.")


def _cleaned(raw: RawRecording, layout: Layout, tally: Tally) -> RawRecording:
    """Fill short holes, and drop the frames with nobody, which leaves a long absence as a gap."""
    streams = []
    for stream in filter(len, raw.streams):
        assert stream.layout
        n_dimensions = len(stream.channels) // len(stream.layout.joints)
        _check_one_body(stream, n_dimensions, raw.name)
        stream = _with_all_joints(stream, layout, n_dimensions)
        if (absurd := absurd_frames(stream.values, stream.layout or layout)).any():
            tally.add("absurd-frames", raw.name, int(absurd.sum()))
            if absurd.all():
                continue
            stream = stream.rows(~absurd)
        seconds = (stream.times - stream.times[0]) / NS_PER_S
        values, n_filled, n_hidden = fill_missing_points(
            stream.values, stream.layout or layout, seconds
        )
        stream = replace(stream, values=values)
        if n_hidden:
            stream = stream.rows(seen := np.asarray(~np.isnan(values).all(axis=0)))
            tally.add("nobody-in-frame", raw.name, int((~seen).sum()))
            tally.add("points-hidden", raw.name, int(np.isnan(stream.values).sum()) // n_dimensions)
        tally.add("points-filled", raw.name, n_filled)
        streams += [stream] * bool(len(stream))
    cleaned = replace(raw, streams=tuple(streams))
    return cleaned.spilled() if is_spilled(raw.streams[0].values) else cleaned


def _check_one_body(stream: Stream, n_dimensions: int, name: str) -> None:
    if not (tied := np.flatnonzero(np.diff(stream.times) == 0)).size:
        return
    first, second = (np.nan_to_num(stream.values[:, rows]) for rows in (tied, tied + 1))
    sizes = first.reshape(-1, n_dimensions, len(tied)).std(axis=0).max(axis=0)
    if np.median(np.abs(first - second).mean(axis=0) - 0.25 * sizes) > 0:
        raise InputError(
            f"{name} has several bodies in one frame. Keep one, or name the column that tells them "
            "apart with --subject or --recording."
        )


def _with_all_joints(stream: Stream, layout: Layout, n_dimensions: int) -> Stream:
    """A joint that other files have is hidden in this one."""
    assert stream.layout
    if not set(stream.layout.joints) < set(layout.joints):
        return stream
    channels = layout.channels(n_dimensions)
    values = np.full((len(channels), len(stream)), np.nan, dtype=np.float32)
    values[[channels.index(channel) for channel in stream.channels]] = stream.values
    return replace(stream, channels=channels, values=values, layout=layout)


def shared_joints(
    layout: Layout, keys: Sequence[tuple[str, str]]
) -> tuple[Layout, tuple[Channel, ...]]:
    """Give the part of a layout that all recordings have, and its channels in its own order."""
    # A known layout's order makes the features independent of how files arrange their columns.
    known = LAYOUTS.get(layout.name, layout).joints
    joints = [
        *(joint for joint in known if joint in layout.joints),
        *(j for j in layout.joints if j not in known),
    ]
    fitted = layout.fitted_to([joint for joint in joints if (joint, "x") in keys])
    return fitted, fitted.channels(3 if all((joint, "z") in keys for joint in fitted.joints) else 2)
