"""Finds the forces under two feet among a signal's channels."""

from collections.abc import Sequence

import numpy as np

from kinetrust.data.channels import Channel
from kinetrust.data.layout import joint_key
from kinetrust.runtime.arrays import Floats, Ints

# The channels that add up to each foot's force, the left first where names tell; or nothing.
Feet = tuple[tuple[int, ...], ...]

UNNAMED_FEET = ("first foot’s", "second foot’s")

_JUDGED_PIECES, _PIECE_SAMPLES = 24, 1000
# A foot in the air carries under this share of its full load, for a fifth of the time or more.
_UNLOADED = 0.1
# In walking, the feet's forces correlate at about -0.9.
_ALTERNATING = -0.5


def find_feet(channels: Sequence[Channel], signals: Sequence[Floats]) -> Feet:
    """Feet are unloaded in turn. Sides in the names say which channels belong together.

    Without sides, the two channels that alternate best are taken, in their order.
    """
    rows = np.flatnonzero([not channel.quantity for channel in channels])
    if len(rows) < 2:
        return ()
    pieces = [piece[rows] for piece in _excerpts(signals)]
    low, rest, high = np.quantile(np.hstack(pieces), [0.01, 0.2, 0.98], axis=1)
    is_contact = np.maximum(-low, rest) < _UNLOADED * high
    rows, pieces = rows[is_contact], [piece[is_contact] for piece in pieces]
    sides = np.array([side_of(channels[row]) for row in rows], dtype=str)
    if {"left", "right"} <= {*sides}:
        feet = [_total(np.flatnonzero(sides == side), pieces) for side in ("left", "right")]
    elif len(rows) > 1:
        best = _alternation(pieces).argmin()
        feet = [np.array([place]) for place in sorted(divmod(best, len(rows)))]
    else:
        return ()
    forces = [np.stack([piece[foot].sum(axis=0) for foot in feet]) for piece in pieces]
    # Muscles take turns too, but one foot or the other always carries the body.
    is_carried = [np.quantile(f.sum(axis=0), 0.05) > _UNLOADED * f.max() for f in forces]
    is_walking = _alternation(forces)[0, 1] < _ALTERNATING and np.mean(is_carried) > 0.5
    return tuple(tuple(rows[foot].tolist()) for foot in feet) if is_walking else ()


def foot_titles(channels: Sequence[Channel], signals: Sequence[Floats]) -> dict[Channel, str]:
    """Say under which foot each nameless column lies: that whose lifting unloads it."""
    if not (feet := find_feet(channels, signals)):
        return {}
    values, titles = np.hstack(_excerpts(signals)), {}
    for foot, rows in zip(UNNAMED_FEET, feet, strict=True):
        force = values[[*rows]].sum(axis=0)
        in_the_air = np.abs(values[:, force < _UNLOADED * np.quantile(force, 0.98)]).mean(axis=1)
        for row in np.flatnonzero(in_the_air < _UNLOADED * values.mean(axis=1)).tolist():
            what = "force" if row in rows else "sensor"
            titles[channels[row]] = f"{foot} {what} ({channels[row].name})"
    return titles


def side_of(channel: Channel) -> str:
    side = joint_key(channel.source).partition("_")[0]
    return side if side in ("left", "right") else ""


def _excerpts(signals: Sequence[Floats]) -> list[Floats]:
    """Take short stretches evenly from all signals."""
    starts = [
        (signal, start)
        for signal in signals[:: len(signals) // _JUDGED_PIECES + 1]
        for start in range(0, max(1, signal.shape[1] - _PIECE_SAMPLES + 1), _PIECE_SAMPLES)
    ]
    return [
        np.nan_to_num(signal[:, start : start + _PIECE_SAMPLES].astype(float))
        for signal, start in starts[:: len(starts) // _JUDGED_PIECES + 1]
    ]


def _alternation(pieces: Sequence[Floats]) -> Floats:
    """The lower quartile of the correlations, since people need not walk all the time."""
    centred = [piece - piece.mean(axis=1, keepdims=True) for piece in pieces]
    scaled = [c / np.maximum(np.linalg.norm(c, axis=1, keepdims=True), 1e-30) for c in centred]
    return np.asarray(np.quantile([piece @ piece.T for piece in scaled], 0.25, axis=0))


def _total(places: Ints, pieces: Sequence[Floats]) -> Ints:
    """Many insoles also give the sum of their sensors, which must not be added to them."""
    values = np.hstack([piece[places] for piece in pieces])
    largest = values.mean(axis=1).argmax()
    mismatch = np.abs(values.sum(axis=0) - 2 * values[largest]).mean()
    is_total = len(places) > 2 and mismatch < 0.02 * values[largest].mean()
    return places[[largest]] if is_total else places
