"""What every SHAP method returns for one fold."""

from collections.abc import Callable
from typing import NamedTuple

from kinetrust.runtime.arrays import Floats, Ints

# The unit of a regressor's values.
AMOUNT = "amount"


class FoldValues(NamedTuple):
    """SHAP values for the classes that the fold's model knows.

    `values` and `errors` are shaped (rows, features, classes), `base` is (classes,) and `outputs`
    is (rows, classes). A method that explains one contrast a row gives a `base` for each row, and
    the `rivals`, as places among those classes. An amount is the only class.
    """

    values: Floats
    base: Floats
    outputs: Floats
    errors: Floats | None = None
    rivals: Ints | None = None


class Explainer(NamedTuple):
    """An exact method, set up for one fitted model."""

    name: str
    unit: str
    explain: Callable[[Floats], FoldValues]


# Gives a copy of the training rows, which not every method needs.
Background = Callable[[], Floats]
