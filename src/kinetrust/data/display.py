"""How results show in a notebook."""

from importlib import import_module


class Shown:
    def _repr_html_(self) -> str:
        # The drawing lies in a higher package, and loads only when a notebook asks for it.
        return import_module("kinetrust.reporting.notebook").as_html(self)
