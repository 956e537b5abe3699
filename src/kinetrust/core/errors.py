"""The error that a user's mistake raises."""


class InputError(ValueError):
    """The input cannot be used. The message names the file or argument, the cause and the fix."""
