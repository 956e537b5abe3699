"""What a column of the user's files was taken for."""

from typing import Literal, Self

from kinetrust.data.channels import Channel

# A spare column is unused, and may hold the subject or the label.
Unused = Literal["unused", "empty", "spare"]
Role = Literal["subject", "label", "time", "recording", "left out", "other", Unused]


class ColumnUse(str):
    """Words for people, with the `role` on which code decides."""

    role: Role

    def __new__(cls, text: str, role: Role = "other") -> Self:
        use = super().__new__(cls, text)
        use.role = role
        return use

    @property
    def is_unused(self) -> bool:
        return self.role in ("unused", "empty", "spare")


def unused(reason: str, role: Unused = "unused") -> ColumnUse:
    return ColumnUse(f"not used: {reason}", role)


def channel_use(channel: Channel) -> ColumnUse:
    meaning = f"{channel.source_in_words} {channel.axis}" if channel.axis else "a signal"
    return ColumnUse(f"channel: {meaning}")


LEFT_OUT = ColumnUse("left out by option", "left out")
