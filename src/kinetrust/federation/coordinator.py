"""The coordinator: it admits clients, runs an algorithm on them, and sends them the model."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kinetrust.federation import messages as wire
from kinetrust.federation.aggregation import Aggregator
from kinetrust.federation.algorithm import Federation, Model, Shared, Trainer
from kinetrust.federation.messages import Content, FederationError, Schema
from kinetrust.federation.options import Timeouts
from kinetrust.federation.requests import Requester, Tell
from kinetrust.federation.transport import Transport
from kinetrust.preprocessing.spelling import merge_spellings
from kinetrust.preprocessing.tally import Tally
from kinetrust.preprocessing.windowing import MAX_WINDOWS
from kinetrust.runtime.text import count, listing, natural_key

_JOIN_POLL_S, _STOP_TIMEOUT_S = 0.02, 5.0


class _Description(NamedTuple):
    schema: Schema
    classes: tuple[str, ...]
    n_rows: int


class Coordinator:
    """One federation on one transport. `ledger` records every exchange."""

    def __init__(
        self,
        transport: Transport,
        aggregator: Aggregator,
        timeouts: Timeouts,
        tell: Tell = lambda _: None,
    ) -> None:
        self._transport, self._aggregator, self._tell = transport, aggregator, tell
        quorum = timeouts.quorum or max(2, len(transport.sites) // 2 + 1)
        self._requester = Requester(transport, quorum, timeouts.timeout, tell)
        self._wait_s, self.ledger = timeouts.wait, self._requester.ledger

    def train(
        self, algorithm: Trainer[Model], classes: Sequence[str] = (), start: Model | None = None
    ) -> Iterator[Model]:
        """Yield each checkpoint. Without `classes` or a `start`, the clients name the classes."""
        agreed = self._admit(start.schema, start.classes) if start else self._admit(None, classes)
        yield from algorithm.train(Federation(*agreed, self._aggregator, self._requester), start)

    def deliver(self, model: Shared) -> list[str]:
        """Send the model to every connected site, also a late one. Give those that took it."""
        request = {"model": model.to_bytes()}
        requests = dict.fromkeys(self._transport.sites, request)
        return [*self._requester.ask("Delivery", wire.FINISH, requests, lambda *_: None)]

    def stop(self) -> None:
        """End the sites. They get no reason, which would tell them about each other."""
        self._transport.send(
            wire.STOP, {site: {} for site in self._transport.online()}, _STOP_TIMEOUT_S
        )

    def _admit(
        self, schema: Schema | None, classes: Sequence[str]
    ) -> tuple[Schema, tuple[str, ...]]:
        """Wait for every client. Unless there is a `schema`, the first client's is the agreed."""
        sites, deadline = self._transport.sites, time.monotonic() + self._wait_s
        joined: dict[str, _Description] = {}
        reasons = dict.fromkeys(sites, "it did not connect")
        terms = {"format": wire.FORMAT, "classes": [*classes]} | self._aggregator.terms
        while True:
            online = set(self._transport.online())
            for site in (site for site in sites if site in online and site not in joined):
                request = terms | {"schema": schema.to_json() if schema else ""}
                check = partial(_read_description, request)
                joined |= self._requester.ask("Joining", wire.DESCRIBE, {site: request}, check)
                reasons |= self.ledger.exchanges[-1].refused
                if site in joined:
                    schema = joined[site].schema
                    self._tell(f"{site} has joined with {schema} ({len(joined)} of {len(sites)}).")
            if len(joined) == len(sites) or time.monotonic() >= deadline:
                break
            time.sleep(_JOIN_POLL_S)
        self.ledger.rows = {site: joined[site].n_rows for site in sites if site in joined}
        self.ledger.left_out = {site: why for site, why in reasons.items() if site not in joined}
        self._requester.need_quorum("Joining", len(joined), self.ledger.left_out)
        assert schema
        self.ledger.n_features = schema.n_features
        if schema.amounts:
            return schema, (wire.AMOUNT,)
        named = Counter(name for site in joined.values() for name in site.classes)
        return schema, tuple(classes) or _merged_classes(named)


def _read_description(request: Content, site: str, reply: Content) -> _Description:
    schema = Schema.from_json(wire.value(reply, "schema", str))
    if request["schema"] and schema != Schema.from_json(request["schema"]):
        raise wire.Refusal(wire.REASONS[wire.Failure.OTHER_FEATURES])
    n_rows = 0 if request["private"] else wire.number(reply, "rows", wire.MIN_ROWS, MAX_WINDOWS)
    return _Description(schema, wire.class_names(request) or wire.class_names(reply), n_rows)


def _merged_classes(named: Counter[str]) -> tuple[str, ...]:
    classes = tuple(sorted(set(merge_spellings(named, Tally()).values()), key=natural_key))
    if not 2 <= len(classes) <= wire.MAX_CLASSES:
        raise FederationError(
            f"The sites have {count(len(classes), 'class', 'classes')} ({listing(classes)}), and "
            f"a classifier needs 2 to {wire.MAX_CLASSES}."
        )
    return classes
