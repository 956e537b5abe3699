"""How the coordinator reaches its clients, and the grid that holds them in this process."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Protocol

from flwr.app import Message
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.supercore.task_identity import TaskIdentity

# Flower makes no message outside a run that it launched, unless these are set.
TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = 1, 1, SUPERLINK_NODE_ID
# It would log a dozen lines a round, and the text of a client's error.
logging.getLogger("flwr").setLevel(logging.CRITICAL)


class Grid(Protocol):
    """The part of Flower's `Grid` that training uses. `names` holds every client, in order."""

    names: dict[int, str]

    def get_node_ids(self) -> Iterable[int]: ...

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float) -> list[Message]: ...


class LocalGrid:
    """Calls each client in turn, with its own copy of the message. `busy_s` is each one's time."""

    def __init__(self, clients: Mapping[str, Callable[[Message], Message]]) -> None:
        self._clients = clients
        self.names = dict(enumerate(clients, start=SUPERLINK_NODE_ID + 1))
        self.busy_s = dict.fromkeys(clients, 0.0)

    def get_node_ids(self) -> Iterable[int]:
        return self.names

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float) -> list[Message]:
        replies = []
        for message in messages:
            name, start = self.names[message.metadata.dst_node_id], time.perf_counter()
            replies.append(self._clients[name](deepcopy(message)))
            self.busy_s[name] += time.perf_counter() - start
        return replies
