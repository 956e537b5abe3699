"""Run every benchmark, or those named: python -m benchmarks features deep_shap.transformer."""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

NAMES = [
    "honesty",
    "suite",
    "amounts",
    "covariates",
    "comparing",
    "events",
    "robustness",
    "features",
    "folds",
    "ridge",
    "forest",
    "loading",
    "headerless",
    "native_files",
    "week",
    "predicting",
    "whole_run",
    "tree_shap",
    "validation_bias",
    "verdicts",
    "skeletons",
    "trials",
    "sides",
    "deep_shap",
    "gcn",
    "gru",
    "deployment",
    "wearing",
    "adapting",
    "federation",
    "masking",
    "cohort",
    "cluster",
    "privacy",
    "verbs",
    "tasks",
    "growth",
    "shapes",
]

packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "polars"))
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
for name in sys.argv[1:] or NAMES:
    module_name, _, part = name.partition(".")
    module = import_module(f"benchmarks.{module_name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    getattr(module, part or "main")()
