"""Divides by a scatter matrix with a ridge on its diagonal."""

import numpy as np
from numpy.typing import DTypeLike

from kinetrust.models.linear.lapack import Symmetric
from kinetrust.models.linear.scatter import Scatter, Sums
from kinetrust.runtime.arrays import Floats

_REFINEMENTS = {np.float32: 2, np.float64: 3}
# With fewer rows, one solution in double precision is quicker than refining one in single.
_FEW_ROWS = 300


def solve(sums: Sums, ridge: Floats, targets: Floats, dtype: DTypeLike = float) -> Floats:
    """Divide each row of `targets`. The sums may be overwritten, and a longer row of theirs is cut.

    With fewer rows than features, Woodbury's identity leaves a smaller system, factored in `dtype`.
    """
    size = len(ridge)
    if isinstance(sums, Scatter):
        return sums.within.corner(size).divider(ridge)(targets)
    residuals, scales = sums.residuals[:, :size], 1 / ridge
    n_steps = _REFINEMENTS[residuals.dtype.type]
    if dtype == np.float32 != residuals.dtype and len(residuals) < _FEW_ROWS:
        dtype, n_steps = np.float64, 1
    roots = np.sqrt(scales).astype(residuals.dtype)
    scaled = np.multiply(residuals, roots, out=np.empty(residuals.shape, dtype))
    divide = Symmetric.gram(scaled).divider(np.ones(len(scaled)))
    solution, inner = targets / ridge, np.zeros((len(targets), len(scaled)))
    # Solving again for the error gives back the lost digits, as far as the residuals have them.
    for _ in range(n_steps):
        step = divide((residuals @ solution.T.astype(residuals.dtype)).T - inner)
        inner += step
        solution -= step.astype(residuals.dtype) @ residuals * scales
    return solution
