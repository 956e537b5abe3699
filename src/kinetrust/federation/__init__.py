"""Federated training on Flower: the same clients and coordinator, simulated or over a network."""

import os

# Flower reads these as it is imported, so they come before any module of this package.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
    FLWR_TRACING_ENABLED="0",
)
