"""Every option of a run. The command line, `kinetrust.load` and study files all fill these."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data.

    Parameters
    ----------
    pattern
        Which files of a folder or zip to read, and what their paths say, such as
        `{subject}/{label}_{trial}.csv`. `{}` matches a part that means nothing.
    rate
        Resample to this many samples a second. Files without a time column need it.
    subject
        The column that says whose data a row is, if it is not recognised.
    label
        The column of classes to predict, if it is not recognised.
    time
        The column of timestamps, if it is not recognised.
    recording
        The column that tells one person's trials apart, if it is not recognised.
    channels
        Use only these columns. `*` matches any text, and `acc_x=Column A` renames one.
    ignore
        Leave out these columns. `*` matches any text.
    spans
        A table of labelled stretches, with start, end and label columns.
    participants
        A table with one row a person, whose column named by --label is predicted.
    time_zone
        Where the spans' or the recordings' times have no zone and the others do: theirs, such as
        Europe/Berlin or UTC.
    kind
        Whether a table's rows are samples of a signal, a skeleton's frames or ready features,
        if it is misjudged.
    time_unit
        The unit of numeric timestamps, if it is misjudged.
    date_order
        Whether 01/02/2024 has the day or the month first, where that matters and nothing shows it.
    acc_unit
        The unit of acceleration (g, mg or m/s2), if neither the header nor gravity shows it.
    gyro_unit
        The unit of rotation (rad/s or deg/s), if the header does not give it.
    layout
        A skeleton's layout: a name such as coco17, or a table of joint, parent and part.
    min_confidence
        Key points below this confidence count as missing; 0.3 by default.
    bodies
        Read this many people, 1 or 2, from each clip of NTU RGB+D; 1 by default.
    split
        NTU RGB+D's official split; x-sub by default, x-view of its 60 actions or x-set of 120.
    """

    pattern: str | None = None
    rate: float | None = None
    subject: str | None = None
    label: str | None = None
    time: str | None = None
    recording: str | None = None
    channels: list[str] | None = None
    ignore: list[str] | None = None
    spans: str | None = None
    participants: str | None = None
    time_zone: str | None = None
    kind: Literal["signal", "skeleton", "features"] | None = None
    time_unit: Literal["s", "ms", "us", "ns", "min", "h"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    acc_unit: str | None = None
    gyro_unit: str | None = None
    layout: str | None = None
    min_confidence: float | None = None
    bodies: Literal[1, 2] | None = None
    split: Literal["x-sub", "x-view", "x-set"] | None = None


@dataclass(frozen=True, kw_only=True)
class Cutting:
    """How to cut windows.

    Parameters
    ----------
    window
        The length of a window in seconds; by default 2.56, or a skeleton's whole clip.
    overlap
        The share of a window that the next one repeats; 0.5 by default.
    boundaries
        Drop a window that spans two labels (the default), or give it the label that covers most.
    turns
        Make one window of each turn that a vehicle takes, in place of sliding windows.
    """

    window: float | None = None
    overlap: float | None = None
    boundaries: Literal["drop", "majority"] | None = None
    turns: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """How to validate and explain.

    Parameters
    ----------
    model
        auto (the default), linear, forest, extra-trees, gradient-boosting, decision-tree,
        naive-bayes, knn, logistic, svm, ensemble, or the networks mlp, gru, gcn and gcn-large. Give
        several, as in `linear,forest`, to rank them; the first is reported in full.
    features
        The feature set; by default rich for sensors, motion for skeletons, or a table's own.
    protocols
        Which of same_subject, mixed and official to run beside new_subject; by default all, or for
        a network none.
    folds
        The most folds of people. By default one person is left out at a time, where affordable;
        a network gets one split.
    balance
        Even out the classes of each fold's training windows.
    positive
        Of two classes, the one to detect, where their names do not say so.
    tune
        Choose the model's settings in inner folds of the training people.
    epochs
        How long a network trains, in place of its default.
    learning_curve
        Also score models that learnt from fewer people.
    shift
        Compare the explanation with that of shuffled folds; by default only for the linear model.
    explain
        Explain the model and check the explanation; on by default.
    seed
        Seeds every random choice; 0 by default.
    jobs
        Threads to use; all cores by default. The result does not depend on it.
    """

    model: list[str] | None = None
    features: (
        Literal[
            "auto",
            "rich",
            "classic",
            "motion",
            "limbs",
            "turn",
            "ready",
            "raw",
            "pose",
            "pose-full",
        ]
        | None
    ) = None
    protocols: list[str] | None = None
    folds: int | None = None
    balance: Literal["smote", "over", "under"] | None = None
    positive: str | None = None
    tune: bool | None = None
    epochs: int | None = None
    learning_curve: bool | None = None
    shift: bool | None = None
    explain: bool | None = None
    seed: int | None = None
    jobs: int | None = None


@dataclass(frozen=True)
class Settings:
    """A whole run. An option that is None takes its default."""

    data: str
    reading: Reading = Reading()
    cutting: Cutting = Cutting()
    analysis: Analysis = Analysis()
