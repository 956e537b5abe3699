"""Edge Impulse's data acquisition format, in JSON."""

import json
from collections.abc import Iterator

import numpy as np

from kinetrust.preprocessing.raw import RawRecording, Stream, even_times
from kinetrust.readers.named_channels import as_chosen, channel_in, unique_names
from kinetrust.readers.source import Source
from kinetrust.runtime.errors import InputError


def is_edge_impulse(source: Source) -> bool:
    return b'"payload"' in source.head and b'"interval_ms"' in source.head


def read_edge_impulse(source: Source) -> Iterator[RawRecording]:
    try:
        payload = json.loads(source.text())["payload"]
        sensors, rate_hz = payload["sensors"], 1000 / payload["interval_ms"]
        names = unique_names([str(sensor["name"]) for sensor in sensors])
        units = [str(sensor.get("units", "")).replace("N/A", "") for sensor in sensors]
        rows = payload["values"]
        with np.errstate(over="raise"):
            values = np.array(rows, np.float32).reshape(len(rows), len(names))
        if not 1e-3 < rate_hz < 1e9:
            raise ValueError("its interval is impossible")
    except (ValueError, KeyError, TypeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{source.name} is not a whole Edge Impulse sample: {error!r}.") from None
    stream = Stream(
        tuple(map(channel_in, names, units)), values.T, even_times(len(values), rate_hz)
    )
    yield source.of_streams([as_chosen(source, stream)])
