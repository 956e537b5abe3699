"""Training the GRU at UCI HAR's size, beside a plain PyTorch loop."""

import numpy as np
import torch
from torch import nn

import kinetrust as kt
from benchmarks.common import compare, timed
from kinetrust.models.nets.running import best_device


def plain_loop(x, y, epochs, device):
    x, y = (
        torch.tensor(x, device=device).transpose(1, 2).contiguous(),
        torch.tensor(y, device=device),
    )
    gru, head = nn.GRU(9, 128, batch_first=True).to(device), nn.Linear(128, 6).to(device)
    weights = [*gru.parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(weights, 1e-3, weight_decay=1e-4)
    for _ in range(epochs):
        for batch in torch.randperm(len(x), device=device).split(64):
            loss = nn.functional.cross_entropy(head(gru(x[batch])[1][0]), y[batch])
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
    return loss.item()


def main():
    device, rng = best_device(), np.random.default_rng(0)
    y = rng.integers(6, size=5953)
    x = (rng.normal(size=(5953, 9, 128)) + np.eye(6, 9)[y][..., None]).astype(np.float32)
    epochs = 20 if device.type == "cuda" else 2
    plan = kt.Plan(epochs=epochs, weight_decay=1e-4, clip_norm=1.0, replay=True)
    ours, network = timed(lambda: kt.Network(kt.GRU(), plan).fit(x, y))
    theirs, loss = timed(lambda: plain_loop(x, y, epochs, device))
    compare(f"{epochs} epochs on {network.cost_.device}", ours, "plain loop", theirs)
    print(f"  last losses: {network.history_[-1].loss:.2g} and {loss:.2g}")
