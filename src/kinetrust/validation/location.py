"""Notices absolute position among a model's features."""

from collections.abc import Sequence

from kinetrust.data.features import Feature
from kinetrust.data.findings import Finding
from kinetrust.data.locations import location_by_name
from kinetrust.runtime.text import listing

_SPREADS = ("spread", "std", "stdev", "sd", "var", "variance", "range", "iqr", "mad")


def position_columns(features: Sequence[Feature]) -> list[int]:
    """Give the features that say where a window was recorded, not how far it moved."""
    return [
        column
        for column, feature in enumerate(features)
        if feature.family not in _SPREADS
        and any(location_by_name(name) == "sure" for name in (feature.name, *feature.sources))
        # `lat_acc_x` is a lateral acceleration, whose source names its quantity.
        and not any(source.endswith(("acc", "gyro")) for source in feature.sources)
    ]


def check_location(features: Sequence[Feature], evidence: str = "") -> list[Finding]:
    if not (columns := position_columns(features)):
        return []
    message = (
        f"The features include absolute position ({listing(features[i].name for i in columns)}). "
        "A model can then learn where each class was recorded instead of how it moves, and it "
        f"gives those places away. {evidence}Leave out latitude and longitude, as is the default."
    )
    return [Finding("location-shortcut", "warning", message)]
