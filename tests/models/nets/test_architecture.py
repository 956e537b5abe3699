import pytest
import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

from kinetrust.models.nets.architecture import UserModule
from kinetrust.models.nets.running import seeded


class Bare(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 8))
        self.gain = nn.Parameter(torch.ones(1, 8))
        self.temperature = nn.Parameter(torch.tensor(0.3))
        self.offset = nn.Parameter(torch.zeros(8))
        self.normed = weight_norm(nn.Linear(8, 8))
        self.half_frozen = nn.Linear(8, 3)
        self.half_frozen.weight.requires_grad_(False)

    def forward(self, x):
        hidden = self.normed(x @ self.weight * self.gain + self.offset)
        return self.half_frozen(hidden) / self.temperature


def started(module):
    with seeded(0):
        return UserModule(module).body((8,), 3)


@pytest.fixture
def module():
    with seeded(1):
        return Bare()


def train_a_little(module):
    with torch.no_grad(), seeded(2):
        for weight in module.parameters():
            weight.add_(0.01 * torch.randn(weight.shape) * weight.requires_grad)


def test_no_weight_that_learns_keeps_what_it_learnt(module):
    train_a_little(module)
    first = started(module)
    train_a_little(module)
    torch.testing.assert_close(first.state_dict(), started(module).state_dict(), rtol=0, atol=0)
    assert torch.equal(first.half_frozen.weight, module.half_frozen.weight)
    assert first.weight.std() > 0.1
    assert (first.gain == 1).all()
    assert first(torch.ones(2, 8)).isfinite().all()


def test_zeros_stay_and_a_modules_own_start_is_used(module):
    assert not started(module).offset.any()

    class Identity(Bare):
        def reset_parameters(self):
            nn.init.eye_(self.weight)

    assert torch.equal(started(Identity().requires_grad_()).weight, torch.eye(8))
