"""The coordinator's end of a real federation."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kinetrust.data.spelling import spelling_key
from kinetrust.federation import messages as wire
from kinetrust.federation import record
from kinetrust.federation.aggregation import Aggregator
from kinetrust.federation.coordinator import Coordinator
from kinetrust.federation.description import training_in_words
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.training import Pooling
from kinetrust.federation.masking.aggregator import Masked
from kinetrust.federation.masking.rules import check_sites
from kinetrust.federation.messages import TRAIN, FederationError
from kinetrust.federation.model_files import MODEL, AnyModel, read_model
from kinetrust.federation.options import Risk, Timeouts, Training
from kinetrust.federation.party_folder import check_new, write_report
from kinetrust.federation.privacy import Noisy, guarantee_at
from kinetrust.federation.remote.invitations import (
    read_host,
)
from kinetrust.federation.requests import Tell
from kinetrust.federation.spending import SpendingLog, choose_aggregator
from kinetrust.federation.statements import Conditions, statements
from kinetrust.reporting.appendix import Appendix
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.extras import require
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import count, listing

if TYPE_CHECKING:
    from kinetrust.federation.fedavg.model import SharedModel

_MANY_SITES = 100


def serve_federation(
    folder: Path,
    out: Path,
    training: Training,
    timeouts: Timeouts,
    *,
    listen: str | None = None,
    start: Path | None = None,
    classes: Sequence[str] = (),
    allow: Collection[Risk] = (),
    tell: Tell,
) -> str:
    """Train with the invited sites, send them the model, and give the report's headline."""
    # The server's libraries take a second to import, which a site is spared.
    from kinetrust.federation.remote.link import running_link

    host, earlier = read_host(folder), _read_network(start) if start else None
    training.check()
    if earlier or training.averages:
        require("nets", "Federated averaging of a network", "torch")
        training = replace(training, rounds=training.n_rounds)
    timeouts.check(len(host.sites))
    _check_classes(classes, training, earlier)
    check_new(out)
    check_sites(host.sites, allow)
    log, exact = SpendingLog(folder), Aggregator() if Risk.UNMASKED in allow else Masked(allow)
    aggregator = choose_aggregator(training.budget, earlier, log, exact)
    if isinstance(aggregator, Noisy) and aggregator.spending.cost:
        spent = guarantee_at(aggregator.spending.cost, training.delta)
        tell(f"Earlier attempts spent {spent}, which count towards --epsilon.")
    with running_link(host, listen) as transport:
        tell(f"Waiting for {listing(host.sites, most=20)} at {listen or host.address}.")
        if training.epsilon is not None and len(host.sites) < _MANY_SITES:
            tell(
                f"The noise hides a whole site, and among {len(host.sites)} it may drown the "
                "model. See what it costs with `kinetrust federate simulate --sites --epsilon`."
            )
        if earlier and earlier.guarantee and not (earlier.spending or training.budget):
            tell(f"{start} is differentially private. Without --epsilon, the new model is not.")
        model: AnyModel
        coordinator = Coordinator(transport, aggregator, timeouts, tell)
        if training.averages:
            network = _average(coordinator, training, classes, earlier, out, tell)
            spending, model = network.spending, replace(network, spending=None)
        else:
            pooling = Pooling(training.seed, 1 if Risk.FEW_ROWS in allow else wire.MIN_ROWS)
            spending, model = None, _pool(coordinator, pooling, classes, out, tell)
        replace_whole(out / MODEL, model.to_bytes())
        reached = coordinator.deliver(model)
    ledger = coordinator.ledger
    findings = record.refusal_findings(ledger)
    problems = [finding.message for finding in findings]
    if missed := [name for name in host.sites if name not in reached]:
        problems.append(
            f"{listing(missed)} did not get the model. Send {MODEL}, which `kinetrust federate "
            "join` takes in place of an invitation."
        )
        tell(problems[-1])
    conditions = Conditions(
        kinds={step.kind for step in ledger.exchanges},
        masked=aggregator.masked,
        private=aggregator.private,
        named_classes=not (classes or earlier),
        allowed=allow,
    )
    said = statements(model.schema, model.guarantee, conditions)
    summary = record.summarise_federation(model, training, ledger) | {"delivered": reached}
    appendix = Appendix(
        "The federation",
        (record.clients_table(ledger, {}), record.rounds_table(ledger)),
        lead=_about_model(model, training),
        statements={"What went wrong": tuple(problems), **said},
        summary={"federation": summary},
    )
    rounds = f" in {count(training.n_rounds, 'round')}" * training.averages
    sites = count(len(record.contributors(ledger)), "site")
    headline = (
        f"{sites} trained one model{rounds}, and {len(reached)} of {len(host.sites)} received it."
    )
    headline = write_report(out, "The coordinator’s record", headline, appendix, model, findings)
    if spending:
        if (total := log.total_cost()) > spending.cost:
            together = guarantee_at(total, training.delta)
            tell(f"Together, all private federations of {folder} have spent {together}.")
        # Until now, a repeated command would have counted this run.
        log.record(spending, finished=True)
    return headline


