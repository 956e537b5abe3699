"""`kinetrust.load`: from whatever names the data, a study file included, to a data set."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

from kinetrust.data.dataset import Dataset
from kinetrust.data.options import Reading
from kinetrust.datasets.loading import load_with
from kinetrust.workflow.study_file import is_study_file, override, read_study_file
from kinetrust.workflow.unnamed_files import with_file_format

P = ParamSpec("P")
Result = TypeVar("Result")


def show_options(function: Callable[..., Result], group: Any) -> Callable[..., Result]:
    """Put the fields of a dataclass of options in place of ``**options``, for `help`."""
    signature = inspect.signature(function)
    *leading, _ = signature.parameters.values()
    parameters = [*leading, *inspect.signature(group).parameters.values()]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    docs = (inspect.cleandoc(cls.__doc__ or "") for cls in group.__mro__[-2::-1])
    described = "\n".join(doc.partition("----------\n")[2] for doc in docs)
    doc = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = doc.replace("\n\nReturns\n", f"\n{described}\n\nReturns\n")
    return function


class _Load(Protocol[P]):
    def __call__(self, data: Any, *args: P.args, **kwargs: P.kwargs) -> Dataset: ...


def _loads_with(group: Callable[P, Reading]) -> Callable[[Callable[..., Dataset]], _Load[P]]:
    return lambda function: show_options(function, group)


@_loads_with(Reading)
def load(data: Any, **options: Any) -> Dataset:
    """Read recordings, and bring them to one rate and one set of units.

    Neither subjects nor labels are needed. An option that is a table takes a path or a data frame,
    and `layout` also a `Layout`.

    Parameters
    ----------
    data
        A table (CSV, TSV, Parquet, xlsx, or any library's data frame), a folder or zip, a
        manifest, a study's TOML file, or the name ``uci-har``, ``hapt`` or ``simulated``.

    Returns
    -------
    Dataset
        Recordings whose samples are shaped (channels, samples). Its ``findings`` count whatever
        was repaired or dropped, and its ``columns`` say what each column was taken for.

    Examples
    --------
    >>> import polars as pl
    >>> sway = np.sin(np.arange(500) / 5) / 10
    >>> frame = pl.DataFrame({"who": "ann", "acc_x": sway, "acc_y": -sway, "acc_z": 1 + sway})
    >>> data = kt.load(frame, subject="who", rate_hz=50)
    >>> data[0].subject, data[0].samples.shape
    ('ann', (3, 500))
    >>> data.columns["who"]
    'subject'
    """
    data, reading = data_and_options(data, Reading(**options))
    return with_file_format(load_with(data, reading), reading)


def data_and_options(data: Any, options: Reading) -> tuple[Any, Reading]:
    """Where the data is a study file, give what it names, and its options under the given ones."""
    if not is_study_file(data):
        return data, options
    study = read_study_file(Path(data))
    return study.data, override(study.reading, options)
