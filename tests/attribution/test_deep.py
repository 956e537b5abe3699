import gc
from copy import deepcopy
from itertools import permutations

import numpy as np
import pytest
import torch
from captum.attr import DeepLiftShap
from torch import nn
from torch.nn import functional as F

import kinetrust as kt
from kinetrust.attribution.deep import faster
from kinetrust.attribution.deep.explainer import DeepExplainer
from kinetrust.attribution.deep.gradients import GradientExplainer
from kinetrust.attribution.deep.kernels import apply, exp_slope
from kinetrust.attribution.deep.tape import Tape
from kinetrust.data.layouts import LAYOUTS
from kinetrust.models.nets.running import best_device

DEVICE = best_device()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


class Net(nn.Module):
    """A function of a hidden layer shaped (rows, 8, 12), and of any further layers."""

    def __init__(self, step, *layers):
        super().__init__()
        self.first, self.step, self.layers = (
            nn.Conv1d(3, 8, 3, padding=1),
            step,
            nn.ModuleList(deepcopy(layers)),
        )
        self.head = nn.LazyLinear(4)
        self(torch.zeros(2, 3, 12))
        for layer in self.modules():
            if getattr(layer, "running_mean", None) is not None:
                layer.running_mean.normal_(), layer.running_var.uniform_(0.5, 2)

    def forward(self, x):
        return self.head(self.step(3 * self.first(x), *self.layers).flatten(1))


def relative_residual(net, x, background, target, **options):
    net, x, background = net.to(DEVICE).eval(), x.to(DEVICE), background.to(DEVICE)
    values = kt.deep_shap(net, x, background, target=target, **options)
    assert values.shape == x.shape
    with torch.no_grad():
        net.double()
        change = (net(x.double()) - net(background.double()).mean(dim=0))[:, target]
    return ((values.flatten(1).sum(dim=1) - change).abs().max() / change.abs().mean()).item()


def in_place(h):
    g = F.relu(h + 1, inplace=True)
    g += h
    g *= h.sigmoid()
    return g.tanh_()


def normalised_then_changed(h, norm):
    g = norm(h)
    g += h.flip(2)
    return F.silu(g)


def merged(h):
    by_time = h.permute(2, 0, 1).reshape(-1, 8).tanh().view(12, -1, 8).permute(1, 2, 0)
    return by_time * h.reshape(-1, 12).sigmoid().view_as(h)


STEPS = {
    "silu": (F.silu,),
    "gelu and elu": (lambda h: F.gelu(h) + F.elu(h, 0.5),),
    "reused module": (lambda h, act: act(act(h) - 0.5), nn.SiLU()),
    "products": (lambda h: h * h * h.mean(dim=1, keepdim=True).sigmoid(),),
    "quotient": (lambda h: h / (1 + h.flip(1) ** 2) + 2 / (2 + h.tanh()),),
    "softmax": (lambda h: 9 * F.softmax(5 * h, dim=2) + h.log_softmax(1),),
    "logsumexp": (lambda h: h.logsumexp((1, 2))[:, None] + (40 * h).logsumexp(1) / 40,),
    "logaddexp": (lambda h: torch.logaddexp(h, h[:, :1]),),
    "rms norm": (lambda h, norm: norm(h), nn.RMSNorm(12)),
    "attention": (lambda h: (h @ h.transpose(1, 2) / 9).softmax(-1) @ h,),
    "einsum": (lambda h: torch.einsum("nct,ndt->ncd", h, h.tanh()),),
    "max": (lambda h: h.max(dim=2)[0] + h.amin(2) + torch.max(h[..., 0], h[..., 1]),),
    "pools": (lambda h: F.max_pool1d(h, 3, 2, 1, ceil_mode=True) + F.adaptive_max_pool1d(h, 7),),
    "pools in 2d": (lambda h, pool: F.avg_pool2d(pool(h[:, None]), 2), nn.MaxPool2d((2, 3))),
    "strided convolutions": (
        lambda h, wide, point: (wide(h).relu() * point(h)).view(len(h), -1),
        nn.Conv1d(8, 4, 3, stride=2, padding=2, dilation=2, groups=2),
        nn.Conv1d(8, 4, 1, stride=2),
    ),
    "kernels that skip their input": (
        lambda h, wide, back: back(wide(F.max_pool2d(h.view(-1, 8, 6, 2), (2, 1))).tanh()),
        nn.Conv2d(8, 1, (2, 1), stride=(1, 2), padding=1, dilation=2),
        nn.ConvTranspose2d(1, 2, 2),
    ),
    "images": (
        lambda h, conv: conv(h.view(-1, 2, 4, 12)).tanh().view_as(h),
        nn.Conv2d(2, 2, 3, padding="same"),
    ),
    "layer norm": (lambda h, norm: norm(h), nn.LayerNorm(12)),
    "batch norm": (lambda h, norm, act: act(norm(h)), nn.BatchNorm1d(8), nn.ReLU(inplace=True)),
    "batch norm, then in place": (normalised_then_changed, nn.BatchNorm1d(8)),
    "in place": (in_place,),
    "batch merged with time": (merged,),
    "gru": (lambda h, gru: gru(h)[0], nn.GRU(12, 5, 2, batch_first=True, bidirectional=True)),
    "lstm": (lambda h, lstm: lstm(h.permute(2, 0, 1))[1][1][0], nn.LSTM(8, 5, bias=False)),
}


