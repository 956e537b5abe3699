"""A GRU's last state, with a backward pass written out for training on a CPU.

Autograd spends as long on a step's small operations as on its products. This computes the same
gradients with a third of the operations.
"""

from typing import Any

import torch
from torch import Tensor, nn

_aten = torch.ops.aten


def last_state(gru: nn.GRU, x: Tensor) -> Tensor:
    """For one layer, and `x` shaped (samples, windows, channels) that needs no gradient."""
    kind: Any = _LastState
    return kind.apply(x.contiguous(), *gru.parameters())


class _LastState(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w_in: Tensor, w_state: Tensor, b_in: Tensor, b_state: Tensor
    ) -> Tensor:
        n_units = w_state.shape[1]
        sizes, state = [2 * n_units, n_units], x.new_zeros(x.shape[1], n_units)
        # A column of ones carries the biases. The fourth block is the input's part of the draft.
        x = nn.functional.pad(x, (0, 1), value=1.0)
        driving = torch.zeros(4 * n_units, x.shape[2])
        driving[: 2 * n_units, :-1], driving[3 * n_units :, :-1] = w_in.split(sizes)
        driving[: 2 * n_units, -1], driving[3 * n_units :, -1] = b_in.split(sizes)
        driving[: 3 * n_units, -1] += b_state
        driving, recurrent, steps = driving.T.contiguous(), w_state.T.contiguous(), []
        for sample in x:
            blocks = sample @ driving
            blocks[:, : 3 * n_units].addmm_(state, recurrent)
            blocks[:, : 2 * n_units].sigmoid_()
            reset, update, recall, draft = blocks.chunk(4, dim=1)
            # This is tanh, by way of the sigmoid, which is several times faster.
            draft.addcmul_(reset, recall).mul_(2).sigmoid_().mul_(2).sub_(1)
            steps.append((sample, state, blocks))
            state = torch.lerp(draft, state, update)
        ctx.steps, ctx.w_state = steps, w_state.detach()
        return state

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        w_state, n_units = ctx.w_state, gradient.shape[1]
        slopes = torch.empty_like(ctx.steps[0][2])
        to_reset, to_update, to_recall, to_draft = slopes.chunk(4, dim=1)
        to_gates, to_recurrent = slopes[:, : 2 * n_units], slopes[:, : 3 * n_units]
        to_w_state, to_driving = (
            torch.zeros_like(w_state),
            torch.zeros(ctx.steps[0][0].shape[1], 4 * n_units),
        )
        while ctx.steps:
            sample, state, blocks = ctx.steps.pop()
            reset, update, recall, draft = blocks.chunk(4, dim=1)
            carried = gradient * update
            _aten.tanh_backward.grad_input(gradient - carried, draft, grad_input=to_draft)
            torch.mul(to_draft, recall, out=to_reset)
            torch.mul(to_draft, reset, out=to_recall)
            torch.mul(gradient, state - draft, out=to_update)
            _aten.sigmoid_backward.grad_input(
                to_gates, blocks[:, : 2 * n_units], grad_input=to_gates
            )
            to_w_state.addmm_(to_recurrent.T, state)
            to_driving.addmm_(sample.T, slopes)
            gradient = carried.addmm_(to_recurrent, w_state)
        to_in = torch.cat([to_driving.T[: 2 * n_units], to_driving.T[3 * n_units :]])
        to_b_state = to_driving[-1, : 3 * n_units]
        return None, to_in[:, :-1].contiguous(), to_w_state, to_in[:, -1].contiguous(), to_b_state
