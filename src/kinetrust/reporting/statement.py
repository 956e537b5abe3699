"""A page with nothing but an appendix, for a machine that has no test people to score on."""

from kinetrust._version import __version__
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.rendering import templates


def statement(title: str, headline: str, appendix: Appendix) -> str:
    page = templates().get_template("statement.html")
    return page.render(title=title, headline=headline, appendix=appendix, version=__version__)
