"""What a network adds to a run folder."""

from io import BytesIO

import numpy as np

from kinetrust.attribution.exploration import Exploration
from kinetrust.models.capabilities import model_tags
from kinetrust.validation.evaluation import Evaluation

EXPLORER_FILE, _EXPLORER_FORMAT = "explorer.npz", 1


def network_files(result: Evaluation, explorer: Exploration | None) -> dict[str, bytes]:
    """Give the first fold's chosen weights, and with an explorer, its numbers and checkpoints."""
    network = result.folds[0].estimator
    files = {"network.safetensors": network.checkpoint()} if model_tags(network).network else {}
    if explorer:
        arrays = {
            k: v for k, v in vars(explorer).items() if isinstance(v, np.ndarray | tuple | int)
        }
        np.savez(content := BytesIO(), format=_EXPLORER_FORMAT, **arrays)  # type: ignore[arg-type]
        files[EXPLORER_FILE] = content.getvalue()
        files |= {f"epoch-{n}.safetensors": network.checkpoint(n) for n in explorer.epochs}
    return files
