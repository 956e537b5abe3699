"""How a recording was made, apart from who moved and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from kinetrust.data.spelling import spelling_key


@dataclass(frozen=True)
class Setup:
    """Facts such as the site, the device, and the units and channels that the files had.

    Attributes
    ----------
    facts
        Each value by the name of its fact, as a message would give it.
    by_label
        The values that hold during one label, where a column changes within the recording.
    fields
        What else its path says, such as the trial. It is not tested against the label.
    """

    facts: Mapping[str, str] = field(default_factory=dict)
    by_label: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    fields: Mapping[str, str] = field(default_factory=dict)

    def with_facts(self, facts: Mapping[str, str]) -> Self:
        return replace(self, facts={**self.facts, **facts})

    def during(self, label: str) -> dict[str, str]:
        return {**self.facts, **self.by_label.get(spelling_key(label), {})}

    def columns(self, label: str) -> dict[str, str]:
        """Give the fields, and the facts from columns, whose names messages put in backticks."""
        facts = {name.strip("`"): text for name, text in self.during(label).items() if "`" in name}
        return {**self.fields, **facts}
