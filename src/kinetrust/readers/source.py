"""What a reader is given: a file or folder, with all that is known about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinetrust.data.channels import Channel, describe_channels
from kinetrust.data.column_use import LEFT_OUT, channel_use
from kinetrust.data.options import Reading
from kinetrust.preprocessing.model_input import ModelInput
from kinetrust.preprocessing.raw import RawRecording, Stream, join_streams
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.files import decoded, read_utf8
from kinetrust.readers.labels.span_table import SpanTable
from kinetrust.readers.tables.columns import wanted_rows
from kinetrust.runtime import spill
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import readable_name

HEAD_BYTES = 4096


@dataclass(frozen=True, eq=False)
class Source:
    """A whole study, or one of its files or exports.

    Attributes
    ----------
    name
        What messages and recordings call it.
    tally
        Counts whatever is repaired or dropped, for the findings.
    target
        The model for which it is read, whose rate and channels then hold.
    is_study
        Whether it is all of the data, and so may also be a manifest or any table of features.
    known
        Its subject, label, sensor or recording, where a pattern or manifest gives them.
    trial
        Sources with the same trial and different channels are one recording.
    setup
        Its site and device.
    fields
        The pattern's fields other than the subject, label and sensor.
    spans
        The study's table of spans, read beforehand.
    """

    path: Path
    name: str
    options: Reading = field(default_factory=Reading)
    tally: Tally = field(default_factory=Tally)
    target: ModelInput | None = None
    is_study: bool = False
    known: Mapping[str, str] = field(default_factory=dict)
    trial: tuple[str, ...] = ()
    offset_ns: int = 0
    setup: Mapping[str, str] = field(default_factory=dict)
    fields: Mapping[str, str] = field(default_factory=dict)
    spans: SpanTable | None = None

    def file(self, name: str, known: Mapping[str, str] | None = None, **facts: Any) -> Self:
        """Give the source that lies at `name` in this folder."""
        known = {role: readable_name(text) for role, text in (known or {}).items()}
        facts = {"path": self.path / name, "is_study": False, **facts}
        return replace(self, name=readable_name(name), known=known, **facts)

    def with_fresh_tally(self) -> Self:
        """For an attempt whose counts may have to be thrown away."""
        return replace(self, tally=Tally())

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    @cached_property
    def head(self) -> bytes:
        """The file's first bytes."""
        with self.path.open("rb") as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def text_head(self) -> bytes:
        """The file's start in UTF-8; nothing if it is not text."""
        # The last character may be cut, which would make UTF-8 pass for another encoding.
        return decoded(self.head.rstrip(bytes(range(128, 256)))) or b""

    def text(self) -> bytes:
        """Give the whole file in UTF-8."""
        return read_utf8(self.path, self.name)

    def block(
        self, channels: Sequence[str | Channel], values: ArrayLike, times_ns: ArrayLike
    ) -> Stream:
        """Wrap values shaped (channels, rows), without the channels that the options leave out."""
        described = describe_channels(channels)
        stream = Stream(described, np.asarray(values, np.float32), np.asarray(times_ns, np.int64))
        if stream.values.shape != (len(described), len(stream)):
            raise InputError(
                f"{self.name}: its reader gave values shaped {stream.values.shape} for "
                f"{len(described)} channels and {len(stream)} times."
            )
        rows = wanted_rows([channel.name for channel in described], self.options)
        for row, channel in enumerate(described):
            self.tally.columns[channel.name] = channel_use(channel) if row in rows else LEFT_OUT
        return stream.only(rows) if rows else replace(stream, channels=())

    def recording(self, blocks: Iterable[Stream]) -> RawRecording:
        """Lay blocks with the same channels end to end. A long file's go to temporary files."""
        parts: dict[tuple[Channel, ...], list[Stream]] = {}
        n_bytes = 0
        for block in blocks:
            if block.channels and len(block):
                n_bytes += block.values.nbytes + 8 * len(block)
                is_large = n_bytes >= spill.LARGE_BYTES
                parts.setdefault(block.channels, []).append(block.spilled() if is_large else block)
        if not parts:
            raise InputError(f"{self.name} has no samples, or none that the options ask for.")
        return self.of_streams([join_streams(parts.pop(channels)) for channels in [*parts]])

    def of_streams(self, streams: Iterable[Stream]) -> RawRecording:
        """Give whole streams the source's name, and whatever is known of it."""
        subject, label, trial = (self.known.get(r, "") for r in ("subject", "label", "recording"))
        return RawRecording(self.name, subject, (*streams,), label, files=(self.name,), trial=trial)
