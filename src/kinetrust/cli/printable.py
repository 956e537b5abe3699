"""Keeps users' text from steering a terminal."""


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in text)
