"""Packs an exploration into a page of under 20 MB."""

import numpy as np

from kinetrust.attribution.exploration import Exploration
from kinetrust.reporting.explanation_views import shown_sources
from kinetrust.reporting.packing import Json, packed, packed_in_time
from kinetrust.reporting.rendering import distinct_colours

_MOST_SAMPLES = 4_000_000


def explorer_view(explorer: Exploration) -> Json:
    windows, rows = explorer.evaluation.windows, explorer.rows
    assert windows.signal
    channels, rate_hz = windows.signal.channels, windows.signal.rate_hz
    sources = shown_sources(windows.signal)
    tracks = [track for rows in sources.values() for track in rows]
    x = explorer.evaluation.features.values[rows[:, None], tracks]
    stride = -(-x.size // _MOST_SAMPLES) or 1
    x = x[..., ::stride]
    # One byte a sample is enough for a plot, since each window's channel has its own range.
    middle, half = (x.max(axis=2) + x.min(axis=2)) / 2, np.ptp(x, axis=2) / 2
    chosen = explorer.epochs.index(explorer.chosen_epoch)
    histories = explorer.histories[chosen]
    recording_names, recordings = np.unique(windows.recordings[rows], return_inverse=True)
    return {
        "rows": rows.tolist(),
        "labels": windows.class_codes[rows].tolist(),
        "people": windows.person_codes[rows].tolist(),
        "person_colours": distinct_colours(len(np.unique(windows.person_codes[rows])))[::-1],
        "recording_names": recording_names.tolist(),
        "recordings": recordings.tolist(),
        "starts_s": (windows.starts[rows] / rate_hz).round(1).tolist(),
        **{
            name: getattr(explorer, name).tolist()
            for name in ("known", "detailed", "steps", "rivals")
        },
        "epochs": explorer.epochs,
        "chosen": chosen,
        # The tour starts where the state moves most, as it does in a walk.
        "first": int(
            explorer.detailed[np.abs(np.diff(histories, axis=1)).sum(axis=(1, 2)).argmax()]
        ),
        "rate_hz": rate_hz,
        "step_s": stride / rate_hz,
        "channels": [feature.signal for feature in explorer.evaluation.features.features],
        "sources": [
            {
                "name": channels[rows[0]].source_in_words,
                "unit": channels[rows[0]].unit,
                "tracks": rows,
                "places": {channels[track].axis: tracks.index(track) for track in rows},
            }
            for rows in sources.values()
        ],
        "arrays": {
            "points": packed(np.nan_to_num(explorer.points), "int16"),
            "scores": packed(explorer.scores, "float32"),
            "signals": packed((x - middle[..., None]) / np.where(half > 0, half, 1)[..., None]),
            "ranges": packed(np.stack([middle, half], axis=2), "float32"),
            "histories": packed(explorer.histories),
            "weights": packed(explorer.head_weights, "int16"),
            "biases": packed(explorer.head_biases, "float32"),
        },
        # In full, so that a saved table adds up as its caption says.
        "pushes": [packed_in_time(pushes, "float32") for pushes in explorer.pushes],
        "confusions": {
            f"{model} {people}": scores.confusion.tolist()
            for model in ("network", "baseline")
            for people, scores in getattr(explorer, model).items()
        },
    }
