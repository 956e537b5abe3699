"""Networks among the models. PyTorch is imported only once one is chosen."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from kinetrust.data.layout import Layout
from kinetrust.models.capabilities import model_tags, parts_of
from kinetrust.models.privacy import Guarantee
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.parallel import in_turn
from kinetrust.tasks.predictions import Estimator

# 1.3 million weights on NTU RGB+D, where the network of Tempel and others has 1.2 million.
LARGE_GCN: dict[str, Any] = {
    "stem": ((48, 1), (32, 1)),
    "blocks": ((96, 2), (128, 1), (192, 2), (208, 1)),
    "kernel": 7,
}


def is_module(model: object) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(model, torch.nn.Module)


def guarantee_of(model: Estimator) -> Guarantee | None:
    """Give the differential privacy of one fit. No other step may learn from the same rows."""
    if any(model_tags(part).guarantee for part in parts_of(model)):
        raise InputError(
            f"The {type(model).__name__} around this private federation learns from everyone’s "
            "rows without noise, so epsilon would not hold. Give kt.Federated by itself."
        )
    return model_tags(model).guarantee


def taking_turns(model: Estimator) -> AbstractContextManager[None]:
    """A network spreads its own work over the cores or a GPU, so its folds go one by one."""
    return in_turn() if model_tags(model).costly else nullcontext()


def build_network(name: str, layout: Layout | None) -> Estimator:
    from kinetrust.models.nets.gcn import GCN
    from kinetrust.models.nets.gru import GRU
    from kinetrust.models.nets.mlp import MLP
    from kinetrust.models.nets.network import Network

    if name in ("gru", "mlp"):
        return Network(GRU() if name == "gru" else MLP())
    if not layout or not layout.limbs:
        raise InputError(
            f"{name} needs skeletons whose joints are connected. Give a --layout, or for sensors, "
            "choose gru."
        )
    return Network(GCN(layout, **LARGE_GCN) if name == "gcn-large" else GCN(layout))
