"""The groups of options that several verbs take."""

from typing import Annotated

from cyclopts import Parameter

from kinetrust.data.options import Cutting, Reading, flag_name
from kinetrust.workflow.settings import Analysis

ReadingOptions = Annotated[Reading, Parameter(name="*", group="Reading", name_transform=flag_name)]
CuttingOptions = Annotated[Cutting, Parameter(name="*", group="Windows")]
AnalysisOptions = Annotated[Analysis, Parameter(name="*", group="Analysis")]
