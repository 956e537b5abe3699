"""What the coordinator and its clients say to each other. Neither trusts what it receives."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, MetricRecord, RecordDict

from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing

FORMAT = 1
DESCRIBE, SUMS, TRAIN, FINISH, STOP = (
    "query.describe",
    "query.sums",
    "train",
    "query.finish",
    "query.stop",
)
# A sum over fewer distinct rows than this says too much about each of them.
MIN_ROWS = 10
MAX_FEATURES, MAX_CLASSES, MAX_NAME = 200_000, 200, 200
WEIGHT = "num-examples"

# A client's error is one of these codes, and never its own text, which could quote data.
MALFORMED, FAILED, TOO_FEW_ROWS, OTHER_FEATURES, OTHER_VERSION = range(100, 105)
REASONS = {
    MALFORMED: "its reply was malformed",
    FAILED: "it could not do what was asked",
    TOO_FEW_ROWS: f"it has fewer than {MIN_ROWS} distinct rows, too few to hide in a sum",
    OTHER_FEATURES: "its features are not the federation’s",
    OTHER_VERSION: "it runs another version of Kinetrust",
}


class FederationError(InputError):
    """The federation cannot go on. The message says why, and what is left of it."""


class Refusal(Exception):
    """A message is not used. The text completes "... was refused: ..."."""


@dataclass(frozen=True)
class Schema:
    """What makes two sites' features the same. It holds names and settings, and no values.

    `columns` are a signal's channels with their units, or a table's features. `anchors` are the
    joints on which a skeleton is centred.
    """

    n_features: int
    feature_set: str = "ready"
    columns: tuple[str, ...] = ()
    rate_hz: float = 0.0
    cutting: str = ""
    anchors: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            given = json.loads(text)
            schema = cls(**given | {key: tuple(given[key]) for key in ("columns", "anchors")})
        except (ValueError, TypeError, KeyError, RecursionError):
            raise Refusal("its description of the features is malformed") from None
        names = (schema.feature_set, schema.cutting, *schema.columns, *schema.anchors)
        if not (
            type(schema.n_features) is int
            and 0 < schema.n_features <= MAX_FEATURES
            and type(schema.rate_hz) is float
            and all(isinstance(name, str) for name in names)
        ):
            raise Refusal("its description of the features is malformed")
        return schema

    def __str__(self) -> str:
        source = f" on {self.cutting} at {self.rate_hz:g} Hz" if self.cutting else ""
        return f"{self.n_features:,} {self.feature_set} features{source}"

    def advice(self, agreed: "Schema") -> str:
        """Tell a site how it differs from the federation, and what to do about it."""
        if self.feature_set != agreed.feature_set:
            return f"it uses the {agreed.feature_set} features, not the {self.feature_set} ones"
        if self.rate_hz != agreed.rate_hz:
            return f"it runs at {agreed.rate_hz:g} Hz, not {self.rate_hz:g}. Give --rate"
        if self.cutting != agreed.cutting:
            return f"it uses {agreed.cutting}, not {self.cutting}. Give --window or --turns"
        if missing := [name for name in agreed.columns if name not in self.columns]:
            return f"it needs {listing(missing)}. Name or rename columns with --channels"
        if extra := [name for name in self.columns if name not in agreed.columns]:
            return f"it does not use {listing(extra)}. Leave them out with --ignore"
        if hidden := sorted(({*self.anchors} ^ {*agreed.anchors}) - {""}):
            return f"it does not agree on whether {listing(hidden)} can usually be seen"
        if self.columns != agreed.columns:
            return f"it has its columns in the order {listing(agreed.columns, most=99)}"
        return f"it has {agreed.n_features} features, not these {self.n_features}"


def pack(config: dict[str, Any] | None = None, **arrays: Floats) -> RecordDict:
    records: dict[str, Any] = {"config": ConfigRecord(config)} if config else {}
    if arrays:
        records["arrays"] = ArrayRecord({name: Array(own) for name, own in arrays.items()})
    return RecordDict(records)


def pack_update(weights: Floats, n_rows: int) -> RecordDict:
    """As Flower's strategies expect it."""
    content = pack(weights=weights)
    content["metrics"] = MetricRecord({WEIGHT: n_rows})
    return content


def value(content: RecordDict, name: str, kind: type, record: str = "config") -> Any:
    records: Any = content
    if type(found := records.get(record, {}).get(name)) is not kind:
        raise Refusal(f"it lacks `{name}`")
    return found


def number(content: RecordDict, name: str, low: float, high: float, record: str = "config") -> Any:
    """Give a number of the type of `low`."""
    if not low <= (found := value(content, name, type(low), record)) <= high:
        raise Refusal(f"its `{name}` of {found} is not from {low:,} to {high:,}")
    return found


def class_names(content: RecordDict) -> tuple[str, ...]:
    names = value(content, "classes", list)
    if len(names) > MAX_CLASSES or not all(
        isinstance(name, str) and 0 < len(name) <= MAX_NAME for name in names
    ):
        raise Refusal(f"it has over {MAX_CLASSES} classes, or a class without a short name")
    return tuple(names)


def vector(content: RecordDict, name: str, size: int, dtype: Any, record: str = "arrays") -> Floats:
    try:
        found = value(content, name, Array, record).numpy()
    except Exception:  # NumPy fails in many ways on bytes that it did not write.
        raise Refusal(f"it lacks `{name}`") from None
    if not isinstance(found, np.ndarray) or found.shape != (size,) or found.dtype != dtype:
        raise Refusal(f"its `{name}` have the wrong shape or type")
    if not np.isfinite(found).all():
        raise Refusal(f"its `{name}` are not all finite")
    return found


def count_bytes(content: RecordDict) -> int:
    """Give the size of the values. Flower's own count fails on an empty list."""
    return sum(_size(own) for record in content.values() for own in record.values())


def _size(item: object) -> int:
    if isinstance(item, list):
        return sum(map(_size, item))
    data = item.data if isinstance(item, Array) else item.encode() if type(item) is str else item
    return len(data) if isinstance(data, bytes) else 8
