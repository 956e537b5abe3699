"""The groups of options that several verbs take."""

from typing import Annotated

from cyclopts import Parameter

from kinetrust.data.options import Cutting, Reading
from kinetrust.workflow.settings import Analysis

ReadingOptions = Annotated[Reading, Parameter(name="*", group="Reading")]
CuttingOptions = Annotated[Cutting, Parameter(name="*", group="Windows")]
AnalysisOptions = Annotated[Analysis, Parameter(name="*", group="Analysis")]
