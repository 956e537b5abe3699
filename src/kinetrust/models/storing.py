"""Estimators as bytes, in skops' format. Loading them runs no code that the bytes choose."""

from importlib import import_module

from sklearn.pipeline import make_pipeline

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator
from kinetrust.core.text import listing

_TRUSTED_HOMES = (
    *("sklearn.", "kinetrust.core.layout."),
    *(f"kinetrust.{package}." for package in ("models", "nets", "federation")),
)


def dump_steps(steps: list[Estimator]) -> bytes:
    import skops.io

    return skops.io.dumps(make_pipeline(*steps) if steps[1:] else steps[0])


def load_estimator(saved: bytes, name: object) -> Estimator:
    import skops.io

    types = skops.io.get_untrusted_types(data=saved)
    if foreign := [own for own in types if not _is_trusted(own)]:
        raise InputError(f"{name} holds {listing(foreign)}, which no run saves. It was not loaded.")
    return skops.io.loads(saved, trusted=types)


def _is_trusted(name: str) -> bool:
    """A function, or a class that these packages only import, could do anything when called."""
    if not name.startswith(_TRUSTED_HOMES):
        return name == "numpy.dtype"
    module, _, own = name.rpartition(".")
    try:
        found = getattr(import_module(module), own, None)
    except ImportError:
        return False
    return isinstance(found, type) and found.__module__ == module
