"""Machine learning on human motion that can be trusted.

Does it work on a new person, what does it rely on, and is that explanation true?
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from kinetrust._version import __version__ as __version__

# onnxruntime stores a device id and calls out as it is imported, before its own switch can be
# reached. ndonnx, spox and PyTorch import it too, so this comes before all else.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Public names load on first use, so that `import kinetrust` is instant.
_HOMES = {
    "Channel": "core.channels",
    "Dataset": "core.dataset",
    "Evaluation": "core.evaluation",
    "Explanation": "core.explanation",
    "Finding": "core.findings",
    "InputError": "core.errors",
    "Layout": "core.layout",
    "LinearDiscriminant": "models.linear",
    "Recording": "core.recording",
    "Report": "reporting.page",
    "Shift": "core.shift",
    "Span": "core.recording",
    "Verification": "core.verification",
    "Windows": "core.windows",
    "describe_features": "features.extract",
    "evaluate": "validation.evaluate",
    "explain": "attribution.explain",
    "explanation_shift": "study.shift",
    "extract_features": "features.extract",
    "find_turns": "signal.turns",
    "Network": "nets.network",
    "Plan": "nets.plan",
    "GCN": "nets.gcn",
    "GRU": "nets.gru",
    "MLP": "nets.mlp",
    "deep_shap": "attribution.deep.explainer",
    "Federated": "federation.estimator",
    "export": "deployment.export",
    "predict": "study.predicting",
    "Timeline": "study.timeline",
    "Streamer": "deployment.streaming",
    "Decision": "deployment.streaming",
    "explore": "attribution.exploring",
    "Exploration": "core.exploration",
    "on_cluster": "core.cluster",
    "Forest": "models.forest",
    "load": "datasets.loading",
    "report": "reporting.page",
    "simulate": "datasets.simulated",
    "tree_shap": "attribution.trees",
    "verify": "attribution.verify",
    "window": "signal.windowing",
}

if TYPE_CHECKING:
    from kinetrust.attribution.deep.explainer import deep_shap as deep_shap
    from kinetrust.attribution.explain import explain as explain
    from kinetrust.attribution.exploring import explore as explore
    from kinetrust.attribution.trees import tree_shap as tree_shap
    from kinetrust.attribution.verify import verify as verify
    from kinetrust.core.channels import Channel as Channel
    from kinetrust.core.cluster import on_cluster as on_cluster
    from kinetrust.core.dataset import Dataset as Dataset
    from kinetrust.core.errors import InputError as InputError
    from kinetrust.core.evaluation import Evaluation as Evaluation
    from kinetrust.core.explanation import Explanation as Explanation
    from kinetrust.core.exploration import Exploration as Exploration
    from kinetrust.core.findings import Finding as Finding
    from kinetrust.core.layout import Layout as Layout
    from kinetrust.core.recording import Recording as Recording
    from kinetrust.core.recording import Span as Span
    from kinetrust.core.shift import Shift as Shift
    from kinetrust.core.verification import Verification as Verification
    from kinetrust.core.windows import Windows as Windows
    from kinetrust.datasets.loading import load as load
    from kinetrust.datasets.simulated import simulate as simulate
    from kinetrust.deployment.export import export as export
    from kinetrust.deployment.streaming import Decision as Decision
    from kinetrust.deployment.streaming import Streamer as Streamer
    from kinetrust.features.extract import describe_features as describe_features
    from kinetrust.features.extract import extract_features as extract_features
    from kinetrust.federation.estimator import Federated as Federated
    from kinetrust.models.forest import Forest as Forest
    from kinetrust.models.linear import LinearDiscriminant as LinearDiscriminant
    from kinetrust.nets.gcn import GCN as GCN
    from kinetrust.nets.gru import GRU as GRU
    from kinetrust.nets.mlp import MLP as MLP
    from kinetrust.nets.network import Network as Network
    from kinetrust.nets.plan import Plan as Plan
    from kinetrust.reporting.page import Report as Report
    from kinetrust.reporting.page import report as report
    from kinetrust.signal.turns import find_turns as find_turns
    from kinetrust.signal.windowing import window as window
    from kinetrust.study.predicting import predict as predict
    from kinetrust.study.shift import explanation_shift as explanation_shift
    from kinetrust.study.timeline import Timeline as Timeline
    from kinetrust.validation.evaluate import evaluate as evaluate
else:
    # `help` and `import *` load every listed name, so those that need an extra are not listed.
    _EXTRAS = ("nets.", "federation.", "attribution.deep.")
    __all__ = [name for name, home in _HOMES.items() if not home.startswith(_EXTRAS)]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kinetrust' has no attribute {name!r}")
        return getattr(import_module(f"kinetrust.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return ["__version__", *__all__]
