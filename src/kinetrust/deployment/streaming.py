"""Decisions from samples as they arrive."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinetrust.data.metadata import Metadata
from kinetrust.data.modality import Cut
from kinetrust.data.points import missing_points
from kinetrust.data.recording import NOT_WORN
from kinetrust.deployment.covariates import covariates_for
from kinetrust.deployment.deciding import DEFAULT_THRESHOLD
from kinetrust.deployment.runtime import Model, is_unfamiliar
from kinetrust.deployment.wear_monitor import WearMonitor
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing


class Streamer:
    """Push samples, and get a decision whenever a window is complete.

    The decisions are those of `predict` with ``smooth=False``: each a `Decision`, or for an amount
    or a grade an `AmountDecision`. Non-wear is known only from the past, so the label is
    ``not worn`` once the device has lain still for an hour, and until it moves.

    Parameters
    ----------
    model
        A file that `export` wrote.
    threshold
        Below this confidence, a classifier's label is `abstention`.
    covariates
        For a model that was trained with `inputs`, this person's: ``{"weight_kg": 70}``.

    Attributes
    ----------
    channels, units, rate_hz
        What `push` must be given. Nothing is converted or resampled.
    abstention
        The label where there is no answer: ``unknown``, or ``no answer`` if a class is named so.

    Examples
    --------
    >>> data = kt.simulate(people=3, seconds_per_class=24)
    >>> model = kt.export(kt.evaluate(kt.window(data), features="turn"), "model.onnx")
    >>> [decision.end for decision in kt.Streamer(model).push(data[0].samples[:, :200])]
    [2.56, 3.84]
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        threshold: float = DEFAULT_THRESHOLD,
        covariates: Mapping[str, float | str] | None = None,
    ) -> None:
        self._model = Model.load(model)
        contract = self._model.contract
        self._threshold = contract.head.checked_threshold(threshold)
        if contract.cutting is not Cut.SLIDING:
            raise InputError(
                f"{self._model.name} judges whole {contract.cutting}, not a stream. Use "
                "kt.predict, or train on sliding windows."
            )
        cells = {name: str(value) for name, value in (covariates or {}).items()}
        known, advice = Metadata.from_cells([cells], np.zeros(1, int)), "Give them as covariates."
        self._covariates = covariates_for(self._model, known, ["this stream"], advice)
        self.channels = tuple(channel.name for channel in contract.channels)
        self.units = tuple(channel.unit for channel in contract.channels)
        self.rate_hz, self.abstention = contract.rate_hz, contract.abstention
        self._held: Floats = np.empty((len(self.channels), 0), dtype=np.float32)
        self._position, self._wear = 0, WearMonitor(contract)

    def push(self, samples: ArrayLike) -> list[Any]:
        """Take one sample shaped (channels,), or several shaped (channels, samples).

        A window with a missing sensor value gets no answer. A skeleton's hidden joints are NaN or
        zeros, as in files, and are not filled in.
        """
        contract = self._model.contract
        length, hop = contract.window_samples, contract.hop_samples
        held, decisions = np.hstack([self._held, self._checked(samples)]), []
        starts = range(0, held.shape[1] - length + 1, hop)
        for batch in self._model.batches(starts, length):
            x = np.stack([held[:, start : start + length] for start in batch])
            outputs, unfamiliarity = self._model.run(x, self._covariates)
            odd = is_unfamiliar(outputs, unfamiliarity)
            if not contract.modality.allows_missing:
                odd |= ~np.isfinite(x).all(axis=(1, 2))
            times = (self._position + np.add.outer(batch, [0, length])) / self.rate_hz
            unworn = np.array([self._wear.is_unworn(window) for window in x])
            answers = contract.head.decisions(times, outputs, odd | unworn, self._threshold)
            decisions += [
                answer._replace(label=NOT_WORN, reason=NOT_WORN) if is_unworn else answer
                for answer, is_unworn in zip(answers, unworn, strict=True)
            ]
        self._held = held[:, len(starts) * hop :].copy()
        self._position += len(starts) * hop
        return decisions

    def gap(self) -> None:
        """Say that samples were lost, so that no window spans the break."""
        self._position += self._held.shape[1]
        self._held, self._wear = self._held[:, :0], WearMonitor(self._model.contract)

    def _checked(self, samples: ArrayLike) -> Floats:
        try:
            values = np.asarray(samples, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"Samples must be numbers: {error}") from None
        if values.ndim not in (1, 2) or len(values) != len(self.channels):
            raise InputError(
                f"Samples must be shaped ({len(self.channels)},) or ({len(self.channels)}, "
                f"samples), for {listing(self.channels, most=9)}; got {values.shape}."
            )
        values = values[:, None] if values.ndim == 1 else values
        if (layout := self._model.contract.layout) and values.size:
            hidden = np.repeat(missing_points(values, layout), len(values) // len(layout.joints), 0)
            return np.where(hidden, np.nan, values)
        return values
