import re
import subprocess
import sys
from pathlib import Path

import pytest

import kinetrust as kt

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "code", ["import kinetrust", "from kinetrust.cli import main; main(['-h'])"]
)
def test_nothing_heavy_loads(code):
    script = f"{code}; import sys; print('modules:', *sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    loaded = set(output.partition("modules:")[2].split())
    assert "kinetrust" in loaded
    assert not loaded & {"numpy", "scipy", "polars", "sklearn", "numba"}


def test_every_public_name_exists_and_is_documented():
    reference = (ROOT / "docs/api.md").read_text()
    for name in kt.__all__:
        assert getattr(kt, name).__doc__
        assert re.search(rf"\b{name}\b", reference), name


def test_every_finding_code_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    raised = set(
        re.findall(r'"([a-z-]+)"(?:,|: \()\s*"(?:critical|warning|info)",\s*[f"m s]', source)
    )
    documented = set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text(), re.M))
    assert "gap" in raised
    assert raised - {"critical"} == documented


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    exec("\n".join(examples), {})
    assert (tmp_path / "report.html").stat().st_size > 0
