"""What a recurrent network did at each checkpoint, as plain data."""

from dataclasses import dataclass

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.predictions import Scores
from kinetrust.validation.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Exploration:
    """What `kinetrust.explore` returns.

    Attributes
    ----------
    rows
        The windows on the map: the validation people's, or without any, the test people's.
    known
        The codes of the classes that the network scores.
    epochs, chosen_epoch
        The checkpoints, and the one that validation chose.
    scores, final_states
        Shaped (checkpoints, rows, known classes), and for the chosen checkpoint (rows, units).
    points
        The UMAP projection of `final_states`, shaped (rows, 2).
    detailed
        The places in `rows` of the windows with `histories` and `pushes`.
    steps, histories
        The saved samples, and the states after them: (checkpoints, detailed, steps, units).
    head_weights, head_biases
        From a state to scores: (checkpoints, known classes, units), and without the units.
    pushes, rivals, max_residual
        At the chosen checkpoint, Deep SHAP values of the predicted class against its rival, shaped
        (detailed, channels, samples); that rival's code; and the largest error in their sum.
    baseline
        Accuracy and macro F1 of logistic regression on each channel's mean, spread and extremes,
        and `network` the same for the chosen checkpoint, on ``validation`` and ``test`` people.

    Examples
    --------
    >>> windows = kt.window(kt.simulate(people=4, seconds_per_class=10))
    >>> result = kt.evaluate(windows, "gru", epochs=1, folds=2, protocols=[])
    >>> kt.explore(result).points.shape[1]
    2
    """

    evaluation: Evaluation
    rows: Ints
    known: Ints
    epochs: tuple[int, ...]
    chosen_epoch: int
    scores: Floats
    final_states: Floats
    points: Floats
    detailed: Ints
    steps: Ints
    histories: Floats
    head_weights: Floats
    head_biases: Floats
    pushes: Floats
    rivals: Ints
    max_residual: float
    network: dict[str, Scores]
    baseline: dict[str, Scores]

    @property
    def people_are(self) -> str:
        return "validation" if "validation" in self.network else "test"

    def __repr__(self) -> str:
        return (
            f"Exploration({len(self.rows):,} {self.people_are} windows, {len(self.detailed)} in "
            f"detail, at {len(self.epochs)} checkpoints)"
        )
