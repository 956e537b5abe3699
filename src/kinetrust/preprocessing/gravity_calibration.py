"""An accelerometer's gain and offset, from still blocks, which should feel 1 g (van Hees 2014)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.units import conversion_factor
from kinetrust.preprocessing.stillness import BlocksBySensor, accelerometers
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.kept import change_in_place
from kinetrust.runtime.text import count, listing

# Each axis must feel this much of gravity in both directions.
_SPAN_G = 0.3
# A mean further than this from 1 g is not gravity alone.
_FURTHEST_G = 0.25
# Means within a cell count once, so that a night in one position does not outweigh the rest.
_CELL_G = 0.05
# The least singular value of the Jacobian: an error of 1 mg in the means moves no gain or offset
# by more than 5 mg.
_LEAST_LEVERAGE = 0.2
# Larger errors are weighted down. A fit that leaves more than the second is not believed, and one
# that gains less than the third is not worth applying.
_USUAL_ERROR_G, _WORST_ERROR_G, _LEAST_GAIN_G = 0.002, 0.01, 0.001
_ITERATIONS = 30
# From this length on, a recording that cannot be calibrated is worth a word.
_WORTH_CALIBRATING_S = 12 * 3600
_CACHED_SAMPLES = 2**16


class GravityFit(NamedTuple):
    """The true acceleration is ``gain * measured + offset``, axis by axis and in g.

    `before` and `after` are the still means' typical distance from 1 g.
    """

    gain: Floats
    offset: Floats
    before: float
    after: float

    @property
    def helps(self) -> bool:
        return self.before - self.after > _LEAST_GAIN_G


def fit_gravity(means: Floats) -> GravityFit | None:
    """Fit still means, shaped (3, blocks), to the unit sphere, if they span it."""
    points = _one_a_cell(means[:, np.abs(np.linalg.norm(means, axis=0) - 1) < _FURTHEST_G].T)
    if len(points) < 6 or min(points.max(axis=0).min(), -points.min(axis=0).max()) < _SPAN_G:
        return None
    gain, offset = np.ones(3), np.zeros(3)
    for _ in range(_ITERATIONS):
        # Gauss-Newton steps, with Huber's weights.
        corrected = gain * points + offset
        lengths = np.linalg.norm(corrected, axis=1, keepdims=True)
        weights = np.sqrt(_USUAL_ERROR_G / np.abs(lengths - 1).clip(_USUAL_ERROR_G))
        jacobian = np.hstack([corrected * points, corrected]) / lengths
        step = np.linalg.lstsq(weights * jacobian, (weights * (1 - lengths))[:, 0])[0]
        gain, offset = gain + step[:3], offset + step[3:]
    fit = GravityFit(gain, offset, _error(points), _error(gain * points + offset))
    is_fixed = np.linalg.svd(weights * jacobian, compute_uv=False)[-1] > _LEAST_LEVERAGE
    is_plausible = np.abs([gain - 1, offset]).max() < _FURTHEST_G
    return fit if is_fixed and is_plausible and fit.after < _WORST_ERROR_G else None


def _one_a_cell(points: Floats) -> Floats:
    keys = np.rint(points / _CELL_G) @ [1, 2**8, 2**16]
    _, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(cells, axis) / sizes for axis in points.T])


def _error(points: Floats) -> float:
    return float(np.abs(np.linalg.norm(points, axis=1) - 1).mean())


def calibrate_to_gravity(data: Dataset, measured: Sequence[BlocksBySensor]) -> Iterator[Finding]:
    """Fit each file's accelerometers, from all the parts into which gaps split it."""
    files: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, recording in enumerate(data):
        files[recording.subject, recording.name].append(place)
    fits, unfitted, channels = {}, [], data[0].channels
    sensors = [rows for rows in accelerometers(channels) if _feels_gravity(channels[rows[0]])]
    for (subject, name), places in files.items():
        parts = [data[place] for place in places]
        for rows in sensors:
            blocks = [each for place in places if (each := measured[place].get(tuple(rows)))]
            if not blocks:
                continue
            title = name if subject in name else f"{name} of {subject}"
            title += f" ({channels[rows[0]].source})" * (len(sensors) > 1)
            fit = fit_gravity(np.hstack([each.means[:, each.still] for each in blocks]))
            if fit and fit.helps:
                fits[title] = fit
                for part in parts:
                    change_in_place(part.samples, partial(_apply, fit, rows))
            elif not fit and sum(map(len, parts)) >= _WORTH_CALIBRATING_S * parts[0].rate_hz:
                unfitted.append(title)
    yield from _calibration_findings(fits, unfitted)


def _feels_gravity(channel: Channel) -> bool:
    return channel.quantity == "acc" and conversion_factor("acc", channel.unit) == 1


def _apply(fit: GravityFit, rows: Sequence[int], samples: Floats) -> None:
    for row, gain, offset in zip(rows, fit.gain.tolist(), fit.offset.tolist(), strict=True):
        for first in range(0, samples.shape[1], _CACHED_SAMPLES):
            values = samples[row, first : first + _CACHED_SAMPLES]
            values *= gain
            values += offset


def _calibration_findings(fits: dict[str, GravityFit], unfitted: list[str]) -> Iterator[Finding]:
    if fits:
        worst = sorted(fits.items(), key=lambda item: -item[1].before)
        errors = (f"{k} from {1000 * f.before:.1f} to {1000 * f.after:.1f} mg" for k, f in worst)
        gain = max(np.abs(fit.gain - 1).max() for fit in fits.values())
        offset = max(np.abs(fit.offset).max() for fit in fits.values())
        yield Finding(
            "gravity-calibrated",
            "info",
            f"Calibrated {count(len(fits), 'accelerometer')} to gravity, changing gains by up to "
            f"{gain:.1%} and offsets by up to {1000 * offset:.0f} mg. The error at rest fell in "
            f"{listing(errors, most=3)}.",
        )
    if unfitted:
        yield Finding(
            "not-calibrated",
            "info",
            f"Left {count(len(unfitted), 'accelerometer')} uncalibrated, since the still periods "
            f"point in too few directions, or fit no sphere: {listing(unfitted, most=3)}.",
        )
