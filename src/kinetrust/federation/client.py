"""A client: it holds rows, and answers with nothing but names, counts, sums and weights."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.supercore.differential_privacy import KEY_CLIPPING_NORM
from torch import Tensor, nn

from kinetrust.federation import messages as wire
from kinetrust.federation.messages import (
    FederationError,
    Refusal,
    Schema,
    class_names,
    number,
    pack,
    value,
    vector,
)
from kinetrust.federation.model import Design, SharedModel, get_weights, new_network, set_weights
from kinetrust.federation.options import MAX_EPOCHS, local_epochs
from kinetrust.federation.privacy import clipped, summarise
from kinetrust.federation.scaling import local_sums
from kinetrust.models.nets.mlp import MLP
from kinetrust.models.nets.network import Network
from kinetrust.models.nets.training import train
from kinetrust.preprocessing.spelling import spelling_key
from kinetrust.runtime.arrays import Floats, Ints, Texts, rows_by_code


class _Unfit(FederationError):
    """This client cannot take part. The coordinator gets the code; the text stays here."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


class Client:
    """Call it with a message to get its reply. Each message holds all that its task needs.

    Attributes
    ----------
    model, failure
        How it ended: with the federation's model, or with the reason why there is none.
    sent, bytes_sent
        Its replies by kind of message; errors go under ``error``.
    private, named_classes
        Whether the coordinator asked for clipped replies, and for the names of its classes.
    """

    def __init__(self, x: Floats, labels: Texts, schema: Schema, design: Design | None = None):
        self._x, self._schema, self._design = x, schema, MLP() if design is None else design
        names, self._places = np.unique(labels, return_inverse=True)
        self.labels: list[str] = names.tolist()
        self._network: Network | None = None
        self._chosen: dict[tuple[str, ...], tuple[Floats, Ints]] = {}
        self.model: SharedModel | None = None
        self.failure = ""
        self.private = self.named_classes = False
        self.sent: Counter[str] = Counter()
        self.bytes_sent: Counter[str] = Counter()
        self._app, self._context = ClientApp(), Context(0, 0, {}, RecordDict(), {})
        for register, task in [
            (self._app.query("describe"), self._describe),
            (self._app.query("sums"), self._sum),
            (self._app.train(), self._train),
            (self._app.query("finish"), self._finish),
            (self._app.query("stop"), self._stop),
        ]:
            register(lambda asked, _, task=task: Message(task(asked.content), reply_to=asked))  # type: ignore[misc]

    def __call__(self, message: Message) -> Message:
        try:
            reply, kind = self._app(message, self._context), message.metadata.message_type
        except Exception as error:
            code = error.code if isinstance(error, _Unfit) else wire.FAILED
            self.failure = (
                str(error)
                if isinstance(error, _Unfit)
                else f"This site could not do what the coordinator asked: {error}"
            )
            self.sent["error"] += 1
            return Message(Error(code), reply_to=message)
        self.sent[kind] += 1
        self.bytes_sent[kind] += wire.count_bytes(reply.content)
        return reply

    def accept(self, model: SharedModel) -> None:
        self._check_schema(model.schema)
        self.model = model

    def _describe(self, asked: RecordDict) -> RecordDict:
        if value(asked, "format", int) != wire.FORMAT:
            raise _Unfit(wire.OTHER_VERSION, "The coordinator runs another version of Kinetrust.")
        if agreed := value(asked, "schema", str):
            self._check_schema(Schema.from_json(agreed))
        given, self.private = class_names(asked), value(asked, "private", bool)
        n_rows = len(self._rows_of(given or tuple(self.labels))[0])
        self.named_classes |= not given
        answer: dict[str, Any] = {"schema": self._schema.to_json()}
        answer |= {} if self.private else {"rows": n_rows}
        return pack(answer | ({} if given else {"classes": self.labels}))

    def _sum(self, asked: RecordDict) -> RecordDict:
        x, power = self._rows_of(class_names(asked))[0], number(asked, "power", 1, 2)
        sums, counts = local_sums(x, vector(asked, "centre", x.shape[1], np.float32), power)
        if value(asked, "private", bool):
            return pack(summary=summarise(sums, counts, power))
        return pack(sums=sums, counts=counts)

    def _train(self, asked: RecordDict) -> RecordDict:
        classes, seed = class_names(asked), number(asked, "seed", 0, 2**63)
        (x, codes), n_features = self._rows_of(classes), self._schema.n_features
        if self._network is None or len(self._network.classes_) != len(classes):
            self._network = new_network(self._design, n_features, len(classes))
        module, n_rows = self._network.module_, len(x)
        n_weights = sum(own.numel() for own in module.parameters() if own.requires_grad)
        start = vector(asked, "weights", n_weights, np.float32)
        scaling = (
            vector(asked, k, n_features, np.float32, "scaling") for k in ("centre", "spread")
        )
        set_weights(module, start, *scaling)
        if value(asked, "oversample", bool):
            rows = _oversampled(codes, seed)
            x, codes = x[rows], codes[rows]
        plan = replace(
            self._network.settled_plan,
            epochs=local_epochs(number(asked, "epochs", 0, MAX_EPOCHS), n_rows),
            learning_rate=number(asked, "learning-rate", 0.0, 1.0),
            anneal=False,
        )
        mu = number(asked, "proximal-mu", 0.0, 1e3) if "proximal-mu" in asked["config"] else 0
        train(module, x, codes, plan, seed=seed, penalty=_Pull(module, mu) if mu else None)
        weights = get_weights(module)
        self.private = KEY_CLIPPING_NORM in asked["config"]
        if self.private:
            limit = number(asked, KEY_CLIPPING_NORM, 0.0, 1e3)
            return wire.pack_update(start + clipped(weights - start, limit), 1)
        return wire.pack_update(weights, n_rows)

    def _finish(self, asked: RecordDict) -> RecordDict:
        self.accept(SharedModel.from_bytes(value(asked, "model", bytes)))
        return pack()

    def _stop(self, asked: RecordDict) -> RecordDict:
        self.failure = "The federation failed, and there is no model. Its coordinator knows why."
        return pack()

    def _check_schema(self, agreed: Schema) -> None:
        if agreed != self._schema:
            advice = f"This site does not fit the federation: {self._schema.advice(agreed)}."
            raise _Unfit(wire.OTHER_FEATURES, advice)

    def _rows_of(self, classes: tuple[str, ...]) -> tuple[Floats, Ints]:
        """Give the rows of the federation's classes, and their codes.

        Those rows never change, or the difference of two sums would show the ones between them.
        """
        if classes not in self._chosen:
            places = {spelling_key(name): code for code, name in enumerate(classes)}
            codes = np.array([places.get(spelling_key(name), -1) for name in self.labels])
            codes = codes[self._places]
            x = self._x if codes.min() >= 0 else self._x[codes >= 0]
            if not _has_enough(x):
                raise _Unfit(
                    wire.TOO_FEW_ROWS,
                    f"This site has fewer than {wire.MIN_ROWS} distinct windows of the "
                    "federation’s classes. So few cannot hide in a sum, and none was sent.",
                )
            if any(not np.array_equal(x, own, equal_nan=True) for own, _ in self._chosen.values()):
                raise Refusal("it changed the classes")
            self._chosen = {classes: (x, codes[codes >= 0])}
        return self._chosen[classes]


def _has_enough(x: Floats) -> bool:
    seen = set()
    for row in x:
        seen.add(row.tobytes())
        if len(seen) == wire.MIN_ROWS:
            return True
    return False


def _oversampled(codes: Ints, seed: int) -> Ints:
    """Give every row, and random repeats until this client's classes are equally common."""
    rng, members = np.random.default_rng(seed), list(rows_by_code(codes))
    most = max(map(len, members))
    repeats = (rng.choice(own, most - len(own)) for own in members)
    return np.concatenate([np.arange(len(codes)), *repeats])


class _Pull:
    """FedProx's term. Flower only sends the coefficient."""

    def __init__(self, module: nn.Module, mu: float) -> None:
        self._pairs, self._mu = [(own, own.detach().clone()) for own in module.parameters()], mu

    def __call__(self) -> Tensor:
        distances = [(own - start).square().sum() for own, start in self._pairs]
        return self._mu / 2 * torch.stack(distances).sum()
