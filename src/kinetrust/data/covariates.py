"""What is known of people besides their movement: age, sex, size, site and device."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.features import Feature, FeatureTable
from kinetrust.data.metadata import Metadata
from kinetrust.data.spelling import UNKNOWN, spelling_key
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import CACHED_NAMES, encode, listing, words

FAMILY = "covariate"
_DETAIL = r"(?: (?:id|no|nr|number|code|name|type|model))?"
_KINDS = {
    "age": r"age(?: in)?(?: (?:y|yr|yrs|years?|months?|group|band|range))?",
    "sex": r"(?:biological )?(?:sex|gender)(?: at birth| [mf] [mf])?|(?:is )?(?:fe)?male",
    "height": r"(?:body )?(?:height|stature)(?: in)?(?: (?:m|cm|mm|inch(?:es)?))?",
    "weight": r"(?:body ?)?(?:weight|mass)(?: in)?(?: (?:kg|lbs?))?",
    "site": rf"(?:study )?(?:site|cent(?:er|re)|hospital|clinic|lab|institution|study){_DETAIL}",
    "device": rf"(?:device|(?:smart ?)?(?:phone|watch)|manufacturer|platform){_DETAIL}",
}
_CATEGORIES = ("sex", "site", "device")
_SEXES = {"m": "male", "man": "male", "f": "female", "w": "female", "woman": "female"}
_BAND = re.compile(r"(\d+) ?(?:-|–|to) ?(\d+)|[<>]?(\d+(?:[.,]\d+)?)\+?")


@lru_cache(maxsize=CACHED_NAMES)
def covariate_kind(name: str) -> str | None:
    key = " ".join(words(name))
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, key)), None)


def find_column(metadata: Metadata, name: str, option: str) -> str:
    """Give the metadata's spelling of a name."""
    for column in sorted(metadata, key=lambda column: column != name):
        if words(column) == words(name):
            return column
    known = f"It has {listing(metadata, most=20)}." if metadata else "Give it in --participants."
    raise InputError(f"{option} names `{name}`, which this data does not have. {known}")


def covariate_values(metadata: Metadata, column: str) -> NDArray[Any]:
    """Give numbers, NaN where unknown, or categories in one spelling, empty where unknown."""
    cells, kind = metadata.table[column], covariate_kind(column)
    if kind in _CATEGORIES or (cells.dtype.kind not in "iuf" and not kind):
        return categories(cells, kind)[metadata.rows]
    if cells.dtype.kind not in "iuf":
        numbers = np.array([_middle(cell) for cell in cells.tolist()])
        if np.isnan(numbers).sum() > (categories(cells) == "").sum():
            return categories(cells)[metadata.rows]
        cells = numbers
    if kind in ("height", "weight"):
        # Sheets write 0 for a missing size, and mix metres with centimetres.
        cells = np.where(
            cells > 0, cells * np.where((cells < 3) & (kind == "height"), 100, 1), np.nan
        )
    return cells.astype(float)[metadata.rows]


def categories(cells: NDArray[Any], kind: str | None = None) -> NDArray[np.str_]:
    usual = dict.fromkeys(UNKNOWN, "")
    if kind == "sex":
        usual |= _SEXES | {sex: sex for sex in _SEXES.values()}
    texts = (f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells.tolist())
    return np.array([usual.setdefault(spelling_key(text), text.strip()) for text in texts], str)


def _middle(cell: str) -> float:
    """Read `35-39` as 37."""
    found = _BAND.fullmatch(cell.strip())
    return (
        float(np.mean([float(x.replace(",", ".")) for x in found.groups() if x]))
        if found
        else np.nan
    )


def input_features(metadata: Metadata, columns: Iterable[str]) -> tuple[Feature, ...]:
    """Give one feature for a number, and one for each category: `sex=female`."""
    features = []
    for column in columns:
        values = covariate_values(metadata, column)
        names = [column]
        if values.dtype.kind != "f":
            names = [f"{column}={category}" for category in encode(values)[0] if category]
        features += [input_feature(name, column) for name in names]
    return tuple(features)


def input_feature(name: str, column: str) -> Feature:
    return Feature(name, name, (column,), column, FAMILY)


def input_values(metadata: Metadata, features: Sequence[Feature]) -> Floats:
    """Give the values of `input_features`, shaped (windows, features), in any data."""
    found = {}
    for source in dict.fromkeys(feature.sources[0] for feature in features):
        found[source] = covariate_values(metadata, find_column(metadata, source, "The model"))
    columns = []
    for feature in features:
        values, category = found[feature.sources[0]], feature.name[len(feature.sources[0]) + 1 :]
        if category:
            texts, codes = encode(categories(values))
            matches = [
                spelling_key(text) == spelling_key(category) if text else np.nan for text in texts
            ]
            values = np.array(matches, float)[codes]
        elif values.dtype.kind != "f":
            raise InputError(
                f"`{feature.name}` must be a number; got {listing(encode(values)[0])}."
            )
        columns.append(values)
    return np.column_stack(columns)


def with_inputs(table: FeatureTable, metadata: Metadata, columns: Sequence[str]) -> FeatureTable:
    if not columns:
        return table
    if table.feature_set.is_sequence:
        raise InputError("--inputs is for models that read features, and this one reads a signal.")
    added = input_features(metadata, columns)
    values = np.hstack([table.values, input_values(metadata, added)], dtype=table.values.dtype)
    return replace(table, values=values, features=(*table.features, *added))
