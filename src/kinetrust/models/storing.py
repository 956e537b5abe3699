"""Estimators as plain arrays or in skops' format. Loading runs no code that the bytes choose."""

from importlib import import_module
from io import BytesIO

import numpy as np
from sklearn.pipeline import make_pipeline

from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator
from kinetrust.core.text import listing
from kinetrust.models.named import MODELS

_TRUSTED_HOMES = (
    *("sklearn.", "kinetrust.core.layout."),
    *(f"kinetrust.{package}." for package in ("models", "nets", "federation")),
)
# All that these learn is arrays, and importing skops takes longer than a whole run of them.
_PLAIN = {MODELS[name].home: MODELS[name] for name in ("linear", "forest")}


def dump_steps(steps: list[Estimator]) -> bytes:
    if (
        not steps[1:]
        and (home := f"{type(steps[0]).__module__}.{type(steps[0]).__name__}") in _PLAIN
    ):
        learnt = {name: own for name, own in vars(steps[0]).items() if name.endswith("_")}
        np.savez(file := BytesIO(), allow_pickle=False, home=home, **learnt)
        return file.getvalue()
    import skops.io

    return skops.io.dumps(make_pipeline(*steps) if steps[1:] else steps[0])


def load_estimator(saved: bytes, name: object) -> Estimator:
    with np.load(BytesIO(saved), allow_pickle=False) as arrays:
        if "home" in arrays:
            estimator = _PLAIN[str(arrays["home"])].build()
            for key in (key for key in arrays if key.endswith("_")):
                setattr(estimator, key, arrays[key][()])
            return estimator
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
