"""What the folds' models would say of changed windows once shipped: alone, and in `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinetrust.data.features import Extractor
from kinetrust.data.rotations import AXIS_MAPS, turned
from kinetrust.data.splits import original_rows, sample_evenly
from kinetrust.data.windows import Windows
from kinetrust.features.extract import extractor_for
from kinetrust.features.familiarity import Familiarity, traits_of
from kinetrust.features.wearing.reference import Reference
from kinetrust.features.wearing.stretches import follow
from kinetrust.models.capabilities import model_tags
from kinetrust.models.introspection import takes_empty_cells
from kinetrust.models.networks import guarantee_of, taking_turns
from kinetrust.models.predicting import estimates, logits
from kinetrust.runtime.arrays import Bools, Floats, Ints, rows_by_code
from kinetrust.runtime.parallel import in_threads
from kinetrust.tasks.calibration import Calibration
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.predictions import Estimator
from kinetrust.tasks.smoothing import DEFAULT_THRESHOLD
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.mirroring import FoldPostures
from kinetrust.validation.protocols import changed_features, changed_windows, with_arrays

STEP = "Testing what would break it"
# The familiar range is learnt from this many windows.
_USUAL_WINDOWS = 1500
# `predict` judges stretches, so a window also stands for those after it that the sample lacks.
_MOST_REPEATS = 4


class Measured(NamedTuple):
    """Windows' features, what their familiarity is judged by, and which seem worn wrongly."""

    x: Floats
    traits: Floats
    postures: Floats
    is_refused: Bools


