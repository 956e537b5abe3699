"""How a model on limb lengths fares when joints are hidden for a whole clip."""

from itertools import chain

import numpy as np

from kinetrust.runtime.arrays import Floats
from kinetrust.validation.evaluation import Evaluation


def accuracy_with_hidden_joints(
    result: Evaluation, protocol: str, most: int = 5, draws: int = 5
) -> Floats:
    """Give the accuracy with 0 to `most` joints hidden, drawn anew for each tested clip.

    A hidden joint empties every feature that names it, which is exact for features that read
    nothing else, as limb lengths do.
    """
    features, rng = result.features, np.random.default_rng(result.seed)
    sources = [feature.sources for feature in features.features]
    joints = list(dict.fromkeys(chain(*sources)))
    reads = np.array([[joint in named for named in sources] for joint in joints])
    right, n_tested = np.zeros(most + 1), 0
    for fold in result.predictions[protocol].folds:
        rows = np.tile(fold.test, draws)
        turns = rng.permuted(np.tile(np.arange(len(joints)), (len(rows), 1)), axis=1)
        for n_hidden in range(most + 1):
            x = np.where((turns < n_hidden) @ reads, np.nan, features.values[rows])
            right[n_hidden] += np.sum(fold.estimator.predict(x) == result.windows.class_codes[rows])
        n_tested += len(rows)
    return right / n_tested
