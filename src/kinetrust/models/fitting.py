"""Fits an estimator on one fold, so that whatever it splits inside is split by person."""

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Estimator
from kinetrust.scoring.splits import split_inside

_DEFAULT_INNER_FOLDS = 5


def fit_fold(estimator: Estimator, x: Floats, codes: Ints, subjects: Ints, seed: int) -> Estimator:
    if (codes == codes[0]).all():
        # Many classifiers refuse one class, but the fold still counts.
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(x, codes)
    fitted = clone(estimator)
    *before, (name, final) = getattr(fitted, "steps", [("", fitted)])
    settings = final.get_params(deep=False)
    # After resampling, the rows are no longer those that `subjects` describes.
    if "cv" in settings and any(hasattr(step, "fit_resample") for _, step in before):
        raise InputError(
            f"{type(final).__name__} splits its rows after they are resampled, so copies would sit "
            "on both sides. Put the resampler inside it, in an imbalanced-learn pipeline."
        )
    if "cv" in settings and settings["cv"] != "prefit":
        cv = settings["cv"]
        n_folds = cv if isinstance(cv, int) else getattr(cv, "n_splits", _DEFAULT_INNER_FOLDS)
        final.set_params(cv=split_inside(codes, subjects, n_folds, seed))
    if "n_neighbors" in settings:
        final.set_params(n_neighbors=min(settings["n_neighbors"], len(x)))
    takes_subjects = has_fit_parameter(final, "subjects")
    extras = {f"{name}__subjects" if name else "subjects": subjects} if takes_subjects else {}
    return fitted.fit(x, codes, **extras)
