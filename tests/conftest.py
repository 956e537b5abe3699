import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import kinetrust as kt

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("KINETRUST_DATA")):
        pytest.skip("needs the public data sets: set KINETRUST_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def cohort():
    return kt.window(kt.simulate(people=8, seconds_per_class=30))


@pytest.fixture(scope="session")
def result(cohort):
    return kt.evaluate(cohort)


@pytest.fixture(scope="session")
def why(result):
    return kt.explain(result)


@pytest.fixture(scope="session")
def check(why):
    return kt.verify(why)


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a frame to a file in a temporary folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.write_csv() if hasattr(content, "write_csv") else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
