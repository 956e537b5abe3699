"""The command line. The overview is plain text, since the parser is slow to import."""

import atexit
import gc
import sys
from collections.abc import Sequence

OVERVIEW = """\
Usage: kinetrust COMMAND ...

Does a model of human motion work on a new person, what does it rely on, and is
that explanation true?

Commands:
  demo       Run the whole job offline, on a simulated cohort.
  example    Write a simulated study's files, to practise on.
  inspect    Show what the data holds and what is wrong with it.
  measure    Write each trial's joint angles and gait measures.
  run        Score a model on new people, explain it, and check the explanation.
  compare    Set runs on the same people side by side, with paired intervals.
  export     Write a run's model as one ONNX file, from raw window to answer.
  predict    Label new recordings with an exported model.
  adapt      Write one person's model, from a few labelled seconds of theirs.
  score      Score an exported model on another labelled cohort.
  federate   Train where the data lives.
  reproduce  Repeat a published study.

Start with `kinetrust demo`, then `kinetrust inspect DATA`.
`kinetrust COMMAND --help` lists a command's options; `--version` gives the version."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    owns_process = arguments is None
    if owns_process:
        # Full collections of the libraries' objects find nothing, and take a tenth of a short run.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(OVERVIEW)
        return 0
    from kinetrust.cli.app import execute
    from kinetrust.runtime.memory import share_one_heap

    if owns_process:
        share_one_heap()
    return execute(arguments)
