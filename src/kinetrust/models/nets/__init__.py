"""PyTorch networks: one training loop, one estimator, and the architectures."""

from kinetrust.runtime.extras import require

require("nets", "A neural network", "torch", "safetensors")
