"""What only long recordings need: their unworn stretches marked, and a finding that says so."""

from dataclasses import replace

from kinetrust.data.dataset import Dataset
from kinetrust.data.modality import Counts
from kinetrust.preprocessing.wear import unworn_in_counts


def with_wear(data: Dataset) -> Dataset:
    if not data.recordings or not isinstance(data[0].modality, Counts):
        return data
    marked = (replace(r, unworn=tuple(map(tuple, unworn_in_counts(r).tolist()))) for r in data)
    return replace(data, recordings=tuple(marked))
