"""`kinetrust federate`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from kinetrust.cli.options import CuttingOptions, ReadingOptions
from kinetrust.cli.printable import printable
from kinetrust.data.options import Cutting, Reading
from kinetrust.federation.options import Risk, Timeouts, Training
from kinetrust.workflow.settings import Analysis, Settings

federate = App(name="federate", help="Train where the data lives: simulate it, or run it for real.")
TrainingOptions = Annotated[Training, Parameter(name="*", group="Training", negative_bool=())]
TimeoutOptions = Annotated[Timeouts, Parameter(name="*", group="Waiting")]
FederatedTask = Literal["classification", "regression"] | None
Risks = Annotated[list[Risk] | None, Parameter(consume_multiple=True, negative_iterable=())]


def _tell(news: str) -> None:
    print(printable(news), file=sys.stderr, flush=True)


@federate.command(sort_key=0)
def simulate(
    data: str,
    /,
    *,
    out: Path | None = None,
    sites: str | None = None,
    task: FederatedTask = None,
    features: str | None = None,
    folds: int | str | None = None,
    protocols: list[str] | None = None,
    explain: bool | None = None,
    jobs: int | None = None,
    training: TrainingOptions = Training(),
    reading: ReadingOptions = Reading(),
    cutting: CuttingOptions = Cutting(),
) -> None:
    """See on one machine what federating would cost, against pooling and training alone.

    Parameters
    ----------
    data
        A table, a folder, a zip, a manifest, a study's TOML file, or uci-har or hapt.
    out
        The folder for the results. An earlier run there is replaced. By default, a new folder.
    sites
        How many sites to deal the people into, or the column of a manifest or of --participants
        that names each one's site. By default each person is a client.
    task
        Whether the labels are classes or amounts. By default the labels decide, and numbers that
        may be either are classes.
    features
        For sensors rich (the default), classic or turn; for skeletons coordination (the default),
        motion or limbs; for whole trials trial; ready for a table's own.
    folds
        The most folds of people for the pooled model, as in `run`. A network gets one split.
    protocols
        Which of mixed and official to run beside new_subject.
    explain
        Explain the model and check the explanation; on by default.
    jobs
        Threads to use; all cores by default.
    """
    from kinetrust.cli.terminal import show_run, showing_progress

    with showing_progress():
        from kinetrust.federation.simulation import simulate_federation
        from kinetrust.runtime.parallel import at_most
        from kinetrust.workflow.inspection import resolve
        from kinetrust.workflow.run import into_folder

        analysis = Analysis(
            task=task,
            features=features,
            folds=folds,
            protocols=protocols,
            explain=explain,
            jobs=jobs,
        )
        settings = resolve(Settings(data, reading, cutting, analysis))
        with at_most(settings.analysis.jobs):
            finished = into_folder(
                lambda: simulate_federation(settings, training, sites), out, "simulation"
            )
    show_run(*finished)


@federate.command(sort_key=1)
def invite(*sites: str, address: str | None = None, out: Path = Path("federation")) -> None:
    """Make the coordinator's certificate and one invitation for each site.

    Parameters
    ----------
    sites
        A short name for each site.
    address
        The host and port at which sites reach the coordinator; 127.0.0.1:9092 by default.
    out
        The folder for the keys; `federation` by default. Sites are added to an earlier one.
    """
    from kinetrust.federation.remote import invitations

    paths = invitations.invite(out, sites, address)
    address = invitations.read_host(out).address
    print("Send each site its own file, privately: whoever has one can join as that site.")
    for path in paths:
        print(printable(f"  {path}"))
    if len(paths) > len(sites):
        print("The earlier sites need theirs again, since it now lists the new keys.")
    print("Then delete them here: whoever keeps them could pose as those sites to the others.")
    if address == invitations.DEFAULT_ADDRESS:
        print(f"They lead to {address}, so they work only on this machine. See --address.")
    print(printable(f"Then start the coordinator: kinetrust federate serve {out}"))


@federate.command(sort_key=2)
def serve(
    federation: Path = Path("federation"),
    /,
    *,
    out: Path | None = None,
    listen: str | None = None,
    start: Path | None = None,
    classes: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    allow: Risks = None,
    training: TrainingOptions = Training(),
    timeouts: TimeoutOptions = Timeouts(),
) -> None:
    """Coordinate the invited sites, and send each the final model.

    Parameters
    ----------
    federation
        The folder that `invite` made; `federation` by default.
    out
        A new folder for the model, the checkpoints and the report.
    listen
        The host and port to listen on, such as 0.0.0.0:9092, if not the invitations' address.
    start
        Go on from an earlier model.safetensors or a checkpoint. With a checkpoint, what its
        federation has spent counts towards --epsilon.
    classes
        The classes to learn; by default all that the sites have. --epsilon needs them.
    allow
        What is refused because it can expose a site: sums without masks, which two sites need; a
        total of fewer rows than features; a total of other sites or classes than an earlier one.
        Every site must allow it too.
    """
    from kinetrust.federation.serving import serve_federation
    from kinetrust.workflow.folder import REPORT, unused_folder

    out = out or unused_folder("coordinator")
    headline = serve_federation(
        federation,
        out,
        training,
        timeouts,
        listen=listen,
        start=start,
        classes=classes or (),
        allow=allow or (),
        tell=_tell,
    )
    print(printable(headline), printable(f"Report: {out / REPORT}"), sep="\n")


@federate.command(sort_key=3)
def join(
    invitation: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    task: FederatedTask = None,
    features: str | None = None,
    wait: float = 600,
    peers: Path | None = None,
    allow: Risks = None,
    reading: ReadingOptions = Reading(),
    cutting: CuttingOptions = Cutting(),
) -> None:
    """Train on this site's data, which stays here, and receive the federation's model.

    Parameters
    ----------
    invitation
        This site's invitation. A site that missed the end gives the final model.safetensors.
    data
        A table, a folder, a zip, a manifest or a study's TOML file. It needs no subjects.
    out
        A new folder for the model and the record of what was sent.
    task
        Whether the labels are classes or amounts. By default the labels decide, and numbers that
        may be either are classes.
    features
        The feature set, as in `run`. It must be the same at every site.
    wait
        Seconds to keep trying while the coordinator cannot be reached; 600 by default.
    peers
        A file with the line that `federate key` printed at each site. Only those keys are trusted,
        in place of the invitation's.
    allow
        What is refused because it can expose a site: sums without masks, which two sites need; a
        total of fewer rows than features; a total of other sites or classes than an earlier one.
        The coordinator must allow it too.
    """
    from kinetrust.federation.joining import join_federation
    from kinetrust.workflow.folder import REPORT, unused_folder
    from kinetrust.workflow.inspection import resolve

    settings = resolve(Settings(data, reading, cutting, Analysis(task=task, features=features)))
    out = out or unused_folder(invitation.stem)
    headline = join_federation(
        invitation, settings, out, wait_s=wait, peers=peers, allow=allow or (), tell=_tell
    )
    print(printable(headline), printable(f"Report: {out / REPORT}"), sep="\n")
    print(
        printable(f"Predict with: kinetrust predict {out / 'model.onnx'} DATA --out timeline.csv")
    )


@federate.command(sort_key=4)
def key(invitation: Path, /) -> None:
    """Make a site's own key, which whoever invited it has never seen, and print its fingerprint.

    Parameters
    ----------
    invitation
        This site's invitation. The key is kept beside it, and an earlier one is used again.
    """
    from kinetrust.federation.remote.invitations import make_site_key

    print(printable(make_site_key(invitation)))
    _tell(
        "Give this line to the other sites yourself, not through the coordinator. Put every "
        "site’s line in one file, and join with --peers FILE."
    )
