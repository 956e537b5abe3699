import pydoc
import re
import shlex
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

import grimp
import pytest

import kinetrust as kt
from kinetrust.cli import OVERVIEW
from kinetrust.cli.app import app
from kinetrust.runtime import progress
from tools import api

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "code", ["import kinetrust", "from kinetrust.cli import main; main(['run', '-h'])"]
)
def test_nothing_heavy_loads(code):
    script = f"{code}; import sys; print('modules:', *sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    loaded = set(output.partition("modules:")[2].split())
    assert "kinetrust" in loaded
    assert not loaded & {"numpy", "scipy", "polars", "sklearn", "numba", "torch", "flwr"}


def test_inspecting_and_measuring_load_no_model():
    modules = "workflow.inspection", "workflow.measuring", "reporting.inspection_page"
    imports = "".join(f"import kinetrust.{name}; " for name in modules)
    script = f"{imports}import sys; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_help_and_a_star_import_need_no_extra():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:]));"
        "import pydoc, kinetrust; from kinetrust import *; print(pydoc.render_doc(kinetrust))"
    )
    absent = ["flwr", "ndonnx", "onnx", "onnxruntime", "skl2onnx", "safetensors", "distributed"]
    # SciPy looks into `sys.modules["torch"]`, so PyTorch is only checked not to have loaded.
    script += "; assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script, *absent], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "tree_shap" in pydoc.plain(done.stdout)


def test_no_module_imports_itself_by_way_of_others():
    # grimp also counts the imports inside functions, and those for type checkers.
    graph = grimp.build_graph("kinetrust", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_the_api_reference_has_every_public_name_once():
    listed = [name for names in api.entries().values() for name in names]
    assert sorted(listed) == sorted(set(kt._PUBLIC) - {"__version__"})


def test_the_api_reference_is_current():
    is_current = api.PAGE.read_text(encoding="utf-8") == api.reference()
    assert is_current, "A docstring has changed. Run `make api`."


def test_every_finding_code_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    raised = set(
        re.findall(
            r'"([a-z-]+)"(?:,|: \()\s*"(?:critical|warning|info)"(?: if.*)?,(?!\s*"\w+",)', source
        )
    )
    documented = set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text(), re.M))
    assert "gap" in raised
    assert raised - {"critical"} <= documented
    assert not [code for code in documented if f'"{code}"' not in source]


def test_the_overview_lists_every_command():
    listed = re.findall(r"^  (\w+)  ", OVERVIEW, re.M)
    assert sorted(listed) == sorted(name for name in app if name[0] != "-")


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.S) for page in PAGES}
# test_tutorials.py runs the tutorials' code.
PAGES += [ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(EXAMPLES[page]), names := {})
    assert len(names) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
            repeated = [f"{slug}-1" for slug in slugs if slugs.count(slug) > 1]
            assert anchor in slugs + repeated


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (docs / "index.md").read_text(), re.M)
    assert {docs / page for page in ["index.md", *listed]} == set(docs.rglob("*.md"))


def test_commands_in_the_docs_parse():
    blocks = [
        own for page in PAGES for own in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    ]
    commands = re.findall(r"^kinetrust (.*)", "".join(blocks).replace("\\\n", " "), re.M)
    assert len(commands) > 20
    for command in commands:
        app.parse_args(shlex.split(command, comments=True), exit_on_error=False)


@pytest.mark.slow
def test_results_show_in_a_notebook(cohort, result, why, check, infant_check):
    assert f"{result.accuracy.value:.1%}" in result._repr_html_()
    assert f"{why.importance().shares['acc']:.0%}" in why._repr_html_()
    assert [own._repr_html_().count("<polyline") for own in (check, infant_check)] == [3, 6]
    assert "tremor" in kt.simulate(people=1)._repr_html_()
    marked = kt.Windows.from_arrays(cohort.x[:2], labels=["<b>", "c"], subjects=[1, 2], rate_hz=50)
    assert "&lt;b&gt;" in marked._repr_html_()


@pytest.mark.parametrize(
    ("absent", "arguments", "extra"),
    [
        ("torch", "run simulated --model gru", "nets"),
        ("torch", "reproduce shap-gcn", "nets"),
        ("flwr", "federate invite north south", "federated"),
        ("flwr", "federate serve", "federated"),
        ("flwr", "federate join north.invitation simulated", "federated"),
        ("safetensors", "federate simulate simulated", "federated"),
        ("torch", "federate simulate simulated --rounds 2", "nets"),
        ("torch", "reproduce fed-transport folder", "nets"),
        ("distributed", "run simulated --cluster 127.0.0.1:1", "cluster"),
    ],
)
@pytest.mark.slow
def test_a_missing_extra_is_named(absent, arguments, extra, tmp_path):
    script = (
        "import sys; from kinetrust.runtime import extras; from kinetrust.cli import main;"
        f"extras.find_spec = lambda name: name != {absent!r}; sys.exit(main({arguments.split()}))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 2
    assert f'pip install ".[{extra}]"' in done.stderr


def test_the_federated_estimator_names_its_extra():
    script = "import sys, kinetrust as kt; sys.modules.update(flwr=None, torch=None); kt.Federated"
    script = f"import sklearn.base; {script}"  # SciPy looks into `sys.modules["torch"]`.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[federated]"' in done.stderr


def test_a_notebook_shows_a_slow_step_in_one_line_and_clears_it(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(execution_count=1),
        display=SimpleNamespace(display=lambda data, **_: handle.update(data, True) or handle),
    )
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr(progress, "_line", type(progress._line)())
    list(progress.track(range(2), "Quick", 2))
    monkeypatch.setattr(progress, "_MOMENT_S", 0)
    list(progress.track(range(2), "Slow", 2))
    assert shown == ["Slow: 50%", ""]
