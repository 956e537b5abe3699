"""Explains the decisions of an evaluation's networks, reducing the values as they come."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from kinetrust.attribution.deep.explainer import Block, DeepExplainer
from kinetrust.attribution.deep.gradients import GradientExplainer
from kinetrust.attribution.deep.inputs import InputMap
from kinetrust.attribution.explanation import TemporalAttribution
from kinetrust.attribution.fold_values import AMOUNT, FoldValues
from kinetrust.attribution.methods import explains_amount
from kinetrust.data.splits import sample_evenly
from kinetrust.models.capabilities import model_tags
from kinetrust.models.nets.running import as_tensor, device_of, in_batches
from kinetrust.models.predicting import known_outputs
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.progress import announce
from kinetrust.tasks.predictions import Estimator, Fold
from kinetrust.validation.evaluation import Evaluation

Explainer = DeepExplainer | GradientExplainer
Blocks = Iterator[tuple[slice, Ints, Ints, Tensor, Block]]

# About half a minute of arithmetic.
_OPERATIONS = {"cpu": 1e12, "cuda": 1e14}
_FEWEST_WINDOWS, _MOST_WINDOWS, _MOST_ROWS = 48, 300, 2000


def scaled_inputs(network: Estimator, x: Floats) -> Tensor:
    """Give what the network's body reads, on the network's device."""
    device = device_of(network.module_)
    return in_batches(network.module_[:-1], device, x).to(device)


def affordable_windows(network: Estimator, x: Floats, passes: int) -> int:
    """Give how many windows can each go through the network that many times."""
    if not model_tags(network).network:
        return _FEWEST_WINDOWS
    device = device_of(network.module_)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.module_(as_tensor(x[:1]).to(device))
    affordable = _OPERATIONS[device.type] / (passes * counter.get_total_flops() + 1)
    return int(np.clip(affordable, _FEWEST_WINDOWS, _MOST_WINDOWS if x.ndim > 2 else _MOST_ROWS))


def background_of(result: Evaluation, fold: Fold, size: int, rng: np.random.Generator) -> Tensor:
    """Draw training windows from each class in turn, or for an amount, from each person."""
    strata = result.windows.person_codes if explains_amount(result) else result.windows.class_codes
    rows = fold.train[sample_evenly(strata[fold.train], size, rng)]
    return scaled_inputs(fold.estimator, result.features.values[rows])


def explain_margins(
    explainer: Explainer, network: Estimator, x: Floats, truth: Ints, given: Ints | None = None
) -> Blocks:
    """Explain the chosen class against the runner-up, or in a mistake, against the true class.

    The class that was `given` need not have the highest score, as where a threshold decides.
    Each block comes with its rows, both classes as places in `classes_`, and its inputs.
    """
    scores, same = network.class_scores(x), np.eye(len(network.classes_))
    chosen = scores.argmax(axis=1) if given is None else np.searchsorted(network.classes_, given)
    scores[network.classes_ == truth[:, None]] = np.inf
    rivals = np.where(same[chosen], -np.inf, scores).argmax(axis=1)
    return _in_blocks(explainer, network, x, chosen, rivals, same[chosen] - same[rivals])


def _in_blocks(
    explainer: Explainer, network: Estimator, x: Floats, chosen: Ints, rivals: Ints, weights: Floats
) -> Blocks:
    for first in range(0, len(x), explainer.block_size):
        rows = slice(first, first + explainer.block_size)
        inputs = scaled_inputs(network, x[rows])
        block = explainer.explain(inputs, torch.tensor(weights[rows]))
        yield rows, chosen[rows], rivals[rows], inputs, block


class NetworkMethod:
    """The `Method` for networks. Each of a decision's two classes gets half of its values.

    Only the windows in `detailed` keep their values in time.
    """

    def __init__(
        self,
        result: Evaluation,
        protocol: str,
        background: int,
        seed: int,
        *,
        exact: bool,
    ) -> None:
        self.name = "deep" if exact else "expected-gradients"
        self.unit = AMOUNT if explains_amount(result) else "class score"
        self._result, self._background, self._seed = result, background, seed
        self._tested = result.predictions[protocol]
        self._map = InputMap.of(result)
        self.features = self._map.features
        self.affordable_windows = affordable_windows(
            self._tested.folds[0].estimator,
            result.features.values,
            background * (1 if exact else 8),
        )
        self.detailed: Ints = np.arange(0)
        self._details: dict[int, Floats] = {}
        self._levels: dict[int, Floats] = {}
        self._sizes: dict[int, Any] = {}
        self._counts: Counter[int] = Counter()

    def explain(self, index: int, rows: Ints) -> FoldValues:
        result, fold = self._result, self._tested.folds[index]
        network, rng = fold.estimator, np.random.default_rng([self._seed, index])
        setting = network.module_.body, background_of(result, fold, self._background, rng)
        explainer = (
            DeepExplainer(*setting)
            if self.name == "deep"
            else GradientExplainer(*setting, self._seed)
        )
        known, x = known_outputs(network), result.features.values[rows]
        if self.unit == AMOUNT:
            only = np.zeros(len(x), dtype=int)
            share, blocks = 1.0, _in_blocks(explainer, network, x, only, only, np.ones((len(x), 1)))
        else:
            truth = result.windows.class_codes[rows]
            given = self._tested.predicted[np.searchsorted(self._tested.rows, rows)]
            share, blocks = 0.5, explain_margins(explainer, network, x, truth, given)
        shares = np.zeros((len(rows), len(known)), dtype=np.float32)
        values = np.empty((len(rows), len(self.features)), dtype=np.float32)
        base, outputs = np.empty((2, len(rows), 1))
        for batch, chosen, rivals, inputs, block in blocks:
            places = np.arange(len(rows))[batch]
            shares[places, rivals], shares[places, chosen] = -share, share
            values[batch] = self._map.by_feature(block.values).cpu()
            base[batch, 0], outputs[batch, 0] = block.base.cpu(), block.outputs.cpu()
            if self._map.tracks:
                self._record(rows[batch], known[chosen], inputs, block.values)
            announce("Explaining", int(places[-1]) + 1, len(rows))
        return FoldValues(
            values[..., None] * shares[:, None],
            base * shares,
            outputs * shares,
            rivals=shares.argmin(axis=1),
        )

    def _record(self, rows: Ints, classes: Ints, inputs: Tensor, values: Tensor) -> None:
        courses, levels = (
            sums.cpu().numpy() for sums in (self._map.in_time(values), self._map.by_feature(inputs))
        )
        for row, code, course, level in zip(
            rows.tolist(), classes.tolist(), courses, levels, strict=True
        ):
            self._sizes[code] = self._sizes.get(code, 0) + np.abs(course.sum(axis=0))
            self._counts[code] += 1
            self._levels[row] = level
            if row in self.detailed:
                self._details[row] = course

    def course(self, rows: Ints) -> TemporalAttribution | None:
        if not self._sizes:
            return None
        shape = len(self._map.tracks), self._result.features.values.shape[2]
        n_outputs = 1 if self.unit == AMOUNT else len(self._result.windows.classes)
        sizes = np.zeros((n_outputs, *shape), dtype=np.float32)
        for code, total in self._sizes.items():
            sizes[code] = total / self._counts[code]
        # A fold that saw one class explains nothing.
        still, level = np.zeros((len(self._map.branches), *shape)), np.zeros(len(self.features))
        examples = np.array([self._details.get(row, still) for row in self.detailed.tolist()])
        return TemporalAttribution(
            tracks=self._map.tracks,
            branches=self._map.branches,
            components=self._map.components,
            sizes=self._map.over_stride(sizes),
            examples=self._map.over_stride(examples),
            levels=np.array([self._levels.get(row, level) for row in rows.tolist()]),
        )
