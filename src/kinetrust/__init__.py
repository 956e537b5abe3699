"""Machine learning on human motion that can be trusted.

Does it work on a new person, what does it rely on, and is that explanation true?
"""

import os

import lazy_loader

# onnxruntime stores a device id and calls out as it is imported, before its own switch can be
# reached. ndonnx, spox and PyTorch import it too, so this comes before all else.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The names in __init__.pyi load on first use, so that `import kinetrust` is instant.
__getattr__, _, _PUBLIC = lazy_loader.attach_stub(__name__, __file__)

# `help` and `import *` load every listed name, so those that need an extra are not listed.
_NEED_EXTRAS = {"Federated", "GCN", "GRU", "MLP", "Network", "Plan", "deep_shap"}
__all__ = sorted({*_PUBLIC} - _NEED_EXTRAS - {"__version__"})


def __dir__() -> list[str]:
    return ["__version__", *__all__]
