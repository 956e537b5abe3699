"""Reading for a model, whose rate and channels replace those that the data would suggest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kinetrust.data.channels import Channel
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.preprocessing.selection import only_channels
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

_PARTS_OF_ACC = ("body_acc", "gravity")


@dataclass(frozen=True)
class ModelInput:
    """`columns` are those that had roles in the training files, such as subject and time.

    The data is `labelled` where the model is to be scored on it.
    """

    name: str
    rate_hz: float
    channels: tuple[Channel, ...]
    columns: Mapping[str, str]
    labelled: bool = False

    def rows_in(self, channels: Sequence[Channel], title: str) -> list[int]:
        """Give the place of each of the model's channels."""
        rows = [_place(wanted, channels) for wanted in self.channels]
        missing = [wanted for wanted, row in zip(self.channels, rows, strict=True) if row is None]
        if missing:
            raise InputError(
                f"{title} lacks {listing((c.name for c in missing), most=6)}, which {self.name} "
                f"needs; it has {listing((c.name for c in channels), most=9) or 'no channel'}. "
                + _advice(missing, channels)
            )
        return [row for row in rows if row is not None]

    def needed_part(self, raw: RawRecording) -> RawRecording:
        """Leave out the other sensors, whose faults and gaps do not matter to the model."""
        channels = [channel for stream in raw.streams for channel in stream.channels]
        needed, sums = set(), []
        for wanted in self.channels:
            kin = [c for c in channels if (c.device, c.axis) == (wanted.device, wanted.axis)]
            parts = [c for c in kin if c.quantity in _PARTS_OF_ACC]
            is_whole = any(c.quantity == "acc" for c in kin)
            if wanted.quantity == "acc" and len(parts) == 2 and not is_whole:
                needed.update(parts)
                sums.append(wanted)
            elif wanted.quantity == "body_acc":
                # It has no gravity of its own to show its unit.
                needed.update(c for c in kin if c.quantity in ("acc", "gravity"))
        rows = self.rows_in([*channels, *sums], raw.name)
        needed.update(channels[row] for row in rows if row < len(channels))
        return only_channels(raw, {channel.key for channel in needed})

    @property
    def keeps_gravity_apart(self) -> bool:
        return any(channel.quantity in _PARTS_OF_ACC for channel in self.channels)


def _place(wanted: Channel, channels: Sequence[Channel]) -> int | None:
    by_name = (row for row, channel in enumerate(channels) if channel.name == wanted.name)
    by_key = (row for row, channel in enumerate(channels) if channel.key == wanted.key)
    return next(by_key, next(by_name, None))


def _advice(missing: Sequence[Channel], present: Sequence[Channel]) -> str:
    if sum(bool(re.fullmatch(r"column \d+", c.name)) for c in present) >= len(missing):
        return "Its columns have no names, so give them with --columns."
    joined = (
        "If each sensor has its own file, give their folder and put {sensor} in --pattern. "
        if missing[0].axis and missing[0].quantity not in {c.quantity for c in present}
        else ""
    )
    return (
        f"{joined}If a column has another name, list all those to use with --channels, and that "
        f'one as "{missing[0].name}=Its name". Otherwise train on the channels that you have.'
    )
