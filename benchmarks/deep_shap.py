"""Deep SHAP on a graph network, beside shap and Captum: one network, background and class."""

import warnings

import torch

import kinetrust as kt
from benchmarks.common import compare, timed
from kinetrust.data.layouts import LAYOUTS
from kinetrust.models.nets.running import best_device
from kinetrust.models.networks import LARGE_GCN

BACKGROUND, TARGET = 100, 3


def measure(design, shape, n_rows, device):
    import shap
    from captum.attr import DeepLiftShap

    torch.manual_seed(0)
    net = design.body(shape, 60).to(device)
    x, background = (
        torch.randn(n + BACKGROUND, *shape, device=device)[:n] for n in (n_rows, BACKGROUND)
    )
    with torch.no_grad():
        # Batch normalisation needs statistics that fit the data.
        for _ in range(30):
            net(background[:8])
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            change = (net.eval()(x) - net(background).mean(dim=0))[:, TARGET].cpu()

    class OneClass(torch.nn.Module):
        """shap explains every output, so it is given only one."""

        def __init__(self):
            super().__init__()
            self.net = net

        def forward(self, rows):
            return self.net(rows)[:, TARGET : TARGET + 1]

    def by_captum(rows):
        explainer = DeepLiftShap(net)
        return torch.cat(
            [explainer.attribute(row[None], background, target=TARGET).detach() for row in rows]
        )

    def by_shap(rows):
        values = shap.DeepExplainer(OneClass(), background).shap_values(
            rows, check_additivity=False
        )
        return torch.tensor(values[..., 0])

    found = {}
    for name, explain, n in [
        ("Kinetrust", lambda rows: kt.deep_shap(net, rows, background, target=TARGET), n_rows),
        (
            "Kinetrust, one row with its set-up",
            lambda rows: kt.deep_shap(net, rows, background, target=TARGET),
            1,
        ),
        ("Captum", by_captum, max(2, n_rows // 10)),
        ("shap", by_shap, max(2, n_rows // 10)),
    ]:
        explain(x[:1])
        seconds, sums = timed(lambda f=explain, n=n: f(x[:n]).flatten(1).sum(dim=1).cpu(), 2)
        error = (sums - change[:n]).abs().max() / change.abs().mean()
        print(
            f"    {name}: {1000 * seconds / n:.1f} ms a row; the sum is off by {error:.0e} of its "
            "size"
        )
        found[name] = 1000 * seconds / n
    peer = min(("Captum", "shap"), key=found.get)
    compare("  Kinetrust", found["Kinetrust"], peer, found[peer], "ms")


def main():
    warnings.simplefilter("ignore")
    device = best_device()
    layout, size, shape, n_rows = (
        ("ntu25", LARGE_GCN, (24, 300, 25), 100)
        if device.type == "cuda"
        else ("utd-mhad", {}, (24, 32, 20), 40)
    )
    for options in ({"activation": "relu", "attention": False}, {}):
        print(f"  {device.type}, {shape}, {options or 'SiLU and attention'}", flush=True)
        measure(kt.GCN(LAYOUTS[layout], **size, **options), shape, n_rows, device)