@pytest.mark.parametrize("name", STEPS)
def test_values_add_up(name):
    net = Net(*STEPS[name])
    assert relative_residual(net, torch.randn(4, 3, 12), torch.randn(7, 3, 12), 2) < 1e-4


@pytest.mark.parametrize("memory_gb", [None, 1e-3])
def test_a_graph_network_with_silu_and_attention_adds_up(memory_gb):
    net = kt.GCN(LAYOUTS["utd-mhad"]).body((24, 16, 20), 5)
    x = torch.randn(12, 24, 16, 20) * torch.rand(12, 24, 1, 1) * 3
    for _ in range(20):
        net(x)
    assert relative_residual(net, x[:3], x[3:], 1, memory_gb=memory_gb) < 1e-4


@pytest.mark.filterwarnings("ignore:Setting forward, backward hooks", "ignore:Input Tensor 0")
def test_a_relu_network_matches_captum():
    net = nn.Sequential(
        *(nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.ReLU(), nn.AvgPool1d(2), nn.Flatten()),
        *(nn.Linear(40, 16), nn.ReLU(), nn.Linear(16, 4)),
    ).eval()
    x, background = torch.randn(5, 3, 12), torch.randn(9, 3, 12)
    expected = DeepLiftShap(net).attribute(x, background, target=3).detach()
    values = kt.deep_shap(net.to(DEVICE), x, background, target=3)
    assert (values - expected).abs().max() < 1e-4 * expected.abs().max()


def test_a_product_gets_its_exact_shapley_values():
    class Product(nn.Module):
        def forward(self, x):
            return x[:, 0] * x[:, 1] + x[:, 2].exp()

    x, background = torch.randn(1, 3), torch.randn(4, 3)
    expected = torch.zeros(3)
    for order in permutations(range(3)):
        mixed = background.clone()
        for feature in order:
            before = Product()(mixed).mean()
            mixed[:, feature] = x[0, feature]
            expected[feature] += (Product()(mixed).mean() - before) / 6
    np.testing.assert_allclose(kt.deep_shap(Product(), x, background)[0], expected, atol=1e-6)


def test_where_a_unit_equals_its_reference_the_tangent_passes():
    net = nn.Sequential(nn.Linear(2, 1, bias=False), nn.Tanh())
    nn.init.ones_(net[0].weight)
    values = kt.deep_shap(net.to(DEVICE), np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]]))
    np.testing.assert_allclose(values[0], np.array([1, -1]) / np.cosh(1) ** 2, rtol=1e-5)


