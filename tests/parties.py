"""A real federation in the working folder: a coordinator and three sites, over TLS."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clinics import free_address

from kinetrust.cli import main
from kinetrust.federation.joining import join_federation
from kinetrust.federation.options import Timeouts, Training
from kinetrust.federation.serving import serve_federation
from kinetrust.workflow.settings import Settings

SITES = ["east", "north", "south"]


def federate(frame):
    """Give each party's headline, or its error."""
    assert main(["federate", "invite", *SITES, "--address", free_address()]) == 0
    with ThreadPoolExecutor(4) as pool:
        options = Training(), Timeouts(wait=60, timeout=60)
        ends = [
            pool.submit(serve_federation, Path("federation"), Path("hub"), *options, tell=print)
        ]
        for site in SITES:
            frame.filter(site=site).drop("site").write_csv(f"{site}.csv")
            given = Path(f"federation/invitations/{site}.invitation"), Settings(f"{site}.csv")
            ends.append(pool.submit(join_federation, *given, Path(site), wait_s=60, tell=print))
    return [end.exception() or end.result() for end in ends]
