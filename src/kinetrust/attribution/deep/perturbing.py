"""A network's outputs when inputs are replaced, or when its joints' self-loops change.

Each trial is a row of a batch, and the network's weights are only read.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from kinetrust.attribution.deep.inputs import InputMap
from kinetrust.attribution.deep.networks import scaled_inputs
from kinetrust.models.nets.running import in_batches
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.progress import track
from kinetrust.tasks.predictions import Estimator

# Each takes a layer's self-loops, the whole matrix that holds them, and epsilon.
EDGE_RULES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "mask": lambda loops, matrix, epsilon: torch.full_like(loops, 1e-5),
    "scale": lambda loops, matrix, epsilon: loops * epsilon,
    "authors": lambda loops, matrix, epsilon: (
        loops + loops.sign() * epsilon * (matrix.max() - matrix.min())
    ),
}


def first_of(orders: Ints, n_groups: int) -> Tensor:
    """For orders shaped (..., steps), mark the first 1, 2, ... groups: (..., steps, groups)."""
    return torch.from_numpy(
        np.logical_or.accumulate(orders[..., None] == np.arange(n_groups), axis=-2)
    )


def with_inputs_replaced(
    network: Estimator, names: InputMap, x: Floats, donors: Floats, orders: Ints, group_codes: Ints
) -> Floats:
    """For `orders` shaped (rows, trials, steps), give scores (rows, trials, steps, classes)."""

    def one_window(place: int) -> Tensor:
        window, donor = scaled_inputs(network, np.stack([x[place], donors[place]]))
        marks = first_of(orders[place], group_codes.max() + 1)[..., group_codes.tolist()]

        def predict(_: Tensor, swapped: Tensor) -> Tensor:
            mixed = torch.where(names.spread(swapped, window.shape[1]), donor, window)
            return network.module_.body(mixed)

        trials = marks.flatten(0, 1)
        return in_batches(predict, window.device, window.expand(len(trials), *window.shape), trials)

    found = track(map(one_window, range(len(x))), "Checking the explanation", len(x))
    return torch.stack(list(found)).unflatten(1, orders.shape[1:]).numpy()


def with_edges_changed(
    network: Estimator, x: Floats, marks: Tensor, rule: str, epsilons: Floats, step: str
) -> Floats:
    """For `marks` shaped (rows, trials, joints), give (rows, trials, known classes)."""

    def predict(inputs: Tensor, chosen: Tensor, epsilon: Tensor) -> Tensor:
        def self_loops(edges: Tensor) -> Tensor:
            loops = edges[0].diagonal()
            return torch.where(chosen, EDGE_RULES[rule](loops, edges[0], epsilon[:, None]), loops)

        return network.module_.body(inputs, self_loops).softmax(dim=1)

    def one_window(place: int) -> Tensor:
        window = scaled_inputs(network, x[place : place + 1])
        copies, strengths = window.expand(len(epsilons), -1, -1, -1), torch.tensor(epsilons).float()
        return in_batches(predict, window.device, copies, marks[place], strengths)

    return torch.stack(list(track(map(one_window, range(len(x))), step, len(x)))).numpy()
