"""The one training loop."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from kinetrust.models.nets.plan import Plan
from kinetrust.models.nets.running import as_tensor, device_of, seeded
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError

Step = Callable[[Tensor], None]
_WARM_UP = 0.1


def train(
    module: nn.Module,
    x: Floats,
    y: Ints | Floats,
    plan: Plan,
    *,
    seed: int,
    row_weights: Floats | None = None,
    penalty: Callable[[], Tensor] | None = None,
    after_epoch: Callable[[int, float], None] | None = None,
) -> list[float]:
    """Train a module in place, on the device where it lies. Give each epoch's mean loss.

    Parameters
    ----------
    y
        For each row, the output that should be highest; or the amount, whose squared error then
        counts as a share of its variance.
    penalty
        Gives a term to add to each step's loss.
    after_epoch
        Called with the epoch, from 1, and its loss, while the module is in evaluation mode.
    """
    device = device_of(module)
    rows, is_amount = as_tensor(x).to(device), y.dtype.kind == "f"
    targets = torch.tensor(y, dtype=torch.float if is_amount else torch.long, device=device)
    evened = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
    if is_amount:
        evened = evened / (y.var() or 1)
    elif plan.weigh_classes:
        codes = y.astype(int)
        counts = np.bincount(codes, evened)
        evened = evened * len(y) / (np.count_nonzero(counts) * counts[codes])
    weights = torch.tensor(evened, dtype=torch.float, device=device)
    learnt = [weight for weight in module.parameters() if weight.requires_grad]
    replay = plan.replay and device.type == "cuda"
    rate, total = torch.tensor(plan.learning_rate, device=device), torch.zeros((), device=device)
    optimiser = torch.optim.AdamW(
        learnt, rate, weight_decay=plan.weight_decay, fused=True, capturable=replay
    )

    def step(batch: Tensor) -> None:
        outputs, truth = module(rows[batch]), targets[batch]
        if is_amount:
            losses = (outputs[:, 0] - truth) ** 2
        else:
            losses = nn.functional.cross_entropy(
                outputs, truth, reduction="none", label_smoothing=plan.label_smoothing
            )
        loss = (losses * weights[batch]).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss + penalty() if penalty else loss)
        if plan.clip_norm:
            nn.utils.clip_grad_norm_(learnt, plan.clip_norm, foreach=True)
        optimiser.step()
        total.add_(loss.detach(), alpha=len(batch))

    take_step, losses = _replayed(step) if replay else step, []
    # Batch normalisation cannot learn from one row, so a lone last row waits for another epoch.
    normalises = any(isinstance(layer, nn.BatchNorm1d) for layer in module.modules())
    n_used = len(rows) - (normalises and len(rows) % plan.batch_size == 1)
    with seeded(seed), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for epoch in range(plan.epochs):
            module.train()
            total.zero_()
            batches = torch.randperm(len(rows))[:n_used].to(device).split(plan.batch_size)
            for done, batch in enumerate(batches):
                if plan.anneal:
                    progress = (epoch + (done + 0.5) / len(batches)) / plan.epochs
                    rate.fill_(plan.learning_rate * _annealed(progress))
                take_step(batch)
            module.eval()
            losses.append(total.item() / n_used)
            if not math.isfinite(losses[-1]):
                raise InputError(
                    f"The loss stopped being a number in epoch {epoch + 1}. Lower the learning "
                    "rate."
                )
            if after_epoch:
                after_epoch(epoch + 1, losses[-1])
    optimiser.zero_grad()
    return losses


def _annealed(progress: float) -> float:
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def _replayed(step: Step) -> Step:
    """Launch a step's hundreds of small kernels at once. Each batch size gets its own graph."""
    places: dict[int, Tensor] = {}
    graphs: dict[int, torch.cuda.CUDAGraph] = {}
    stream = torch.cuda.Stream()

    def replay(batch: Tensor) -> None:
        size = len(batch)
        if size not in places:
            # Libraries set themselves up in the first step, which therefore cannot be recorded.
            places[size] = batch.clone()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                step(batch)
            torch.cuda.current_stream().wait_stream(stream)
            return
        if size not in graphs:
            graphs[size] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graphs[size], stream=stream):
                step(places[size])
        places[size].copy_(batch)
        graphs[size].replay()

    return replay
