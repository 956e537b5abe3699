"""How the coordinator reaches its clients, and the transport that holds them in this process."""

import time
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from typing import Protocol

from kinetrust.federation.messages import Content, Reply

# A client, called with a request's kind and content.
Responder = Callable[[str, Content], Reply]


class Transport(Protocol):
    """Moves messages, and does not read them. `sites` names every invited client, in order."""

    sites: list[str]

    def online(self) -> Collection[str]: ...

    def send(self, kind: str, requests: Mapping[str, Content], timeout: float) -> dict[str, Reply]:
        """Send each site its request, and give the replies that came within `timeout` seconds."""


class LocalTransport:
    """Calls each client in turn, with a copy of its request. `busy_s` is each one's time."""

    def __init__(self, clients: Mapping[str, Responder]) -> None:
        self._clients, self.sites, self.busy_s = clients, [*clients], dict.fromkeys(clients, 0.0)

    def online(self) -> Collection[str]:
        return self.sites

    def send(self, kind: str, requests: Mapping[str, Content], timeout: float) -> dict[str, Reply]:
        replies = {}
        for site, request in requests.items():
            start = time.perf_counter()
            replies[site] = self._clients[site](kind, deepcopy(request))
            self.busy_s[site] += time.perf_counter() - start
        return replies
