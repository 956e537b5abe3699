"""The error that a user's mistake raises."""


class InputError(ValueError):
    """The input cannot be used. The message names the file or argument, the cause and the fix."""


class NoRuleError(InputError):
    """A network does something to its input for which Deep SHAP has no rule."""

    def __init__(self, operator: str) -> None:
        super().__init__(
            f"Deep SHAP has no rule for {operator}. kt.explain uses expected gradients instead."
        )
        self.operator = operator
