"""Limits on the coordinator's connections, from before their TLS handshake.

Uvicorn limits a request's head and the idle time after a response. It has no limit on the time
before one, and its limit on connections refuses the newest, which would be an invited site's. So
connections are accepted here, and it is an old one that makes room.
"""

import asyncio
import socket
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

# A site's head takes under 1 kB.
MAX_HEAD, _SLICE = 8 * 2**10, 2**10
# A connection is a stranger's until the gate has seen a site's signature on it.
MAX_STRANGERS, MAX_A_SITE = 128, 16
STRANGER_S, REQUEST_S = 10.0, 600.0
# Longer than the 5 s for which a site reuses a connection, so that it is the site that hangs up.
IDLE_S = 15
_ACCEPT_RETRY_S = 0.1


class Peer:
    """One connection. The gate finds it in each request's `state`, under ``peer``."""

    def __init__(self, connection: socket.socket, address: str, peers: "list[Peer]") -> None:
        self.connection, self.address, self._peers = connection, address, peers
        self.site: str | None = None
        self._deadline = asyncio.get_running_loop().call_later(STRANGER_S, self.drop)
        peers.append(self)
        by_address = defaultdict(list)
        for peer in self._open(None):
            by_address[peer.address].append(peer)
        if sum(map(len, by_address.values())) > MAX_STRANGERS:
            # An address that opens many connections displaces only its own.
            max(by_address.values(), key=len)[0].drop()

    def admit(self, site: str) -> None:
        """Give a site's request its time."""
        self._deadline.cancel()
        self._deadline = asyncio.get_running_loop().call_later(REQUEST_S, self.drop)
        if self.site != site:
            self.site = site
            for peer in self._open(site)[:-MAX_A_SITE]:
                peer.drop()

    def drop(self) -> None:
        """At any stage, asyncio takes this for the other side's leaving, and frees the socket."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self.forget()

    def forget(self) -> None:
        self._deadline.cancel()
        with suppress(ValueError):
            self._peers.remove(self)

    def _open(self, site: str | None) -> "list[Peer]":
        return [peer for peer in self._peers if peer.site == site]


class _Protocol(H11Protocol):
    """Uvicorn's default parser, httptools, takes a head of any size."""

    def data_received(self, data: bytes) -> None:
        # h11 measures only a head that is still incomplete, and one read can hold 256 kB.
        size = len(data) if self.app_state["peer"].site else _SLICE
        for first in range(0, len(data), size or 1):
            if not self.transport.is_closing():
                super().data_received(data[first : first + size])

    def connection_lost(self, exc: Exception | None) -> None:
        self.app_state["peer"].forget()
        super().connection_lost(exc)


class LimitedServer(uvicorn.Server):
    """Serves `app` over TLS on `listener`, once it is `run` with no sockets."""

    def __init__(self, app: ASGIApp, listener: socket.socket, certificate: Path, key: Path) -> None:
        config = uvicorn.Config(
            app,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            loop="asyncio",
            h11_max_incomplete_event_size=MAX_HEAD,
            timeout_keep_alive=IDLE_S,
            timeout_graceful_shutdown=2,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            proxy_headers=False,
            server_header=False,
        )
        super().__init__(config)
        listener.setblocking(False)
        self._listener = listener
        self._peers: list[Peer] = []

    async def main_loop(self) -> None:
        async with asyncio.TaskGroup() as handshakes:
            accepting = handshakes.create_task(self._accept(handshakes))
            await super().main_loop()
            accepting.cancel()
            for peer in [peer for peer in self._peers if not peer.site]:
                peer.drop()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        for peer in [*self._peers]:
            peer.drop()

    async def _accept(self, handshakes: asyncio.TaskGroup) -> None:
        while True:
            try:
                connection, address = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:
                await asyncio.sleep(_ACCEPT_RETRY_S)
                continue
            handshakes.create_task(self._shake_hands(Peer(connection, address[0], self._peers)))
            # `sock_accept` does not yield while connections queue.
            await asyncio.sleep(0)

    async def _shake_hands(self, peer: Peer) -> None:
        protocol = partial(_Protocol, self.config, self.server_state, {"peer": peer})
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                protocol, peer.connection, ssl=self.config.ssl
            )
        except OSError:
            peer.drop()
