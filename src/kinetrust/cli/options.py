"""The groups of options that several verbs take."""

from typing import Annotated

from cyclopts import Parameter

from kinetrust.core.settings import Analysis, Cutting, Reading

ReadingOptions = Annotated[Reading, Parameter(name="*", group="Reading")]
CuttingOptions = Annotated[Cutting, Parameter(name="*", group="Windows")]
AnalysisOptions = Annotated[Analysis, Parameter(name="*", group="Analysis")]
