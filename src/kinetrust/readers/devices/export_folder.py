"""An app's export: a folder or zip with one table a sensor."""

from collections.abc import Sequence
from typing import Literal

from kinetrust.data.options import Reading
from kinetrust.preprocessing.raw import RawRecording, Stream
from kinetrust.readers.files import list_files
from kinetrust.readers.source import Source
from kinetrust.readers.tables.columns import wanted_rows
from kinetrust.readers.tables.loading import read_table
from kinetrust.readers.tables.long_table import read_long_table
from kinetrust.readers.tables.table import EmptyTableError, Table
from kinetrust.runtime.errors import InputError


class ExportFolder:
    """A folder's files, by their names in lower case. Those that nothing opens are reported."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.unread = {file.casefold(): file for file in list_files(source.path) if "/" not in file}

    def file(self, key: str) -> Source | None:
        if not (file := self.unread.pop(key, None)):
            return None
        return self.source.file(f"{self.source.name}/{file}", path=self.source.path / file)

    def table(self, key: str) -> Table | None:
        if not (file := self.file(key)):
            return None
        try:
            return read_table(file.path, file.name)
        except EmptyTableError:
            file.tally.add("empty-file", file.name)
            return None

    def streams(self, table: Table, channels: list[str], unit: Literal["s", "ns"]) -> list[Stream]:
        options = Reading(channels=channels, time_unit=unit)
        file = self.source.file(table.name, options=options)
        return [raw.streams[0] for raw in read_long_table(table, file)] if channels else []

    def recordings(self, streams: Sequence[Stream]) -> list[RawRecording]:
        source, chosen = self.source, []
        for stream in streams:
            rows = wanted_rows([channel.name for channel in stream.channels], source.options)
            chosen += [stream.only(rows)] if rows else []
        if not chosen:
            raise InputError(
                f"{source.name} has no samples of an accelerometer, gyroscope or magnetometer."
            )
        for file in self.unread.values():
            source.tally.add("file-not-read", file)
        return [source.of_streams(chosen)]
