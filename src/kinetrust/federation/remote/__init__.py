"""The transport over a network: Flower behind a gate, with TLS and invitations."""

import os

from kinetrust.runtime.extras import require

require("federated", "Federated training", "flwr")
# Flower reads these as it is imported.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
    FLWR_TRACING_ENABLED="0",
)
