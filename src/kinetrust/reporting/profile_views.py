"""Each class in real units, for the page and for summary.json."""

from collections.abc import Sequence

import numpy as np

from kinetrust.attribution.profiles import Contrast, Profiles
from kinetrust.features.measures.table import CYCLE
from kinetrust.reporting.packing import Json
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import json_numbers


def summarise_profiles(profiles: Profiles) -> Json:
    classes = profiles.classes
    return {
        classes[profile.code]: {
            "share_of_measures": json_numbers([profile.named_share])[0],
            "measures": [
                {
                    "name": contrast.readout.name,
                    "unit": contrast.readout.unit,
                    "role": contrast.role,
                    "share": json_numbers([contrast.share])[0],
                    "against": classes[contrast.against],
                    "quartiles": dict(zip(classes, map(_brief, contrast.quartiles), strict=True)),
                }
                for contrast in profile.contrasts
            ],
        }
        for profile in profiles.each
    }


def profiles_view(profiles: Profiles) -> Json:
    return {"classes": profiles.classes, "curves": _curves(profiles) if profiles.each else None}


def _curves(profiles: Profiles) -> Json | None:
    """Each class opens on the trace of its leading measure."""
    if not (curves := profiles.curves):
        return None
    places = {trace.name: place for place, trace in enumerate(curves.traces)}
    return {
        "percent": CYCLE.tolist(),
        "traces": [trace._asdict() for trace in curves.traces],
        "means": [[*map(_brief, traces)] for traces in curves.means],
        "spreads": [[*map(_brief, traces)] for traces in curves.spreads],
        "leading": {
            profile.code: next(
                (places[c.signal] for c in profile.contrasts if c.signal in places), 0
            )
            for profile in profiles.each
        },
    }


def _brief(values: Floats) -> list[float | None]:
    return json_numbers(float(f"{value:.4g}") for value in values)


def in_words(contrast: Contrast, code: int, classes: Sequence[str]) -> tuple[str, str]:
    """Give a class's median, and what it stands against: all the others if it is the extreme."""
    medians, unit = contrast.quartiles[:, 1], contrast.readout.unit
    unit = unit if unit[:1] in ("°", "%", "/", "") else f" {unit}"
    others = np.delete(medians, code)
    low, high = float(np.nanmin(others)), float(np.nanmax(others))
    gap, lead = (
        abs(medians[code] - medians[contrast.against]),
        np.nanmin(abs(others - medians[code])),
    )
    is_extreme = len(others) > 1 and not low <= medians[code] <= high and lead > gap / 10
    # Two digits, or more where it takes more to show the gap.
    size = min(np.nanmax(np.abs(medians)), 5 * (lead if is_extreme else gap)) or 1
    decimals = max(0, 1 - int(np.floor(np.log10(size))))

    def number(value: float) -> str:
        return f"{round(value, decimals) + 0:,.{decimals}f}".replace("-", "−")

    if is_extreme:
        span = " to ".join(dict.fromkeys([number(low), number(high)]))
        return number(medians[code]) + unit, f"{span}{unit} in the others"
    rival = f"{number(medians[contrast.against])}{unit} in {classes[contrast.against]}"
    return number(medians[code]) + unit, rival
