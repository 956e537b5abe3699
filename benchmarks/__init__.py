"""Kinetrust beside its peers, measured in one run."""

import os

# Some benchmarks import onnxruntime before Kinetrust, or without it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
