"""Tests what each x, y and z measures against its values, since names mislead."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kinetrust.data.channels import Channel, describe_channel, split_unit, vector_rows
from kinetrust.data.options import Reading
from kinetrust.preprocessing.gravity import USUAL_ROWS, blocks_of, measure_gravity
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.spill import rows_of
from kinetrust.runtime.text import words

_QUATERNION = "quaternion"
_BODY_AXES = {
    **dict.fromkeys(["ap", "pa", "anteroposterior", "forward", "fwd"], "x"),
    **dict.fromkeys(["ml", "mediolateral", "lateral", "lat"], "y"),
    **dict.fromkeys(["v", "vt", "vert", "vertical", "is", "si"], "z"),
}
# These can be about 1, 10 or 1,000 long as well.
_NO_ACCELERATION = re.compile(
    r"(?:^|_)(?:euler|angles?|quat|quaternion|orientation|attitude|rot|rotation|pos|position|"
    r"vel|velocity|force|torque|dv|dq)(?:_|$)"
)


def infer_quantities(
    raws: Sequence[RawRecording], options: Reading, tally: Tally, target: ModelInput | None
) -> list[RawRecording]:
    """Give each vector the quantity that most recordings show. A model's stay as they are."""
    trained = {channel.source for channel in target.channels} if target else set()
    raws = [
        replace(raw, streams=tuple(_with_body_axes(s, raw, trained, tally) for s in raw.streams))
        for raw in raws
    ]
    votes: dict[str, list[str]] = {}
    for raw in raws:
        for source, quantity in _shown(raw, options):
            # A model's acceleration is still the sum where a file has it in two parts.
            if source not in trained or quantity == "body_acc":
                votes.setdefault(source, []).append(quantity)
    found = {
        source: quantity
        for source, cast in votes.items()
        for quantity in set(cast) - {""}
        if 2 * cast.count(quantity) > len(cast)
    }

    def settled(channel: Channel) -> Channel:
        if not (quantity := channel.axis and found.get(channel.source)):
            return channel
        changed = (
            channel.standing_alone() if quantity == _QUATERNION else channel.measuring(quantity)
        )
        if channel.quantity:
            where = f"{channel.source_in_words} is {changed.source_in_words}"
            tally.add("quantity-corrected", where, not tally.has("quantity-corrected", where))
        tally.redescribe(channel, changed)
        return changed

    def with_channels(stream: Stream) -> Stream:
        return replace(stream, channels=tuple(map(settled, stream.channels)))

    if not found:
        return [*raws]
    return [replace(raw, streams=tuple(map(with_channels, raw.streams))) for raw in raws]


def _with_body_axes(stream: Stream, raw: RawRecording, trained: set[str], tally: Tally) -> Stream:
    """Take `AccAP`, `AccML` and `AccV` for x, y and z, if all three are there."""
    lone = (c for c in stream.channels if not c.axis and c.source not in trained)
    axes = {channel: axis for channel in lone if (axis := _as_body_axis(channel.name))}
    if not axes:
        return stream
    taken = set(raw.channel_keys)
    whole = {source for source in vector_rows([*axes.values()]) if (source, "x") not in taken}
    axes = {channel: axis for channel, axis in axes.items() if axis.source in whole}
    for pair in axes.items():
        tally.redescribe(*pair)
    return replace(stream, channels=tuple(axes.get(c, c) for c in stream.channels))


@lru_cache(maxsize=4096)
def _as_body_axis(name: str) -> Channel | None:
    stem, unit = split_unit(name)
    spelled = " ".join(_BODY_AXES.get(word, word) for word in words(stem))
    described = describe_channel(f"{spelled} ({unit})" if unit else spelled)
    return replace(described, name=name) if described.quantity else None


def _shown(raw: RawRecording, options: Reading) -> Iterator[tuple[str, str]]:
    """Yield each vector in doubt, with what else it is, or nothing if its name holds."""
    taken = {source for source, _ in raw.channel_keys}
    any_gravity = any(c.quantity == "gravity" for stream in raw.streams for c in stream.channels)
    for stream in raw.streams:
        for source, rows in vector_rows(stream.channels).items():
            first = stream.channels[rows[0]]
            has_gravity_apart = any_gravity and not _is_vacant(first, "gravity", taken)
            if not first.quantity and _is_quaternion(stream, rows):
                yield source, _QUATERNION
            elif first.quantity == "acc" and has_gravity_apart:
                # Apple's `acceleration` beside `gravity` is free of it; Android's is not.
                is_free = not _shows_gravity(stream, rows)
                yield source, "body_acc" * (is_free and _is_vacant(first, "body_acc", taken))
            elif first.quantity == "body_acc" and not has_gravity_apart:
                # ROS's `linear_acceleration` includes gravity.
                is_total = _is_vacant(first, "acc", taken) and _shows_gravity(stream, rows)
                yield source, "acc" * is_total
            elif not (first.quantity or first.unit or _NO_ACCELERATION.search(source)):
                is_acc = bool(options.acc_unit) or _shows_gravity(stream, rows)
                yield source, "acc" * (is_acc and _is_vacant(first, "acc", taken))


def _is_vacant(channel: Channel, quantity: str, taken: set[str]) -> bool:
    return channel.measuring(quantity).source not in taken


def _shows_gravity(stream: Stream, rows: list[int]) -> bool:
    gravity = measure_gravity(rows_of(stream.values, rows), USUAL_ROWS)
    # At rest, a gravity-free sensor's offset is steady too, and could pass in another unit.
    unit = stream.channels[rows[0]].unit or gravity.unit
    return gravity.is_steady and replace(gravity, still_length=None).is_one_g(unit)


def _is_quaternion(stream: Stream, rows: list[int]) -> bool:
    """Whether a fourth column, of any name, brings the length to exactly 1."""
    lone = [row for row, channel in enumerate(stream.channels) if not channel.axis]
    if not lone:
        return False
    squares = np.square(blocks_of(stream.values, 1)[:, :, 0])
    lack = 1 - squares[rows].sum(axis=0)
    errors = np.abs(squares[lone] - lack).mean(axis=1)
    return bool((errors < min(0.02, np.abs(lack).mean() / 3)).any())
