"""PyTorch's fused attention, written out in matrix products and a softmax, which have rules.

Each takes the arguments of the PyTorch function of its name. The Transformer layers need nothing
more: they leave their fast paths when they see that functions are being overridden.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kinetrust.runtime.errors import NoRuleError


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p:
        raise NoRuleError("attention with dropout in evaluation mode")
    if enable_gqa:
        key, value = (t.repeat_interleave(query.size(-3) // t.size(-3), -3) for t in (key, value))
    # Here a boolean mask marks what may be seen, and in `multi_head_attention_forward` what not.
    masks = (
        [~attn_mask if attn_mask.dtype == torch.bool else attn_mask]
        if attn_mask is not None
        else []
    )
    if is_causal:
        masks.append(query.new_ones(query.size(-2), key.size(-2), dtype=torch.bool).triu(1))
    return _weights(query, key, masks, scale) @ value


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    *,
    training: bool,
    key_padding_mask: Tensor | None,
    need_weights: bool,
    attn_mask: Tensor | None,
    average_attn_weights: bool,
    is_causal: bool,
    use_separate_proj_weight: bool,
    static_k: Tensor | None,
    static_v: Tensor | None,
    **projections: Tensor,
) -> tuple[Tensor, Tensor | None]:
    """`is_causal` only says what `attn_mask` holds, so the mask is enough."""
    if training and dropout_p:
        raise NoRuleError("attention with dropout in evaluation mode")
    if query.ndim != 3 or static_k is not None or static_v is not None:
        raise NoRuleError("attention without a batch, or with static keys or values")
    matrices = (
        [projections[f"{name}_proj_weight"] for name in "qkv"]
        if use_separate_proj_weight or in_proj_weight is None
        else in_proj_weight.chunk(3)
    )
    biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
    n_rows = query.size(1)
    # PyTorch gives (steps, rows, width), but most often keeps each row together in memory.
    by_row = (tensor.transpose(0, 1) for tensor in (query, key, value))
    q, k, v = map(functional.linear, by_row, matrices, biases)
    if bias_k is not None and bias_v is not None:
        k = torch.cat([k, bias_k.expand(n_rows, 1, -1)], 1)
        v = torch.cat([v, bias_v.expand(n_rows, 1, -1)], 1)
    if add_zero_attn:
        k, v = (functional.pad(t, (0, 0, 0, 1)) for t in (k, v))
    masks = []
    if attn_mask is not None:
        masks.append(attn_mask.unflatten(0, (n_rows, -1)) if attn_mask.ndim == 3 else attn_mask)
    if key_padding_mask is not None:
        masks.append(key_padding_mask[:, None, None])
    masks = [functional.pad(mask, (0, k.size(1) - len(key))) for mask in masks]
    # To (rows, heads, steps, a head's width), and back.
    q, k, v = (t.unflatten(2, (num_heads, -1)).transpose(1, 2).contiguous() for t in (q, k, v))
    weights = _weights(q, k, masks)
    mixed = (weights @ v).transpose(1, 2).flatten(2)
    output = functional.linear(mixed, out_proj_weight, out_proj_bias).transpose(0, 1)
    if not need_weights:
        return output, None
    return output, weights.mean(dim=1) if average_attn_weights else weights


def _weights(query: Tensor, key: Tensor, masks: list[Tensor], scale: float | None = None) -> Tensor:
    """A mask is added to the scores, or if boolean, marks the keys that a query may not see."""
    scale = 1 / math.sqrt(query.size(-1)) if scale is None else scale
    scores = (query * scale) @ key.transpose(-2, -1)
    if not masks:
        return scores.softmax(-1)
    bias = query.new_zeros(())
    for mask in masks:
        bias = bias.masked_fill(mask, -math.inf) if mask.dtype == torch.bool else bias + mask
    if bias.requires_grad:
        return (scores + bias).softmax(-1)
    # A query that sees no key gives zeros, as in PyTorch's kernels.
    sees_none = bias.isneginf().all(dim=-1, keepdim=True)
    weights = (scores + bias.masked_fill(sees_none, 0)).softmax(-1)
    return weights.masked_fill(sees_none, 0) if sees_none.any() else weights