def _read_network(path: Path) -> "SharedModel":
    if isinstance(model := read_model(path), LinearModel):
        raise InputError(
            f"{path} is a linear model, which is solved anew each time. Leave out --start."
        )
    return model


def _about_model(model: AnyModel, training: Training) -> str:
    classes = f" Its classes are {listing(model.classes, most=20)}." * (not model.schema.amounts)
    if isinstance(model, LinearModel):
        return f"The model is the one that pooling the sites’ rows would give.{classes}"
    return (
        f"The model is {model.in_words}: {training_in_words(training, 'site')}.{classes} It has "
        "not been scored: see `kinetrust federate simulate`, or predict new people at a site."
    )


def _pool(
    coordinator: Coordinator, pooling: Pooling, classes: Sequence[str], out: Path, tell: Tell
) -> LinearModel:
    """Save the model as soon as it is solved. It is sound even if its tests then fail."""
    models = coordinator.train(pooling, classes)
    try:
        model = next(models)
    except FederationError:
        coordinator.stop()
        raise
    replace_whole(out / MODEL, model.to_bytes())
    tell(f"Solved the model from {count(model.n_rows, 'window')}. The sites now test it.")
    try:
        return next(models)
    except FederationError as error:
        tell(str(error))
        return model


def _average(
    coordinator: Coordinator,
    training: Training,
    classes: Sequence[str],
    earlier: "SharedModel | None",
    out: Path,
    tell: Tell,
) -> "SharedModel":
    """Save each checkpoint. On a failure, end the sites and say how to go on."""
    from kinetrust.federation.fedavg.training import FedAvg

    saved, last = None, training.n_rounds + (earlier.rounds if earlier else 0)
    try:
        for model in coordinator.train(FedAvg(training=training), classes, earlier):
            saved = out / "checkpoints" / f"round-{model.rounds:03}.safetensors"
            replace_whole(saved, model.to_bytes())
            if (step := coordinator.ledger.exchanges[-1]).kind == TRAIN:
                sites = count(len(step.sent.keys() - step.refused.keys()), "site")
                tell(f"Round {model.rounds} of {last}: {sites}, {step.seconds:.1f} s.")
    except FederationError as error:
        coordinator.stop()
        if not saved:
            raise
        again = f"--start {saved} --rounds {last - model.rounds}"
        raise FederationError(
            f"{error} To go on, repeat the command with {again} and a new --out."
            + " Keep --epsilon: what was spent counts towards it." * bool(training.budget)
        ) from None
    return model


def _check_classes(classes: Sequence[str], training: Training, start: "AnyModel | None") -> None:
    if classes and start and tuple(classes) != start.classes:
        raise InputError("The model in --start has other classes. Leave out --classes.")
    if classes and not 2 <= len({*map(spelling_key, classes)}) == len(classes) <= wire.MAX_CLASSES:
        raise InputError(f"--classes takes 2 to {wire.MAX_CLASSES} different names: walk run sit.")
    if training.epsilon is not None and not (classes or start):
        raise InputError(
            "With --epsilon, list the classes yourself (--classes walk run sit): a class that one "
            "site names would show that it took part."
        )
