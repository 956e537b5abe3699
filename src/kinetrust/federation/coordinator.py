"""The coordinator: it admits clients, agrees on the scaling, and averages round by round."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from flwr.app import ConfigRecord, Message
from flwr.serverapp.strategy import FedAvg, FedProx
from flwr.supercore.differential_privacy import KEY_CLIPPING_NORM

from kinetrust.federation import messages as wire
from kinetrust.federation import privacy, replies, scaling
from kinetrust.federation.grid import Grid
from kinetrust.federation.messages import FederationError, Schema, pack
from kinetrust.federation.model import Design, SharedModel, get_weights, new_network
from kinetrust.federation.options import Timeouts, Training
from kinetrust.federation.requests import Asker
from kinetrust.federation.spending import SpendingLog
from kinetrust.models.privacy import Guarantee
from kinetrust.preprocessing.spelling import merge_spellings
from kinetrust.preprocessing.tally import Tally
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, listing, natural_key

_LOBBY_POLL_S, _STOP_TIMEOUT_S = 0.1, 5.0


class _Roster(NamedTuple):
    """What a strategy samples from. It always sees every admitted client, so it never waits."""

    nodes: list[int]

    def get_node_ids(self) -> list[int]:
        return self.nodes


class Coordinator:
    """One federation on one grid. `ledger` records every exchange.

    Without a `log`, a privacy budget is cached_fit only by the models that are yielded.
    """

    def __init__(
        self,
        grid: Grid,
        design: Design,
        training: Training,
        patience: Timeouts,
        tell: Callable[[str], None] = lambda _: None,
        log: SpendingLog | None = None,
    ) -> None:
        self._grid, self._design, self._training, self._tell = grid, design, training, tell
        self._wait_s, self._private = patience.wait, training.epsilon is not None
        quorum = patience.quorum or max(2, len(grid.names) // 2 + 1)
        self._asker = Asker(grid, quorum, patience.timeout, tell)
        self.ledger = self._asker.ledger
        self._rows: dict[int, int] = {}
        self._log = log

    def train(
        self, classes: Sequence[str] = (), start: SharedModel | None = None
    ) -> Iterator[SharedModel]:
        """Yield the model before the first round and after each.

        Without `classes` or a `start`, the classes are all that the clients name. Under a budget,
        each model is a checkpoint of it: going on from one spends only what is left.
        """
        training, log = self._training, self._log
        spending = self._spending(start)
        schema, agreed = (
            self._admit(start.schema, start.classes) if start else self._admit(None, classes)
        )
        budget = training.budget and privacy.Budget(
            training.budget,
            len(self._rows),
            rounds=training.rounds,
            scales=start is None,
            spending=spending,
            record=log.record if log else lambda _: None,
        )

        def accounted(model: SharedModel) -> SharedModel:
            guarantee, spent = (budget.guarantee, budget.spending) if budget else (None, None)
            return replace(model, guarantee=guarantee, spending=spent)

        model = start or self._first_model(schema, agreed, budget)
        yield accounted(model) if budget else model
        for _ in range(training.rounds):
            model = replace(model, weights=self._average(model, budget), rounds=model.rounds + 1)
            yield accounted(model)

    def _spending(self, start: SharedModel | None) -> privacy.Spending:
        """Give what the budget has cost so far, and refuse one of which nothing is left."""
        if not (limit := self._training.budget):
            if start and start.spending:
                raise InputError(
                    "This is a checkpoint of a private federation. Give its --epsilon again."
                )
            return privacy.Spending()
        spending = (start and start.spending) or privacy.Spending(
            uuid4().hex, earlier=start.guarantee if start else Guarantee(0.0, 0.0)
        )
        if self._log:
            spending = self._log.resume(spending, is_new=not (start and start.spending))
        spent = privacy.guarantee_at(spending.cost, limit.delta)
        if not spending.cost_left(limit):
            raise InputError(
                f"The budget of {limit} is used up: earlier attempts spent {spent}. Their last "
                "checkpoint is the final model. Send it to the sites: `kinetrust federate join` "
                "takes it in place of an invitation."
            )
        if spending.cost:
            self._tell(f"Earlier attempts spent {spent}, which count towards --epsilon.")
        return spending

    def deliver(self, model: SharedModel) -> list[str]:
        """Send the model to every connected site, also a late one. Give those that took it."""
        content = pack({"model": model.to_bytes()})
        messages = self._asker.to_each(self._grid.names, wire.FINISH, content)
        return [self._grid.names[n] for n in self._asker.ask("Delivery", messages, lambda *_: None)]

    def stop(self) -> None:
        """End the sites. They get no reason, which would tell them about each other."""
        messages = self._asker.to_each(self._grid.get_node_ids(), wire.STOP, pack())
        self._grid.send_and_receive(messages, timeout=_STOP_TIMEOUT_S)

    def _admit(
        self, schema: Schema | None, classes: Sequence[str]
    ) -> tuple[Schema, tuple[str, ...]]:
        """Wait for every client. Unless there is a `schema`, the first client's is the agreed."""
        names, deadline = self._grid.names, time.monotonic() + self._wait_s
        known: dict[int, replies.Description] = {}
        reasons = dict.fromkeys(names.values(), "it did not connect")
        config = {"format": wire.FORMAT, "classes": [*classes], "private": self._private}
        while True:
            online = set(self._grid.get_node_ids())
            for node in (node for node in names if node in online and node not in known):
                content = pack(config | {"schema": schema.to_json() if schema else ""})
                check = partial(replies.description, asked=content)
                messages = self._asker.to_each([node], wire.DESCRIBE, content)
                known |= self._asker.ask("Joining", messages, check)
                reasons |= self.ledger.exchanges[-1].refused
                if node in known:
                    schema = known[node].schema
                    self._tell(
                        f"{names[node]} has joined with {schema} ({len(known)} of {len(names)})."
                    )
            if len(known) == len(names) or time.monotonic() >= deadline:
                break
            time.sleep(_LOBBY_POLL_S)
        self._rows = {node: known[node].n_rows for node in names if node in known}
        self.ledger.rows = {names[node]: n_rows for node, n_rows in self._rows.items()}
        self.ledger.left_out = {n: why for n, why in reasons.items() if n not in self.ledger.rows}
        self._asker.need_quorum("Joining", len(known), self.ledger.left_out)
        assert schema
        return schema, tuple(classes) or _all_classes([own.classes for own in known.values()])

    def _first_model(
        self, schema: Schema, classes: tuple[str, ...], budget: privacy.Budget | None
    ) -> SharedModel:
        def average(step: str, centre: Floats, power: int) -> Floats:
            config = {"classes": [*classes], "power": power, "private": self._private}
            messages = self._asker.to_each(self._rows, wire.SUMS, pack(config, centre=centre))
            if budget:
                summary = partial(replies.summary, size=len(centre))
                summaries = self._asker.ask_quorum(step, messages, summary)
                return budget.release_scaling([*summaries.values()], power).astype(np.float32)
            check = partial(replies.sums, size=len(centre), rows=self._rows, power=power)
            sums = self._asker.ask_quorum(step, messages, check)
            return (scaling.pooled_average([*sums.values()]) ** (1 / power)).astype(np.float32)

        centre = np.nan_to_num(average("Means", np.zeros(schema.n_features, dtype=np.float32), 1))
        spread = scaling.usable_spread(average("Spreads", centre, 2), centre)
        network = new_network(self._design, schema.n_features, len(classes), self._training.seed)
        return SharedModel(schema, classes, centre, spread, get_weights(network.module_), 0, None)

    def _average(self, model: SharedModel, budget: privacy.Budget | None) -> Floats:
        training, number = self._training, model.rounds + 1
        config: dict[str, Any] = {
            "classes": [*model.classes],
            "epochs": int(training.epochs or 0),
            "learning-rate": float(training.learning_rate),
            "oversample": bool(training.oversample),
            "seed": int(np.random.SeedSequence([training.seed, number]).generate_state(1)[0]),
        }
        if budget:
            config[KEY_CLIPPING_NORM] = float(training.clip)
        mu = float(training.proximal)
        strategy = FedProx(proximal_mu=mu) if mu else FedAvg()
        roster: Any = _Roster([*self._rows])
        arrays = pack(weights=model.weights).array_records["arrays"]
        messages = [*strategy.configure_train(number, arrays, ConfigRecord(config), roster)]
        scales = pack(centre=model.centre, spread=model.spread)["arrays"]
        for message in messages:
            message.content["scaling"] = scales
        if budget:
            change = partial(replies.change, model=model)
            changes = self._asker.ask_quorum(f"Round {number}", messages, change)
            average = budget.release_change(changes.values(), training.clip)
            return (model.weights + average).astype(np.float32)
        check = partial(replies.update, model=model, training=training, rows=self._rows)
        updates = self._asker.ask_quorum(f"Round {number}", messages, check)
        asked = {own.metadata.dst_node_id: own for own in messages}
        checked = [Message(content, reply_to=asked[node]) for node, content in updates.items()]
        averaged = strategy.aggregate_train(number, checked)[0]
        assert averaged
        return averaged["weights"].numpy()


def _all_classes(named: list[tuple[str, ...]]) -> tuple[str, ...]:
    merged = merge_spellings(Counter(name for own in named for name in own), Tally())
    classes = tuple(sorted(set(merged.values()), key=natural_key))
    if not 2 <= len(classes) <= wire.MAX_CLASSES:
        raise FederationError(
            f"The sites have {count(len(classes), 'class', 'classes')} ({listing(classes)}), and "
            f"a classifier needs 2 to {wire.MAX_CLASSES}."
        )
    return classes
