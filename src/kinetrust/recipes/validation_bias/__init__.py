"""The validation-bias study."""
