"""How a site's people wore their devices, by references that all sites' sums make.

People are aligned for training within their site, and before any total. Two totals between which
somebody had been turned would differ by that person's own sums.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kinetrust.data.findings import Finding
from kinetrust.data.rotations import AXIS_MAPS, turn_in_words
from kinetrust.data.splits import Split
from kinetrust.data.windows import Windows
from kinetrust.features.wearing.learning import CentreSums, limits_from
from kinetrust.features.wearing.reference import Reference
from kinetrust.features.wearing.statistics import Probe
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.terms import (
    LIMIT_BANDS,
    Parts,
    Terms,
    count_strata,
    in_bands,
    parted,
    wearing_shapes,
)
from kinetrust.federation.messages import MIN_ROWS
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.validation.wearing import Study, Tested

# Of two people who differ, nothing says which one to turn.
_FEWEST_TO_ALIGN = 3


def study_at_site(
    windows: Windows, probes: Mapping[str, Probe], strata: Ints, n_strata: int, n_rows: int
) -> Study:
    """`n_rows` are the whole federation's. A window of stratum -1 teaches nothing."""
    study = Study.of(windows, probes, strata, n_strata, None, n_windows=n_rows, least_rows=MIN_ROWS)
    devices = (
        replace(device, aligns=device.learner.counts.any(axis=1).sum() >= _FEWEST_TO_ALIGN)
        for device in study.devices
    )
    return replace(study, devices=tuple(devices))


def packed(study: Study) -> Floats:
    everyone = np.arange(len(study.in_order))
    sums = (device.learner.summed(everyone, device.ways) for device in study.devices)
    return np.concatenate([part for parts in sums for part in parts], axis=None)


def beside(study: Study, terms: Terms, total: Floats) -> Study:
    """Give the study whose references also learn from the other sites' part of a total."""
    shapes = wearing_shapes(terms.schema, len(terms.classes))
    parts = [*parted(total - packed(study), shapes).values()]
    return study.beside([CentreSums(*parts[at : at + 3]) for at in range(0, len(parts), 3)])


def as_strangers(study: Study) -> Tested:
    """Find everyone's way from the people elsewhere alone."""
    rows = np.arange(len(study.windows))
    return study.test([Split(rows[:0], rows)], None)


def count_held_out(study: Study) -> Parts:
    """Count by size what this site's people measure against references that lack them."""
    counts: Parts = {
        name: np.zeros((len(study.devices), len(b))) for name, b in LIMIT_BANDS.items()
    }
    for place, device in enumerate(study.devices):
        for person in device.held_out.values():
            for (name, bands), measured in zip(LIMIT_BANDS.items(), person, strict=True):
                values = np.array(measured, dtype=float, ndmin=1)
                counts[name][place] += in_bands(values[np.isfinite(values)], bands)
    return counts


def worn_as_trained(
    windows: Windows, probes: Mapping[str, Probe], model: LinearModel
) -> tuple[Study, Tested, tuple[Reference, ...]]:
    """Give a model's references for this site's channels, and what they make of its windows."""
    untaught, n_strata = np.full(len(windows), -1), count_strata(model.schema, len(model.classes))
    study = study_at_site(windows, probes, untaught, n_strata, model.n_rows)
    study = beside(study, model.terms, model.wearing)
    tested = as_strangers(study)
    (references,) = tested.by_fold

    def with_limits(reference: Reference) -> Reference:
        place = [*probes].index(reference.device)
        counted = (
            bands.repeat(np.rint(model.counts[name][place]).astype(int))
            for name, bands in LIMIT_BANDS.items()
        )
        return replace(reference, limits=limits_from(*counted))

    return study, tested, tuple(map(with_limits, references)) if model.counts else references


def site_findings(strangers: Tested) -> Iterator[Finding]:
    turns = Counter(
        (device, int(way))
        for found in strangers.turns.values()
        for device, stretches in found.items()
        for way in stretches.ways[stretches.ways > 0]
    )
    if turns and strangers.moved.any(axis=0).mean() > 0.5:
        ((device, way), _), *_ = turns.most_common()
        yield Finding(
            "site-turned",
            "warning",
            f"Most people here wore the {f'{device} device'.lstrip()} unlike those at the other "
            f"sites ({turn_in_words(AXIS_MAPS[way])}). A whole site is not turned back for "
            "training, so the model has learnt both ways.",
        )
