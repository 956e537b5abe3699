"""What a container of arrays holds, by paths such as ``trials/2/acc``."""

from typing import NamedTuple


class Contents(NamedTuple):
    """`frames` are the paths of data frames that pandas saved."""

    shapes: dict[str, tuple[int, ...]]
    units: dict[str, str]
    frames: list[str]
