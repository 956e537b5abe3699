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
    "Channel": "data.channels",
    "Dataset": "data.dataset",
    "Evaluation": "validation.evaluation",
    "Explanation": "attribution.explanation",
    "Finding": "data.findings",
    "InputError": "runtime.errors",
    "Layout": "data.layout",
    "LinearDiscriminant": "models.linear.discriminant",
    "Recording": "data.recording",
    "Report": "reporting.page",
    "Shift": "attribution.shift",
    "Span": "data.recording",
    "Verification": "attribution.verification",
    "Windows": "data.windows",
    "describe_features": "features.extract",
    "evaluate": "validation.evaluate",
    "explain": "attribution.explain",
    "explanation_shift": "attribution.compare_explanations",
    "extract_features": "features.extract",
    "find_turns": "preprocessing.turns",
    "Network": "models.nets.network",
    "Plan": "models.nets.plan",
    "GCN": "models.nets.gcn",
    "GRU": "models.nets.gru",
    "MLP": "models.nets.mlp",
    "deep_shap": "attribution.deep.explainer",
    "Federated": "federation.estimator",
    "export": "deployment.export",
    "predict": "workflow.predicting",
    "Timeline": "workflow.timeline",
    "Streamer": "deployment.streaming",
    "Decision": "deployment.streaming",
    "explore": "attribution.exploring",
    "Exploration": "attribution.exploration",
    "on_cluster": "runtime.cluster",
    "Forest": "models.trees.forest",
    "load": "workflow.loading",
    "report": "reporting.page",
    "simulate": "datasets.simulated",
    "tree_shap": "attribution.trees.tree_shap",
    "verify": "attribution.verify",
    "window": "preprocessing.windowing",
}

if TYPE_CHECKING:
    from kinetrust.attribution.compare_explanations import explanation_shift as explanation_shift
    from kinetrust.attribution.deep.explainer import deep_shap as deep_shap
    from kinetrust.attribution.explain import explain as explain
    from kinetrust.attribution.explanation import Explanation as Explanation
    from kinetrust.attribution.exploration import Exploration as Exploration
    from kinetrust.attribution.exploring import explore as explore
    from kinetrust.attribution.shift import Shift as Shift
    from kinetrust.attribution.trees.tree_shap import tree_shap as tree_shap
    from kinetrust.attribution.verification import Verification as Verification
    from kinetrust.attribution.verify import verify as verify
    from kinetrust.data.channels import Channel as Channel
    from kinetrust.data.dataset import Dataset as Dataset
    from kinetrust.data.findings import Finding as Finding
    from kinetrust.data.layout import Layout as Layout
    from kinetrust.data.recording import Recording as Recording
    from kinetrust.data.recording import Span as Span
    from kinetrust.data.windows import Windows as Windows
    from kinetrust.datasets.simulated import simulate as simulate
    from kinetrust.deployment.export import export as export
    from kinetrust.deployment.streaming import Decision as Decision
    from kinetrust.deployment.streaming import Streamer as Streamer
    from kinetrust.features.extract import describe_features as describe_features
    from kinetrust.features.extract import extract_features as extract_features
    from kinetrust.federation.estimator import Federated as Federated
    from kinetrust.models.linear.discriminant import LinearDiscriminant as LinearDiscriminant
    from kinetrust.models.nets.gcn import GCN as GCN
    from kinetrust.models.nets.gru import GRU as GRU
    from kinetrust.models.nets.mlp import MLP as MLP
    from kinetrust.models.nets.network import Network as Network
    from kinetrust.models.nets.plan import Plan as Plan
    from kinetrust.models.trees.forest import Forest as Forest
    from kinetrust.preprocessing.turns import find_turns as find_turns
    from kinetrust.preprocessing.windowing import window as window
    from kinetrust.reporting.page import Report as Report
    from kinetrust.reporting.page import report as report
    from kinetrust.runtime.cluster import on_cluster as on_cluster
    from kinetrust.runtime.errors import InputError as InputError
    from kinetrust.validation.evaluate import evaluate as evaluate
    from kinetrust.validation.evaluation import Evaluation as Evaluation
    from kinetrust.workflow.loading import load as load
    from kinetrust.workflow.predicting import predict as predict
    from kinetrust.workflow.timeline import Timeline as Timeline
else:
    # `help` and `import *` load every listed name, so those that need an extra are not listed.
    _EXTRAS = ("models.nets.", "federation.", "attribution.deep.")
    __all__ = [name for name, home in _HOMES.items() if not home.startswith(_EXTRAS)]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kinetrust' has no attribute {name!r}")
        return getattr(import_module(f"kinetrust.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return ["__version__", *__all__]
