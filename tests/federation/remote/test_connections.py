"""The limits of a coordinator that each test starts on 127.0.0.1."""

import asyncio
import select
import socket
import ssl
import time
from base64 import b64encode
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest
from clinics import free_address

from kinetrust.federation.remote import connections, flower, gate
from kinetrust.federation.remote.flower import Connection
from kinetrust.federation.remote.invitations import (
    invite,
    read_host,
    read_invitation,
    split_address,
)
from kinetrust.federation.remote.link import running_link

START = b"POST /v1/fleet/pull-messages HTTP/1.1\r\nHost: a\r\n"


@pytest.fixture
def invitation(tmp_path):
    first = invite(tmp_path / "federation", ["s1", "s2"], free_address())[0]
    with running_link(read_host(tmp_path / "federation")):
        yield read_invitation(first)


@pytest.fixture
def connect(invitation):
    def connect(*, tls=True):
        plain = stack.enter_context(socket.create_connection(split_address(invitation.address), 5))
        return secure(plain) if tls else plain

    def secure(plain):
        trust = invitation.trust()
        return stack.enter_context(trust.wrap_socket(plain, server_hostname="127.0.0.1"))

    with ExitStack() as stack:
        yield connect


def signed_head(invitation, length=0):
    context = SimpleNamespace(request=httpx.Request("POST", f"https://{invitation.address}"))
    with Connection(invitation) as site:
        site._interceptors[0].intercept(context, lambda _: None)
    lines = [f"{k}: {v}\r\n" for k, v in context.request.headers.items() if k.startswith("flwr")]
    return START + f"{''.join(lines)}Content-Length: {length}\r\n\r\n".encode()


def is_closed(connection, within_s=5):
    connection.settimeout(within_s)
    try:
        return any(not connection.recv(2**16) for _ in range(20))
    except TimeoutError:
        return False
    except (ConnectionError, ssl.SSLError):
        return True


@pytest.mark.parametrize("end", [b"", b"\r\n\r\n"])
@pytest.mark.parametrize("filler", [b"a", b"\r\nb: c"])
def test_a_large_head_never_reaches_the_gate(connect, filler, end):
    small, large = connect(), connect()
    small.sendall(START + b"a: " + filler * (4_000 // len(filler)) + b"\r\n\r\n")
    assert small.recv(12) == b"HTTP/1.1 403"
    large.sendall(START + b"a: " + filler * (10_000 // len(filler)) + end)
    assert large.recv(12) == b"HTTP/1.1 400"
    assert is_closed(large)


def test_a_stranger_is_closed_in_time_whatever_it_does(connect, invitation, monkeypatch):
    monkeypatch.setattr(connections, "STRANGER_S", 1)
    site = connect()
    site.sendall(signed_head(invitation))
    silent, idle, refused, slow = connect(tls=False), connect(), connect(), connect()
    refused.sendall(START + b"\r\n")
    slow.sendall(START)
    with pytest.raises(OSError):  # noqa: PT011, PT012
        for _ in range(100):
            slow.sendall(b"a")
            time.sleep(0.05)
    assert all(map(is_closed, [silent, idle, refused]))
    assert not is_closed(site, 0.2)


def test_a_sites_stalled_or_endless_request_is_closed(connect, invitation, monkeypatch):
    for module, limit in [(gate, "STALL_S"), (connections, "REQUEST_S")]:
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 0.2)
            (site := connect()).sendall(signed_head(invitation, length=100))
            assert is_closed(site)


def test_a_known_key_without_its_signature_is_refused_before_the_body(connect, invitation):
    with Connection(invitation) as site:
        key = flower.KEY_HEADER.encode() + b": " + b64encode(site.public_key)
    stranger = connect()
    stranger.sendall(START + key + b"\r\nContent-Length: 1000000\r\n\r\n")
    assert stranger.recv(12) == b"HTTP/1.1 401"


def test_idle_strangers_are_bounded_and_lock_no_site_out(connect, invitation, monkeypatch):
    monkeypatch.setattr(connections, "MAX_STRANGERS", 8)
    monkeypatch.setattr(connections, "STRANGER_S", 60)
    earlier = connect()
    earlier.sendall(signed_head(invitation))
    assert earlier.recv(8) == b"HTTP/1.1"
    strangers = [connect(tls=False) for _ in range(30)]
    assert all(map(is_closed, strangers[:-8]))
    assert not select.select(strangers[-8:], [], [], 0.1)[0]
    assert not is_closed(earlier, 0.1)
    with Connection(invitation) as site, site.activated() as node:
        assert node.node_id


def test_a_sites_connections_are_bounded(connect, invitation, monkeypatch):
    monkeypatch.setattr(connections, "MAX_A_SITE", 2)
    opened = []
    for _ in range(4):
        opened.append(connect())
        opened[-1].sendall(signed_head(invitation))
        assert opened[-1].recv(8) == b"HTTP/1.1"
    assert all(map(is_closed, opened[:2]))
    assert not any(is_closed(connection, 0.1) for connection in opened[2:])


def test_a_crowded_address_displaces_only_its_own(monkeypatch):
    monkeypatch.setattr(connections, "MAX_STRANGERS", 4)

    async def arrive():
        peers = []
        for address in ["site", *["crowd"] * 20]:
            connections.Peer(Mock(), address, peers)
        return [peer.address for peer in peers]

    assert asyncio.run(arrive()) == ["site", "crowd", "crowd", "crowd"]
