"""The checks on each kind of reply. Flower would average NaN, any shape and any claimed weight."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from flwr.app import RecordDict

from kinetrust.federation import messages as wire
from kinetrust.federation.messages import MIN_ROWS, Refusal, Schema, number, value, vector
from kinetrust.federation.model import SharedModel
from kinetrust.federation.options import Training, local_epochs
from kinetrust.preprocessing.windowing import MAX_WINDOWS
from kinetrust.runtime.arrays import Floats

# One step of Adam moves a weight by less than this many times the learning rate.
_LONGEST_STEP = 8
_LARGEST_FEATURE = 1e18


class Description(NamedTuple):
    schema: Schema
    classes: tuple[str, ...]
    n_rows: int


def description(node: int, reply: RecordDict, *, asked: RecordDict) -> Description:
    schema = Schema.from_json(value(reply, "schema", str))
    if value(asked, "schema", str) not in ("", schema.to_json()):
        raise Refusal(wire.REASONS[wire.OTHER_FEATURES])
    return Description(
        schema,
        wire.class_names(asked) or wire.class_names(reply),
        0 if value(asked, "private", bool) else number(reply, "rows", MIN_ROWS, MAX_WINDOWS),
    )


def sums(
    node: int, reply: RecordDict, *, size: int, rows: Mapping[int, int], power: int
) -> tuple[Floats, Floats]:
    totals, counts = (vector(reply, name, size, np.float64) for name in ("sums", "counts"))
    if not ((counts == 0) | ((counts >= MIN_ROWS) & (counts <= rows[node]))).all():
        raise Refusal("its counts do not fit its rows")
    if (np.abs(totals) > counts * _LARGEST_FEATURE**power).any() or (
        power == 2 and totals.min() < 0
    ):
        raise Refusal("its sums are impossible")
    return totals, counts


def summary(node: int, reply: RecordDict, *, size: int) -> Floats:
    return vector(reply, "summary", size, np.float64)


def change(node: int, reply: RecordDict, *, model: SharedModel) -> Floats:
    """Under a budget, an update counts only by how it changed the weights."""
    return vector(reply, "weights", len(model.weights), np.float32).astype(float) - model.weights


def update(
    node: int, reply: RecordDict, *, model: SharedModel, training: Training, rows: Mapping[int, int]
) -> RecordDict:
    """Give a new reply that holds the checked values and nothing else."""
    weights = vector(reply, "weights", len(model.weights), np.float32)
    if (claimed := value(reply, wire.WEIGHT, int, "metrics")) != rows[node]:
        raise Refusal(f"it claims {claimed:,} rows, and joined with {rows[node]:,}")
    most_rows = claimed * (len(model.classes) if training.oversample else 1)
    most_steps = local_epochs(training.epochs, claimed) * most_rows
    if np.abs(weights - model.weights).max() > _LONGEST_STEP * training.learning_rate * most_steps:
        raise Refusal("its weights moved further than training can move them")
    return wire.pack_update(weights, claimed)
