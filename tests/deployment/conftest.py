import pytest

import kinetrust as kt


@pytest.fixture(scope="session")
def model(result, tmp_path_factory):
    return kt.export(result, tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture(scope="session")
def newcomer():
    """Someone whom the model never saw."""
    return kt.simulate(people=1, seconds_per_class=30, seed=5)[0]