def test_chunks_give_the_same_values_and_keep_to_the_budget():
    net, x, background = Net(F.silu), torch.randn(5, 3, 12), torch.randn(40, 3, 12)
    small = DeepExplainer(net, background, memory=20_000)
    weights = torch.eye(4)[:1]
    small.explain(x[:1], weights)
    assert 0 < len(small._kept) < len(small._chunks)
    chunked = kt.deep_shap(net, x, background, target=[0, 1, 2, 3, 0], memory_gb=2e-5)
    whole = kt.deep_shap(net, x, background, target=[0, 1, 2, 3, 0])
    np.testing.assert_allclose(chunked, whole, atol=1e-6)


@pytest.mark.parametrize("name", ["batch merged with time", "attention", "layer norm", "gru"])
def test_rows_that_share_a_backward_pass_keep_their_own_values(name, monkeypatch):
    net, x, background = Net(*STEPS[name]).to(DEVICE), torch.randn(7, 3, 12), torch.randn(5, 3, 12)
    weights, explainer = torch.randn(7, 4), DeepExplainer(net, background)
    alone = torch.cat([explainer.explain(x[[i]], weights[[i]]).values for i in range(7)])
    # The last of three passes is not full, and a later block is smaller than one pass.
    monkeypatch.setattr(explainer, "_most_copies", 3)
    torch.testing.assert_close(explainer.explain(x, weights).values, alone, rtol=1e-4, atol=1e-5)
    again = explainer.explain(x[:2], weights[:2]).values
    torch.testing.assert_close(again, alone[:2], rtol=1e-4, atol=1e-5)


def normalised_by_hand(h, norm):
    centred = h - h.mean((1, 2), keepdim=True)
    gain = (centred.square().mean((1, 2), keepdim=True) + norm.eps).rsqrt()
    return centred * gain * norm.weight + norm.bias


