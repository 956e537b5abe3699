"""Support vector regression that suits an amount in any unit."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVR


class StandardisedSVR(SVR):  # type: ignore[misc]
    """``C`` and ``epsilon`` count in standard deviations of the amount.

    Once fitted it is a plain ``SVR`` in the amount's own unit.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        settings, spread = self.get_params(), float(np.std(np.asarray(y))) or 1.0
        self.set_params(**{key: settings[key] * spread for key in ("C", "epsilon", "tol")})
        try:
            super().fit(X, y, sample_weight)
        finally:
            self.set_params(**settings)
        return self
