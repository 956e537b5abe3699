"""Divides by a scatter matrix with a ridge on its diagonal."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_factor, cho_solve

from kinetrust.models.linear.scatter import Scatter, Sums
from kinetrust.runtime.arrays import Floats

_REFINEMENTS = 3


def solve(sums: Sums, ridge: Floats, targets: Floats, dtype: DTypeLike = float) -> Floats:
    """Divide each row of `targets`. The sums may be overwritten, and a longer row of theirs is cut.

    With fewer rows than features, Woodbury's identity leaves a smaller system, factored in `dtype`.
    """
    size = len(ridge)
    if isinstance(sums, Scatter):
        return divider(sums.within[:size, :size], ridge)(targets)
    residuals, scales = sums.residuals[:, :size], 1 / ridge
    scaled = np.multiply(residuals, np.sqrt(scales), out=np.empty(residuals.shape, dtype))
    divide = divider(scaled @ scaled.T, np.ones(len(scaled)))
    solution, inner = targets / ridge, np.zeros((len(targets), len(scaled)))
    # Solving again for the error, measured in double precision, gives back the lost digits.
    for _ in range(_REFINEMENTS):
        step = divide((solution @ residuals.T - inner).astype(dtype))
        inner += step
        solution -= step @ residuals * scales
    return solution


def divider(matrix: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
    matrix[np.diag_indices_from(matrix)] += ridge
    # The transpose is the same matrix in the order that LAPACK factors in place.
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lambda targets: cho_solve(factor, targets.T, check_finite=False).T
