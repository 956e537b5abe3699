"""Acceleration that a phone logged in two parts."""

from dataclasses import replace

from kinetrust.data.recording import Recording
from kinetrust.runtime.spill import rows_of


def add_gravity(recordings: list[Recording]) -> list[Recording]:
    """Where a phone split acceleration into body and gravity, put the two together again."""
    table = list(recordings[0].channels)
    places = {(c.device, c.quantity, c.axis): row for row, c in enumerate(table)}
    pairs = {
        row: places[device, "gravity", axis]
        for (device, quantity, axis), row in places.items()
        if quantity == "body_acc"
        and (device, "gravity", axis) in places
        and (device, "acc", axis) not in places
    }
    if not pairs:
        return recordings
    for row in pairs:
        source = f"{table[row].device}_acc".lstrip("_")
        table[row] = replace(
            table[row], name=f"{source}_{table[row].axis}", source=source, quantity="acc"
        )
    kept = [row for row in range(len(table)) if row not in pairs.values()]
    shared = tuple(table[row] for row in kept)
    for recording in recordings:
        for body, gravity in pairs.items():
            recording.samples[body] += recording.samples[gravity]
    return [replace(r, samples=rows_of(r.samples, kept), channels=shared) for r in recordings]
