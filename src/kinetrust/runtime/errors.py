"""The error that a user's mistake raises."""

from kinetrust.runtime.option_names import localised


class InputError(ValueError):
    """The input cannot be used. The message names the file or argument, the cause and the fix.

    Examples
    --------
    >>> kt.load("no-such-file.csv")
    Traceback (most recent call last):
    kinetrust.runtime.errors.InputError: ...no-such-file.csv...
    """

    def __str__(self) -> str:
        return localised(super().__str__())


class NoRuleError(InputError):
    """A network does something to its input for which Deep SHAP has no rule."""

    def __init__(self, operator: str) -> None:
        super().__init__(
            f"Deep SHAP has no rule for {operator}. kt.explain uses expected gradients instead."
        )
        self.operator = operator
