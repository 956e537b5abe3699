"""Does one step of cleaning for every recording, on all cores where that pays."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.parallel import in_threads
from kinetrust.runtime.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer rows, the work is mostly Python's, and threads only contend for the interpreter.
_ROWS_FOR_THREADS = 2**14


def map_recordings(
    work: Callable[[Item, Tally], Result],
    items: Sequence[Item],
    tally: Tally,
    *,
    n_rows: Callable[[Item], int],
    step: str | None = None,
) -> list[Result]:
    """Give `work(item, tally)` for each. The counts do not depend on which thread ends first."""
    sizes = [*map(n_rows, items)]
    # A lone recording shares out its own blocks.
    if len(items) < 2 or 2 * sum(n for n in sizes if n >= _ROWS_FOR_THREADS) < sum(sizes):
        shown = track(items, step, len(items)) if step and items[1:] else items
        return [work(item, tally) for item in shown]

    def counted(item: Item) -> tuple[Result, Tally]:
        counts = Tally()
        return work(item, counts), counts

    results = []
    for result, counts in in_threads(counted, items, step=step, jobs=None):
        results.append(result)
        tally.absorb(counts)
    return results
