"""The validation-bias recipe on UCI HAR. It has no peer; this is where its figures come from."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import UCI_HAR, data, timed_process


def main():
    with TemporaryDirectory() as out:
        command = ["-m", "kinetrust", "reproduce", "validation-bias", data(UCI_HAR), "--out", out]
        seconds, memory, output = timed_process(*command)
        print(
            f"{output}\n{(Path(out) / 'accuracy.csv').read_text()}  {seconds:.0f} s, {memory:.2f} "
            "GB"
        )