EDGES = torch.eye(8)[torch.arange(13) % 8] * torch.linspace(-1, 1, 13)[:, None].round(decimals=1)
# A step, and the same in a form that takes no shortcut.
SHORTCUTS = {
    "layer norm": (lambda h, norm: norm(h), normalised_by_hand, nn.LayerNorm((8, 12))),
    "sparse matrix": (
        lambda h: (EDGES.to(h)[None] @ h).tanh(),
        lambda h: torch.einsum("ij,njt->nit", EDGES.to(h), h).tanh(),
    ),
    "linear": (
        lambda h, layer: layer(h).tanh(),
        lambda h, layer: (h @ layer.weight.T + layer.bias).tanh(),
        nn.Linear(12, 5),
    ),
    "one channel": (
        lambda h, conv: conv(h[:, None]).tanh(),
        lambda h, conv: F.conv3d(
            h[:, None, None], conv.weight[:, None], conv.bias, (1, 2, 1)
        ).tanh()[:, :, 0],
        nn.Conv2d(1, 5, (3, 1), (2, 1)),
    ),
    "matrix product": (
        lambda h: h.tanh() @ h[:, :1].mT,
        lambda h: torch.einsum("nct,ndt->ncd", h.tanh(), h[:, :1]),
    ),
    "means": (
        lambda h: F.adaptive_avg_pool1d(h.tanh(), 1) * torch.mean(h, dim=1, keepdim=True),
        lambda h: F.avg_pool1d(h.tanh(), 12) * F.avg_pool2d(h, (8, 1)),
    ),
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_shortcut_changes_no_value(name, monkeypatch):
    monkeypatch.setitem(faster._FEWEST_ENTRIES, DEVICE.type, 0)
    step, plain, *layers = SHORTCUTS[name]
    net, x, background = Net(step, *layers).to(DEVICE), torch.randn(3, 3, 12), torch.randn(5, 3, 12)
    values = kt.deep_shap(net, x, background, target=2)
    net.step = plain
    expected = kt.deep_shap(net, x, background, target=2)
    assert (values - expected).abs().max() < 1e-4 * expected.abs().max()


def test_the_slope_of_exp_is_right_however_near_its_ends():
    ref = torch.full((200,), -3.0, device=DEVICE)
    x = ref + torch.logspace(-6, 0.4, 200, device=DEVICE) * (-1) ** torch.arange(200, device=DEVICE)
    gap = x.double() - ref
    slopes = apply(exp_slope, ref, ref.exp(), x, x.exp())
    torch.testing.assert_close(slopes.double(), np.exp(-3) * gap.expm1() / gap, rtol=3e-6, atol=0)


def test_threads_change_no_value_and_give_pytorch_its_own_back():
    net = kt.GCN(LAYOUTS["utd-mhad"], stem=((8, 2),), blocks=((8, 2),)).body((24, 16, 20), 5)
    x, before, found = torch.randn(35, 24, 16, 20), torch.get_num_threads(), []
    for n_threads in (2, 1):
        torch.set_num_threads(n_threads)
        assert DeepExplainer(net, x[2:])._n_threads == n_threads
        found.append(kt.deep_shap(net, x[:2], x[2:]))
        assert torch.get_num_threads() == n_threads
    torch.set_num_threads(before)
    assert (found[0] - found[1]).abs().max() < 1e-4 * found[1].abs().max()


def test_the_network_is_left_as_it_was():
    net = Net(lambda h, norm: norm(h).relu(), nn.BatchNorm1d(8)).train()
    before = {name: own.clone() for name, own in net.state_dict().items()}
    with torch.no_grad():
        kt.deep_shap(net, torch.randn(2, 3, 12), torch.randn(3, 3, 12))
    assert net.training
    assert all(own.requires_grad and own.grad is None for own in net.parameters())
    assert all(torch.equal(own, before[name]) for name, own in net.state_dict().items())


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ((lambda h: h.sort(dim=2)[0],), "sort"),
        ((lambda h: h * (h > 0),), "gt"),
        ((lambda h: h * h.detach(),), "detach"),
        ((torch.atan,), "atan"),
        ((lambda h: h.std(dim=2),), "std"),
        ((lambda h: torch.addcmul(h, h, h),), "addcmul"),
        ((lambda h: h.gather(2, h.max(2, keepdim=True)[1]),), "place of a maximum"),
        ((lambda h: h if h.sum().item() > 0 else -h,), "item"),
        ((lambda h, norm: norm(h), nn.InstanceNorm1d(8)), "batch_norm"),
        ((lambda h: h * h.mean(dim=0).tanh(),), "mixes its rows"),
        ((lambda h: h - h.mean(dim=0),), "miss its output"),
    ],
)
def test_an_operator_without_a_rule_is_named(step, named):
    with pytest.raises(kt.InputError, match=f"no rule for.*{named}"):
        kt.deep_shap(Net(*step), torch.randn(2, 3, 12), torch.randn(3, 3, 12))


def test_expected_gradients_approach_the_change_in_output():
    net, x = Net(torch.atan).to(DEVICE), torch.randn(3, 3, 12)
    block = GradientExplainer(net, torch.randn(64, 3, 12), 0).explain(x, torch.eye(4)[:3])
    np.testing.assert_allclose(
        block.outputs.cpu(), net(x.to(DEVICE)).diagonal().detach().cpu(), atol=1e-3
    )
    assert (block.base + block.values.sum(dim=(1, 2)) - block.outputs).abs().max() < 0.05


@pytest.mark.parametrize(
    ("x", "target", "message"),
    [
        (torch.zeros(3, 12), 0, r"x\[None\]"),
        (torch.zeros(2, 3, 12), 4, "from 0 to 3"),
        (torch.zeros(2, 3, 12), [0, 1, 2], "each of the 2 rows"),
        (torch.full((2, 3, 12), torch.nan), 0, "missing"),
    ],
)
def test_bad_input_is_refused(x, target, message):
    with pytest.raises(kt.InputError, match=message):
        kt.deep_shap(Net(F.relu), x, torch.zeros(3, 3, 12), target=target)


def test_no_pass_outlives_its_explanation():
    def count_tapes():
        gc.collect()
        return sum(type(own) is Tape for own in gc.get_objects())

    net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.BatchNorm1d(4), nn.SiLU(), nn.Linear(4, 2))
    before = count_tapes()
    kt.deep_shap(net, torch.ones(1, 4), torch.eye(4))
    assert count_tapes() == before
