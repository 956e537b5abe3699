"""The heads, by the name of their task."""

from kinetrust.deployment.heads.amounts import Amounts, Grades
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.events import Detector
from kinetrust.deployment.heads.head import Head

_ALL: list[type[Head]] = [Classes, Amounts, Grades, Detector]
HEADS = {head.task: head for head in _ALL}
FORMAT = max(head.format for head in _ALL)
