"""The coordinator's end of the network: Flower's SuperLink behind the gate, and a grid on it.

The SuperLink runs inside this process, and the run is made directly in its state. So its control
API listens on no port at all, and there is no bundle of code to send.
"""

import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from flwr.app import Error, Message
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.superlink.main import create_app

from kinetrust.federation.connections import LimitedServer
from kinetrust.federation.gate import Gate
from kinetrust.federation.invitations import Host, split_address
from kinetrust.federation.messages import MALFORMED
from kinetrust.runtime.errors import InputError

_POLL_S, _HEARTBEAT_S = 0.02, 10


class LinkGrid:
    """Sends messages to the invited sites that are connected."""

    def __init__(self, state: LinkState, sites: dict[str, bytes]) -> None:
        self.state = state
        self.names = {
            state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0): name
            for name, key in sites.items()
        }
        self.run_id = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        self.task_id = state.get_run_info(run_ids=[self.run_id])[0].primary_task_id or 0
        state.claim_task(self.task_id)
        state.activate_task(self.task_id)

    def get_node_ids(self) -> Iterable[int]:
        return self.state.get_nodes(self.run_id)

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float) -> list[Message]:
        with no_object_id_recompute():
            sent = {self._push(message) for message in messages}
        deadline, replies = time.monotonic() + timeout, []
        # A reply's envelope arrives before its contents, which a killed site never sends.
        envelopes: dict[str, Message] = {}
        waiting = set(sent)
        while waiting and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            envelopes |= self._envelopes(waiting - envelopes.keys())
            online = set(self.get_node_ids())
            for asked in waiting & envelopes.keys():
                if reply := self._opened(envelopes[asked]):
                    replies.append(reply)
                if reply or envelopes[asked].metadata.src_node_id not in online:
                    waiting.remove(asked)
        self.state.delete_messages(sent)
        self.state.object_store.delete_objects_in_run(self.run_id)
        return replies

    def _envelopes(self, asked: set[str]) -> dict[str, Message]:
        """Flower would call a site unavailable that replied and left, as all do at the end."""
        state: Any = self.state
        with state.lock:
            reply_ids = state.message_ins_id_to_message_res_id
            answered = asked & reply_ids.keys()
            replies = [state.message_res_store[reply_ids[question]] for question in answered]
            replies += state.get_message_res(asked - answered, self.run_id)
        return {reply.metadata.reply_to_message_id: reply for reply in replies}

    def _push(self, message: Message) -> str:
        message.metadata.__dict__.update(_run_id=self.run_id, _src_task_id=self.task_id)
        message.metadata.__dict__["_message_id"] = message.object_id
        store, objects = self.state.object_store, get_all_nested_objects(message)
        for missing in store.preregister(self.run_id, get_object_tree(message)):
            store.put(missing, objects[missing].deflate())
        self.state.store_message_ins(remove_content_from_message(message))
        return message.metadata.message_id

    def _opened(self, envelope: Message) -> Message | None:
        """Give the whole reply once it is here. Only the envelope's sender has passed the gate."""
        if envelope.has_error():
            return envelope
        store, root = self.state.object_store, envelope.metadata.message_id
        try:
            tree = iterate_object_tree(store.get_object_tree(root))
        except NoObjectInStoreError:
            return None
        contents = {node.object_id: store.get(node.object_id) or b"" for node in tree}
        if not all(contents.values()):
            return None
        try:
            inflated: Any = inflate_object_from_contents(root, contents)
            return make_message(envelope.metadata, content=inflated.content)
        except Exception:  # Whatever a site sends, the round goes on.
            return make_message(envelope.metadata, error=Error(MALFORMED))


@contextmanager
def running_link(host: Host, listen: str | None = None) -> Iterator[LinkGrid]:
    """Serve the invited sites over TLS for as long as the block runs."""
    name, port = split_address(listen or host.address)
    try:
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        listener = socket.create_server((name, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {listen or host.address}: {error.strerror}. If the port is taken, "
            "stop what uses it. If the address is forwarded to this machine, give --listen."
        ) from None
    # Without this, each small response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    os.environ["FLWR_DATABASE"] = FLWR_IN_MEMORY_DB_NAME
    superlink = create_app()
    superlink.state.enable_supernode_auth = True
    grid = LinkGrid(superlink.state.linkstate_factory.state(), host.sites)
    server = LimitedServer(Gate(superlink, host), listener, host.certificate, host.key)

    def keep_run_alive() -> None:
        while not stopped.wait(_HEARTBEAT_S):
            grid.state.acknowledge_task_heartbeat(grid.task_id)

    stopped = threading.Event()
    threads = [
        threading.Thread(target=server.run, args=([],), daemon=True),
        threading.Thread(target=keep_run_alive, daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield grid
    finally:
        server.should_exit = True
        stopped.set()
        for thread in threads:
            thread.join()
        listener.close()
