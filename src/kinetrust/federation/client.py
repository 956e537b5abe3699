"""A client: it holds rows, and answers with nothing but names, counts and an algorithm's sums."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic

import numpy as np

from kinetrust.data.spelling import spelling_key
from kinetrust.federation import messages as wire
from kinetrust.federation.aggregation import Aggregator, Contribution, clipped
from kinetrust.federation.algorithm import Contributor, Model
from kinetrust.federation.messages import (
    Content,
    Declined,
    Failure,
    Refusal,
    Reply,
    Schema,
    class_names,
    value,
)
from kinetrust.runtime.arrays import Floats, Ints, Texts


class Client(Generic[Model]):
    """Call it with a request to get its reply. Each request holds all that its task needs.

    `restate` gives the rows and their schema in another version of the features.

    Attributes
    ----------
    model, failure
        How it ended: with the federation's model, or with the reason why there is none.
    sent, bytes_sent
        Its replies by kind of request; failures go under ``error``.
    private, named_classes, unmasked
        Whether the coordinator asked for clipped replies, for the names of its classes, and ever
        for a reply without a mask.
    """

    def __init__(
        self,
        x: Floats,
        labels: Texts,
        schema: Schema,
        algorithm: Contributor[Model],
        aggregator: Aggregator,
        restate: Callable[[int], tuple[Floats, Schema]] | None = None,
    ) -> None:
        self._x, self._schema, self._restate = x, schema, restate
        self._algorithm, self._aggregator = algorithm, aggregator
        names, self._label_codes = np.unique(labels, return_inverse=True)
        self.labels: list[str] = names.tolist()
        self._chosen: dict[tuple[str, ...], tuple[Floats, Ints]] = {}
        self.model: Model | None = None
        self.failure = ""
        self.private = self.named_classes = self.unmasked = False
        self.sent: Counter[str] = Counter()
        self.bytes_sent: Counter[str] = Counter()

    def __call__(self, kind: str, request: Content) -> Reply:
        try:
            reply = self._answer(kind, request)
        except Declined as error:
            self.failure, code = str(error), error.code
        except Exception as error:
            self.failure = f"This site could not do what the coordinator asked: {error}"
            code = Failure.FAILED
        else:
            self.sent[kind] += 1
            self.bytes_sent[kind] += wire.count_bytes(reply)
            return reply
        self.sent["error"] += 1
        return code

    def accept(self, model: Model) -> None:
        self._check_schema(model.schema)
        self.model = model

    def _answer(self, kind: str, request: Content) -> Content:
        match kind:
            case wire.DESCRIBE:
                return self._describe(request)
            case wire.FINISH:
                self.accept(self._algorithm.load(value(request, "model", bytes)))
            case wire.STOP:
                self.failure = (
                    "The federation failed, and there is no model. Its coordinator knows why."
                )
            case wire.MASKING:
                n_rows = len(self._rows_of(class_names(request))[0])
                private = value(request, "private", bool)
                return self._aggregator.negotiate(request, 0 if private else n_rows)
            case _:
                return self._aggregator.encode(self._contribute(kind, request), request)
        return {}

    def _contribute(self, kind: str, request: Content) -> Contribution:
        self._take_terms(request)
        x, codes = self._rows_of(class_names(request))
        values = self._algorithm.contribute(kind, request, x, codes)
        if self.private:
            values = clipped(values, wire.number(request, "limit", 0.0, 1e3))
        return Contribution(kind, values, 0 if self.private else len(x), x.shape[1])

    def _take_terms(self, request: Content) -> None:
        self._aggregator.check_terms(request)
        self.private = value(request, "private", bool)
        self.unmasked |= not value(request, "masked", bool)

    def _describe(self, request: Content) -> Content:
        if value(request, "format", int) != wire.FORMAT:
            raise Declined(
                Failure.OTHER_VERSION, "The coordinator runs another version of Kinetrust."
            )
        if value(request, "schema", str):
            self._check_schema(Schema.from_json(request["schema"]))
        self._take_terms(request)
        given = class_names(request)
        n_rows = len(self._rows_of(given or tuple(self.labels))[0])
        self.named_classes |= not given
        reply: Content = {"schema": self._schema.to_json()}
        reply |= {} if self.private else {"rows": n_rows}
        return reply | ({} if given else {"classes": self.labels})

    def _check_schema(self, agreed: Schema) -> None:
        if agreed.version != self._schema.version and self._restate and not self._chosen:
            self._x, self._schema = self._restate(agreed.version)
        if agreed != self._schema:
            advice = f"This site does not fit the federation: {self._schema.advice(agreed)}."
            raise Declined(Failure.OTHER_FEATURES, advice)

    def _rows_of(self, classes: tuple[str, ...]) -> tuple[Floats, Ints]:
        """Give the rows of the federation's classes, and their codes.

        Those rows never change, or the difference of two sums would show the ones between them.
        """
        if classes not in self._chosen:
            codes = codes_among(self.labels, classes)[self._label_codes]
            x = self._x if codes.min() >= 0 else self._x[codes >= 0]
            if not _has_enough(x):
                raise Declined(
                    Failure.TOO_FEW_ROWS,
                    f"This site has fewer than {wire.MIN_ROWS} distinct windows of the "
                    "federation’s classes. So few cannot hide in a sum, and none was sent.",
                )
            if any(not np.array_equal(x, old, equal_nan=True) for old, _ in self._chosen.values()):
                raise Refusal("it changed the classes")
            self._chosen = {classes: (x, codes[codes >= 0])}
        return self._chosen[classes]


def codes_among(labels: Sequence[str], classes: Sequence[str]) -> Ints:
    """Give each label's place among the classes, however it is spelt, or -1."""
    known = {spelling_key(name): code for code, name in enumerate(classes)}
    return np.array([known.get(spelling_key(name), -1) for name in labels])


def _has_enough(x: Floats) -> bool:
    seen = set()
    for row in x:
        seen.add(row.tobytes())
        if len(seen) == wire.MIN_ROWS:
            return True
    return False
