"""How a recording was made, apart from who moved and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Setup:
    """Facts such as the site, the device, and the units and channels that the files had.

    Attributes
    ----------
    facts
        Each value by the name of its fact, as a message would give it.
    by_label
        The values that hold during one label, where a column changes within the recording.
    """

    facts: Mapping[str, str] = field(default_factory=dict)
    by_label: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def with_facts(self, facts: Mapping[str, str]) -> Self:
        return replace(self, facts={**self.facts, **facts})
