"""Sends a request to the clients, keeps the replies that pass its check, and records both."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from kinetrust.federation.messages import (
    REASONS,
    Content,
    Failure,
    FederationError,
    Refusal,
    count_bytes,
)
from kinetrust.federation.transport import Transport
from kinetrust.runtime.text import listing

Answer = TypeVar("Answer")
Check = Callable[[str, Content], Answer]
# Gives a line of news to whoever started the federation.
Tell = Callable[[str], None]


class Exchange(NamedTuple):
    """One question to the clients. `sent` is the bytes of each one's reply, by name."""

    step: str
    kind: str
    seconds: float
    sent: dict[str, int]
    bytes_to_clients: int
    refused: dict[str, str]


@dataclass(eq=False)
class Ledger:
    """What the coordinator saw. `rows` has the admitted clients, with 0 where it is not told."""

    rows: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    exchanges: list[Exchange] = field(default_factory=list)
    n_features: int = 0


@dataclass(eq=False)
class Requester:
    """`tell` hears of each refusal, once for as long as its reason stays the same."""

    transport: Transport
    quorum: int
    timeout: float
    tell: Tell
    ledger: Ledger = field(default_factory=Ledger)
    _told: dict[str, str] = field(default_factory=dict)

    def ask(
        self, step: str, kind: str, requests: Mapping[str, Content], check: Check[Answer]
    ) -> dict[str, Answer]:
        """Give what `check` makes of each good reply, in the order of `requests`.

        The order of arrival would change the rounding of sums.
        """
        start, online = time.perf_counter(), set(self.transport.online())
        reachable = {site: request for site, request in requests.items() if site in online}
        replies = self.transport.send(kind, reachable, self.timeout)
        answers, sent, refused = {}, {}, {}
        for site in requests:
            reply = replies.get(site)
            try:
                if reply is None:
                    raise Refusal(
                        "it did not answer in time" if site in online else "it is not connected"
                    )
                if isinstance(reply, Failure):
                    raise Refusal(REASONS[reply])
                sent[site] = count_bytes(reply)
                answers[site] = check(site, reply)
                self._told.pop(site, None)
            except Refusal as refusal:
                refused[site] = str(refusal)
                if self._told.get(site) != refused[site]:
                    self.tell(f"{step}: {site} is left out, because {refusal}.")
                self._told[site] = refused[site]
        outward, seconds = count_bytes(reachable), time.perf_counter() - start
        self.ledger.exchanges.append(Exchange(step, kind, seconds, sent, outward, refused))
        return answers

    def ask_all(
        self,
        step: str,
        kind: str,
        request: Content,
        check: Check[Answer],
        sites: Sequence[str] = (),
    ) -> dict[str, Answer]:
        """Ask `sites`, or every admitted site, the same, and fail without a quorum."""
        answers = self.ask(step, kind, dict.fromkeys(sites or self.ledger.rows, request), check)
        self.need_quorum(step, len(answers), self.ledger.exchanges[-1].refused)
        return answers

    def need_quorum(self, step: str, n_good: int, refused: dict[str, str]) -> None:
        if n_good < self.quorum:
            raise FederationError(
                f"{step}: {n_good} of the {self.quorum} clients that are needed took part"
                f"{causes(refused)}."
            )


def causes(refused: Mapping[str, str]) -> str:
    """Give the end of a sentence, which says who was left out and why."""
    named = listing((f"{name} ({why})" for name, why in refused.items()), most=3)
    return f", without {named}" if named else ""
