"""A site's end of a real federation."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from kinetrust.data.spelling import spelling_key
from kinetrust.federation import messages as wire
from kinetrust.federation import record
from kinetrust.federation.aggregation import Aggregator
from kinetrust.federation.client import Client
from kinetrust.federation.contributor import SiteContributor
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.scores import Validation
from kinetrust.federation.linear.site_sums import SiteSums
from kinetrust.federation.masking.masker import Masker
from kinetrust.federation.masking.rules import Membership, check_sites
from kinetrust.federation.messages import TRAIN, FederationError
from kinetrust.federation.model_files import MODEL, AnyModel, read_model
from kinetrust.federation.options import Risk
from kinetrust.federation.party_folder import check_new, write_report
from kinetrust.federation.remote.invitations import (
    Invitation,
    read_identity,
    read_invitation,
)
from kinetrust.federation.remote.site_loop import answer_until
from kinetrust.federation.requests import Tell
from kinetrust.federation.site import read_site
from kinetrust.federation.statements import Conditions, KeySource, statements
from kinetrust.reporting.appendix import Appendix, AppendixTable
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import count, listing
from kinetrust.workflow.settings import Settings


def join_federation(
    invitation_file: Path,
    settings: Settings,
    out: Path,
    *,
    wait_s: float,
    peers: Path | None = None,
    allow: Collection[Risk] = (),
    tell: Tell,
) -> str:
    """Take part until the model arrives, write it, and give the report's headline."""
    if not wait_s >= 0:
        raise InputError(f"wait must be 0 or more seconds; got {wait_s}.")
    check_new(out)
    is_model = invitation_file.suffix == ".safetensors"
    given = read_model(invitation_file) if is_model else read_invitation(invitation_file)
    masker = Aggregator() if is_model else _masker(invitation_file, peers, allow, tell)
    site = read_site(settings)
    for finding in (found for found in site.findings if found.severity != "info"):
        tell(f"{finding.severity} [{finding.code}] {finding.message}")
    sums = SiteSums(site, given.site if isinstance(given, Invitation) else "")
    client = Client(site.x, site.labels, site.schema, SiteContributor(sums), masker, site.restated)
    if isinstance(given, Invitation):
        tell(f"Read {site.windows.in_words}")
        _take_part(client, given, wait_s, tell)
    else:
        client.accept(given)
    if not (model := client.model):
        raise FederationError(client.failure)
    replace_whole(out / MODEL, model.to_bytes())
    known = {*map(spelling_key, model.classes)}
    if unused := [name for name in client.labels if spelling_key(name) not in known]:
        tell(f"The model has no class {listing(unused, last='or')}, so those windows were unused.")
    sent = {wire.FINISH: "receipt", "error": "error", **record.KINDS}
    frame = pl.DataFrame(
        [(sent[kind], n, client.bytes_sent[kind] / 1e3) for kind, n in client.sent.items()],
        ["kind", "messages", "size (kB)"],
        orient="row",
    )
    conditions = Conditions(
        kinds=client.sent,
        masked=not client.unmasked,
        private=client.private,
        named_classes=client.named_classes,
        allowed=allow,
        keys=_key_source(given, peers),
    )
    said = statements(model.schema, model.guarantee, conditions)
    appendix = Appendix(
        "What this site sent",
        (AppendixTable("sent", "Every message", "Counted at this site.", frame),),
        lead=_about_site(model, sums),
        statements=said if client.sent else {},
        summary={"guarantee": model.guarantee and model.guarantee.to_json()},
    )
    rounds = f"trained in {count(client.sent[TRAIN], 'round')}, " * (TRAIN in client.sent)
    headline = (
        f"This site {rounds}sent {client.bytes_sent.total() / 1e6:,.2f} MB and no row, and has the "
        "federation’s model."
    )
    if is_model:
        headline = "This site has the federation’s model, and sent nothing."
    findings = [*site.findings, *sums.findings]
    headline = write_report(out, "A site’s record", headline, appendix, model, findings)
    site.export(model, out / "model.onnx")
    return headline


def _key_source(given: object, peers: Path | None) -> KeySource:
    if peers:
        return KeySource.PEERS
    lists_sites = isinstance(given, Invitation) and given.peers
    return KeySource.INVITATION if lists_sites else KeySource.COORDINATOR


def _about_site(model: AnyModel, sums: SiteSums) -> str:
    knows = f"The model knows {listing(model.classes, most=20)}. " * (not model.schema.amounts)
    if not isinstance(model, LinearModel):
        return f"{knows}Whether noise was added is the coordinator’s word."
    if not sums.scores:
        return f"{knows}This site’s people were not tested."
    metric = Validation(model).task.metric
    person, site = map(metric.with_interval, sums.scores.values())
    return (
        f"{knows}On this site’s own people, {metric.title.lower()} was {person}, and with the "
        f"other sites’ model {site}."
    )


def _masker(
    invitation_file: Path, peers: Path | None, allow: Collection[Risk], tell: Tell
) -> Masker:
    identity = read_identity(invitation_file, peers)
    if identity.peers:
        check_sites(identity.peers, allow)
    elif Risk.UNMASKED not in allow:
        tell(
            "This invitation is from an earlier Kinetrust and lists no other site, so their keys "
            "are taken on the coordinator’s word. Ask for a new one, or give --peers."
        )
    return Masker(identity, Membership.read(invitation_file.with_suffix(".sites")), allow)


def _take_part(client: Client[AnyModel], invitation: Invitation, wait_s: float, tell: Tell) -> None:
    def answer(kind: str, request: wire.Content) -> wire.Reply:
        reply = client(kind, request)
        if kind == TRAIN and not isinstance(reply, wire.Failure):
            tell(f"Sending update {client.sent[TRAIN]}.")
        return reply

    def finished() -> bool:
        return bool(client.model or client.failure)

    answer_until(finished, answer, invitation, wait_s=wait_s, tell=tell)
