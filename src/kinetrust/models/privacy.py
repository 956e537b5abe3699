"""What a model that was trained with noise promises."""

from decimal import ROUND_CEILING, Context
from typing import NamedTuple

# The neighbour relation of every guarantee: one client's whole data is swapped for any, or none.
NEIGHBOURS = "replace-one-client"


class Guarantee(NamedTuple):
    """Differential privacy at the level of a whole client; see `NEIGHBOURS`."""

    epsilon: float
    delta: float

    def __str__(self) -> str:
        # Rounding down would promise too much.
        rounded = Context(prec=3, rounding=ROUND_CEILING).create_decimal
        epsilon, delta = (float(rounded(f"{bound:.12g}")) for bound in self)
        return f"ε = {epsilon:g} and δ = {delta:g}"

    def to_json(self) -> dict[str, float | str]:
        return {**self._asdict(), "neighbours": NEIGHBOURS}