class Answers(NamedTuple):
    """A column of logits for each class, or one of amounts, and the windows that are `unknown`."""

    outputs: Floats
    unknown: Bools


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of the headline's tested `rows`, in order. Each is judged by its own fold's model."""

    result: Evaluation
    rows: Ints
    jobs: int | None

    @cached_property
    def windows(self) -> Windows:
        return self.result.windows.only(np.isin(np.arange(len(self.result.windows)), self.rows))

    @cached_property
    def fold_codes(self) -> Ints:
        tested = self.result.tested
        return tested.fold_codes[np.searchsorted(tested.rows, self.rows)]

    @cached_property
    def unchanged(self) -> Measured:
        result, every = self.result, np.arange(len(self.rows))
        misfits = result.alignment.misfits[self.rows] if result.alignment else every < 0
        traits, postures = traits_of(self.windows, every), self._postures.measure(self.windows)
        return Measured(result.features.values[self.rows], traits.values, postures, misfits)

    def measure(self, changed: Sequence[Windows]) -> list[Measured]:
        """Give what the file alone makes of the sample after each of some changes."""
        result, places = self.result, np.tile(np.arange(len(self.rows)), len(changed))
        arrays = [window for version in changed for window in version.each(range(len(version)))]
        measured = self._measure(with_arrays(self.windows.only(places), arrays), places)
        if not model_tags(result.model.estimator).network:
            # A model that cannot take these features must fail here, for these changes alone.
            self._outputs(result.folds[0].estimator, measured.x)
        each = map(Measured, *(np.split(part, len(changed)) for part in measured))
        return [*map(self.alone, changed, each)] if result.alignment else [*each]

    def alone(self, windows: Windows, measured: Measured) -> Measured:
        """Refuse what the file does, which judges each window's way of wearing by itself."""
        assert self.result.alignment
        x, seem_turned = windows.x, np.zeros(len(self.rows), bool)
        directed = {
            each.device: each.probe.directed(x) for each in self.result.alignment.references
        }
        for places in rows_by_code(self.fold_codes):
            for reference in self._references(places):
                margins = reference.margins(directed[reference.device][places])
                seem_turned[places] |= margins > reference.limits.margin
        return measured._replace(is_refused=seem_turned)

    def turn_back(self, changed: Windows, alone: Measured) -> Measured:
        """Give what `predict` makes of it, which first finds how each person wore each device."""
        assert changed.signal
        x, (ways, misfits) = changed.x, self._follow(changed)
        back = turned(x, changed.signal.channels, {k: AXIS_MAPS[w].mT for k, w in ways.items()})
        is_kept, is_undone = ((back == other).all(axis=(1, 2)) for other in (x, self.windows.x))
        parts = [part.copy() for part in alone[:3]]
        for part, before in zip(parts, self.unchanged, strict=False):
            part[is_undone] = before[is_undone]
        if (is_new := ~is_kept & ~is_undone).any():
            others = changed_windows(changed.only(is_new), lambda _: back[is_new])
            for part, new in zip(parts, self._measure(others, is_new), strict=False):
                part[is_new] = new
        return Measured._make([*parts, misfits])

    def answer(self, versions: Sequence[Measured]) -> list[Answers]:
        """A fold's model gets all versions at once, since a call costs more than a few rows do."""
        result, rng = self.result, np.random.default_rng(0)
        codes, known = self._strata.class_codes, original_rows(result.windows)
        usual = known[sample_evenly(codes[known], _USUAL_WINDOWS, rng)]
        usual_traits = traits_of(
            result.windows, usual, result.mirroring.mirror if result.mirroring else None
        )

        def run(places: Ints) -> tuple[Floats, Bools]:
            code = self.fold_codes[places[0]]
            x, traits, postures, unknown = (
                np.concatenate([part[places] for part in parts])
                for parts in zip(*versions, strict=True)
            )
            fold = result.folds[code]
            outputs, seen = self._outputs(fold.estimator, x), np.isin(usual, fold.train)
            if isinstance(result.task, Classification):
                calibration = result.reliability and result.reliability.by_fold[code]
                chances = (calibration or Calibration()).probabilities(outputs)
                unknown |= chances.max(axis=1) < DEFAULT_THRESHOLD
            # A private model ships no range.
            if seen.any() and not guarantee_of(result.model.estimator):
                learnt = usual_traits._replace(values=usual_traits.values[seen])
                unknown |= Familiarity.learn(learnt, codes[usual[seen]]).unfamiliarity(traits) > 1
                unknown |= self._postures.unfamiliar(fold.train, postures)
            shape = len(versions), len(places)
            return outputs.reshape(*shape, -1), unknown.reshape(shape)

        by_fold = rows_by_code(self.fold_codes)
        with taking_turns(result.model.estimator):
            said = list(in_threads(run, by_fold, step=STEP, jobs=self.jobs))
        order = np.argsort(np.concatenate(by_fold))
        outputs, unknown = (np.hstack(parts)[:, order] for parts in zip(*said, strict=True))
        return list(map(Answers, outputs, unknown))

    @cached_property
    def _strata(self) -> Windows:
        return self.result.task.strata(self.result.windows)

    @cached_property
    def _extractor(self) -> Extractor:
        return extractor_for(self.result.windows, self.result.features.feature_set)

    @cached_property
    def _postures(self) -> FoldPostures:
        result = self.result
        return FoldPostures.of(self._strata, result.features.feature_set, result.mirroring)

    def _measure(self, changed: Windows, places: Ints | Bools) -> Measured:
        usual, every = self.unchanged.x, np.arange(len(changed))
        x = changed_features(changed, self._extractor, usual[places], self.jobs)
        if changed.modality.allows_missing and not takes_empty_cells(self.result.model.estimator):
            # A hidden joint's features count as average, as in the shipped file.
            x = np.where(np.isnan(x), usual.mean(axis=0), x)
        traits, postures = traits_of(changed, every), self._postures.measure(changed)
        return Measured(x, traits.values, postures, every < 0)

    def _outputs(self, fitted: Estimator, x: Floats) -> Floats:
        if self.result.task.estimator_type == "classifier":
            return logits(fitted, x, len(self.result.windows.classes))
        return estimates(fitted, x)

    def _references(self, places: Ints) -> tuple[Reference, ...]:
        assert self.result.alignment
        return self.result.alignment.by_fold[self.fold_codes[places[0]]]

    def _follow(self, changed: Windows) -> tuple[dict[str, Ints], Bools]:
        """Give each window's way for each device, and which fit in no way.

        A person's windows are followed as one recording, which comes closest to their whole ones.
        """
        assert self.result.alignment
        windows, x = self.result.windows, changed.x
        measured = {each.device: each.probe(x) for each in self.result.alignment.references}
        ways, misfits = {name: np.zeros(len(x), int) for name in measured}, np.zeros(len(x), bool)
        repeats = np.diff(self.rows, append=len(windows)).clip(max=_MOST_REPEATS)
        for places in rows_by_code(windows.person_codes[self.rows]):
            spread = np.repeat(places, repeats[places])
            bounds = np.add.outer(np.arange(len(spread)), [0, 1]) * x.shape[2]
            firsts = np.searchsorted(spread, places)
            for reference in self._references(places):
                track = follow(reference, measured[reference.device][spread], 0 * spread, bounds)
                ways[reference.device][places] = track.ways[firsts]
                misfits[places] |= track.misfits[firsts] > 0
        return ways, misfits
