"""What every page is made with. It imports no model, so that `predict` starts quickly."""

import html
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from jinja2 import Environment, FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from kinetrust._version import __version__
from kinetrust.runtime.text import count, duration, rate

_ASSETS = Path(__file__).with_name("assets")
# Okabe and Ito's colours, then Paul Tol's: both are told apart by colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#ddcc77", "#882255", "#44aa99", "#999933", "#777777"),
)
_LUMA = np.array([0.299, 0.587, 0.114])


def in_frame(page: str) -> str:
    """Keep a page's styles and scripts apart from a notebook's."""
    # Without a base of its own, a link to a section would load the notebook's address.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return f'<iframe srcdoc="{html.escape(page)}" width="100%" height="800"></iframe>'


class _CompiledTemplates(FileSystemBytecodeCache):
    """Kept beside Python's own bytecode, since compiling takes longer than filling a page."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        # An installation may be read-only.
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def templates() -> Environment:
    environment = Environment(
        # A task from outside the package names its section by a whole path.
        loader=FunctionLoader(lambda name: (_ASSETS / name).read_text(encoding="utf-8")),
        bytecode_cache=_CompiledTemplates(
            str(_ASSETS.with_name("__pycache__")), f"%s.{__version__}.jinja"
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "counted": count,
        "duration": duration,
        "rate": rate,
        "zip": zip,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, scripts: Sequence[str], *, plotly: bool = True, **values: object) -> str:
    """Fill a page, with the style, the named scripts and by default plotly.js inside it."""
    paths = [_plotly_js()] * plotly + [_ASSETS / name for name in scripts]
    return (
        templates()
        .get_template(template)
        .render(
            style=_verbatim(_ASSETS / "report.css"),
            scripts=[*map(_verbatim, paths)],
            **values,
        )
    )


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    return dict(zip(classes, distinct_colours(len(classes)), strict=True))


def distinct_colours(n: int) -> list[str]:
    """Give the palette, and after it each time the colour that is least like any before."""
    colours = list(PALETTE[:n])
    if n > len(PALETTE):
        grid = np.array(list(product(range(48, 216, 12), repeat=3)))
        # None is glaring, as pale as the page, or as dark as its text.
        grid = grid[np.abs(grid @ _LUMA - 125) < 75]
        nearest = np.full(len(grid), np.inf)
        for place in range(n - 1):
            last = list(bytes.fromhex(colours[place][1:]))
            nearest = np.minimum(nearest, (grid - last) ** 2 @ np.sqrt(_LUMA))
            if place == len(colours) - 1:
                colours.append(f"#{bytes(grid[nearest.argmax()].tolist()).hex()}")
    return colours


def _percent(share: float | None) -> str:
    return "–" if share is None or share != share else f"{share:.1%}"


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


def _plotly_js() -> Path:
    # Found without importing plotly, of which only this file is needed.
    spec = find_spec("plotly")
    assert spec
    return Path(str(spec.origin)).with_name("package_data") / "plotly.min.js"
