"""Puts a question to the clients, and keeps the replies that pass its check."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from flwr.app import Message, RecordDict

from kinetrust.federation.grid import Grid
from kinetrust.federation.messages import REASONS, FederationError, Refusal, count_bytes
from kinetrust.federation.options import Exchange, Ledger
from kinetrust.runtime.text import listing

Answer = TypeVar("Answer")
_SILENT = "it did not answer in time"


@dataclass(eq=False)
class Asker:
    """`tell` hears of each refusal, once for as long as its reason stays the same."""

    grid: Grid
    quorum: int
    timeout: float
    tell: Callable[[str], None]
    ledger: Ledger = field(default_factory=Ledger)
    _told: dict[str, str] = field(default_factory=dict)

    def to_each(self, nodes: Iterable[int], kind: str, content: RecordDict) -> list[Message]:
        return [Message(content, node, kind) for node in nodes]

    def ask(
        self, step: str, messages: Sequence[Message], check: Callable[[int, RecordDict], Answer]
    ) -> dict[int, Answer]:
        """Give what `check` makes of each good reply, in the clients' own order.

        The order of arrival would change the rounding of sums.
        """
        start, online = time.perf_counter(), set(self.grid.get_node_ids())
        reachable = [own for own in messages if own.metadata.dst_node_id in online]
        replies = {
            reply.metadata.src_node_id: reply
            for reply in self.grid.send_and_receive(reachable, timeout=self.timeout)
        }
        asked = {own.metadata.dst_node_id for own in messages}
        answers, sent, refused = {}, {}, {}
        for node, name in ((n, name) for n, name in self.grid.names.items() if n in asked):
            try:
                if not (reply := replies.get(node)):
                    raise Refusal(_SILENT if node in online else "it is not connected")
                if reply.has_error():
                    raise Refusal(REASONS.get(reply.error.code, _SILENT))
                sent[name] = count_bytes(reply.content)
                answers[node] = check(node, reply.content)
                self._told.pop(name, None)
            except Refusal as refusal:
                refused[name] = str(refusal)
                if self._told.get(name) != refused[name]:
                    self.tell(f"{step}: {name} is left out, because {refusal}.")
                self._told[name] = refused[name]
        outward = len(reachable) * count_bytes(messages[0].content)
        kind, seconds = messages[0].metadata.message_type, time.perf_counter() - start
        self.ledger.exchanges.append(Exchange(step, kind, seconds, sent, outward, refused))
        return answers

    def ask_quorum(
        self, step: str, messages: Sequence[Message], check: Callable[[int, RecordDict], Answer]
    ) -> dict[int, Answer]:
        answers = self.ask(step, messages, check)
        self.need_quorum(step, len(answers), self.ledger.exchanges[-1].refused)
        return answers

    def need_quorum(self, step: str, n_good: int, refused: dict[str, str]) -> None:
        if n_good < self.quorum:
            causes = listing((f"{name} ({why})" for name, why in refused.items()), most=3)
            raise FederationError(
                f"{step}: {n_good} of the {self.quorum} clients that are needed took part"
                f"{f', without {causes}' if causes else ''}."
            )
