"""Downloads a public set once, checks it, and unpacks it into the cache."""

import os
from pathlib import Path

from kinetrust.readers.files import unzip
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.progress import announce
from kinetrust.runtime.scratch import scratch_folder


class _Bar:
    """The progress bar that pooch drives."""

    def __init__(self, step: str) -> None:
        self.step, self.total, self.done = step, 0, 0

    def update(self, n_bytes: int) -> None:
        self.done += n_bytes
        announce(self.step, self.done, self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        announce(self.step, 1, 1)


def fetch(name: str, url: str, sha256: str) -> Path:
    """Give the set's folder in the cache, which KINETRUST_CACHE can move."""
    import pooch

    cache = Path(os.environ.get("KINETRUST_CACHE") or pooch.os_cache("kinetrust"))
    if (folder := cache / f"{name}-{sha256[:8]}").is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        progressbar=_Bar(f"Downloading {name}"), chunk_size=2**16, timeout=30
    )
    with scratch_folder(cache) as partial:
        try:
            archive = pooch.retrieve(
                url, f"sha256:{sha256}", "archive.zip", partial, downloader=downloader
            )
        except (OSError, ValueError) as error:
            cause = (
                "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            )
            raise InputError(
                f"Could not download {name} ({cause}). Download {url} yourself, and give the path "
                "of the zip or of its unpacked folder in place of the name."
            ) from None
        unpacked = partial / "unpacked"
        unzip(Path(archive), name, unpacked)
        for inner in list(unpacked.glob("*.zip")):
            unzip(inner, inner.name, unpacked)
            inner.unlink()
        # Another run may have finished the same download meanwhile.
        if not folder.exists():
            unpacked.rename(folder)
    return folder
