"""All that uses Flower. Most of these names are internal to its pinned minor version.

The SuperLink runs inside the coordinator's process, and the run is made directly in its state. So
its control API listens on no port at all, and there is no bundle of code to send. Its modules take
a second to import, which a site is spared.
"""

import logging
import os
import threading
import time
from base64 import b64decode
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx
import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, Message, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import (
    HEARTBEAT_MIN_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
)
from flwr.common.serde import message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore import constant
from flwr.supercore.inflatable import inflatable_object as trees
from flwr.supercore.inflatable import inflatable_protobuf_utils as calls
from flwr.supercore.inflatable import inflatable_utils as objects
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from starlette.exceptions import HTTPException
from starlette.requests import Request

from kinetrust.federation.messages import REASONS, Content, Failure, Reply
from kinetrust.federation.remote.invitations import Invitation
from kinetrust.federation.transport import Responder

# Flower makes no message outside a run that it launched, unless these are set.
TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = 1, 1, SUPERLINK_NODE_ID
# It would log a dozen lines a round.
logging.getLogger("flwr").setLevel(logging.CRITICAL)

KEY_HEADER = constant.FLEET_HTTP_PUBLIC_KEY_HEADER
PUSH_PATH = "/v1/fleet/push-messages"
OPEN_PATHS = frozenset(
    {
        PUSH_PATH,
        "/v1/fleet/activate-node",
        "/v1/fleet/deactivate-node",
        "/v1/fleet/send-node-heartbeat",
        "/v1/fleet/pull-messages",
        "/v1/fleet/pull-object",
        "/v1/fleet/push-object",
    }
)
LOST = (httpx.HTTPError, objects.ObjectPullError, objects.ObjectPushError)
_QUERY = "query."
_POLL_S, _QUICKEST_POLL_S, _SLOWEST_POLL_S = 0.02, 0.05, 1.0


def _to_records(content: Content) -> RecordDict:
    arrays = {name: Array(item) for name, item in content.items() if isinstance(item, np.ndarray)}
    config = {name: item for name, item in content.items() if name not in arrays}
    return RecordDict({"arrays": ArrayRecord(arrays), "config": ConfigRecord(config)})


def _from_records(records: Any) -> Content:
    content = dict(records.get("config", {}))
    for name, array in records.get("arrays", {}).items():
        # NumPy fails in many ways on bytes that it did not write. The array then counts as missing.
        with suppress(Exception):
            content[name] = array.numpy()
    return content


class FlowerTransport:
    """The coordinator's end. `app` is the SuperLink, which knows each site by its public key."""

    def __init__(self, keys: Mapping[str, bytes]) -> None:
        from flwr.superlink.main import create_app

        os.environ["FLWR_DATABASE"] = constant.FLWR_IN_MEMORY_DB_NAME
        self.app = create_app()
        self.app.state.enable_supernode_auth = True
        self.state = state = self.app.state.linkstate_factory.state()
        self.sites = [*keys]
        self.nodes = {
            site: state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0)
            for site, key in keys.items()
        }
        owner = constant.NOOP_FEDERATION_ID, None, NOOP_FLWR_AID
        self.run_id = state.create_run(None, None, None, {}, *owner, constant.TaskType.SERVER_APP)
        self.task_id = state.get_run_info(run_ids=[self.run_id])[0].primary_task_id or 0
        state.claim_task(self.task_id)
        state.activate_task(self.task_id)

    def keep_alive(self) -> None:
        self.state.acknowledge_task_heartbeat(self.task_id)

    def online(self) -> Collection[str]:
        active = self.state.get_nodes(self.run_id)
        return {site for site, node in self.nodes.items() if node in active}

    def send(self, kind: str, requests: Mapping[str, Content], timeout: float) -> dict[str, Reply]:
        with trees.no_object_id_recompute():
            sent = {
                self._push(Message(_to_records(request), self.nodes[site], _QUERY + kind)): site
                for site, request in requests.items()
            }
        deadline, replies, waiting = time.monotonic() + timeout, {}, set(sent)
        # A reply's envelope arrives before its contents, which a killed site never sends.
        envelopes: dict[str, Message] = {}
        while waiting and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            envelopes |= self._envelopes(waiting - envelopes.keys())
            online = self.online()
            for asked in waiting & envelopes.keys():
                reply = self._opened(envelopes[asked])
                if reply is not None:
                    replies[sent[asked]] = reply
                if reply is not None or envelopes[asked].has_error() or sent[asked] not in online:
                    waiting.remove(asked)
        self.state.delete_messages(set(sent))
        self.state.object_store.delete_objects_in_run(self.run_id)
        return replies

    def _envelopes(self, asked: set[str]) -> dict[str, Message]:
        """Flower would call a site unavailable that replied and left, as all do at the end."""
        state = self.state
        with state.lock:
            reply_ids = state.message_ins_id_to_message_res_id
            answered = asked & reply_ids.keys()
            replies = [state.message_res_store[reply_ids[question]] for question in answered]
            replies += state.get_message_res(asked - answered, self.run_id)
        return {reply.metadata.reply_to_message_id: reply for reply in replies}

    def _push(self, message: Message) -> str:
        message.metadata.__dict__.update(_run_id=self.run_id, _src_task_id=self.task_id)
        message.metadata.__dict__["_message_id"] = message.object_id
        store, parts = self.state.object_store, trees.get_all_nested_objects(message)
        for missing in store.preregister(self.run_id, trees.get_object_tree(message)):
            store.put(missing, parts[missing].deflate())
        self.state.store_message_ins(remove_content_from_message(message))
        return message.metadata.message_id

    def _opened(self, envelope: Message) -> Reply | None:
        """Give the whole reply once it is here. Only the envelope's sender has passed the gate."""
        from flwr.supercore.object_store import NoObjectInStoreError

        if envelope.has_error():
            # Any other code is Flower's word for a site that has gone.
            return Failure(envelope.error.code) if envelope.error.code in REASONS else None
        store, root = self.state.object_store, envelope.metadata.message_id
        try:
            tree = trees.iterate_object_tree(store.get_object_tree(root))
        except NoObjectInStoreError:
            return None
        contents = {node.object_id: store.get(node.object_id) or b"" for node in tree}
        if not all(contents.values()):
            return None
        try:
            inflated: Any = objects.inflate_object_from_contents(root, contents)
            return _from_records(inflated.content)
        except Exception:  # Whatever a site sends, the round goes on.
            return Failure.MALFORMED


class Connection(FleetHttpClient):
    """A site's end. It talks to the invitation's address alone: no proxy and no redirect."""

    def __init__(self, invitation: Invitation) -> None:
        key = invitation.private_key()
        self.public_key = public_key_to_bytes(key.public_key())
        self._base_url = f"https://{invitation.address}"
        self._interceptors = (NodeAuthHttpInterceptor(key, key.public_key()),)
        self._retry_invoker = None
        self._client = httpx.Client(verify=invitation.trust(), timeout=30, trust_env=False)

    @contextmanager
    def activated(self) -> Iterator[Node]:
        """Count as online. A site that is killed drops out after two missed heartbeats."""
        every = HEARTBEAT_MIN_INTERVAL
        request = fleet.ActivateNodeRequest(public_key=self.public_key, heartbeat_interval=every)
        node, stopped = Node(node_id=self.ActivateNode(request).node_id), threading.Event()

        def beat() -> None:
            while not stopped.wait(every / 2):
                with suppress(httpx.HTTPError):
                    self.SendNodeHeartbeat(
                        SendNodeHeartbeatRequest(node=node, heartbeat_interval=every)
                    )

        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield node
        finally:
            stopped.set()
            heart.join()
            with suppress(httpx.HTTPError):
                self.DeactivateNode(fleet.DeactivateNodeRequest(node_id=node.node_id))

    def answer(self, node: Node, client: Responder) -> None:
        """Wait for one request, and send the client's reply."""
        message = self.receive(node)
        kind = message.metadata.message_type.removeprefix(_QUERY)
        reply = client(kind, _from_records(message.content))
        body = Error(reply.value) if isinstance(reply, Failure) else _to_records(reply)
        self.send(node, Message(body, reply_to=message))

    def receive(self, node: Node) -> Message:
        pause, request = _QUICKEST_POLL_S, fleet.PullMessagesRequest(node=node)
        while not (pulled := self.PullMessages(request)).messages_list:
            time.sleep(pause)
            pause = min(1.2 * pause, _SLOWEST_POLL_S)
        run_id, tree = pulled.messages_list[0].metadata.run_id, pulled.message_object_trees[0]
        message = objects.pull_and_inflate_object_from_tree(
            tree,
            calls.make_pull_object_fn_protobuf(self.PullObject, node, run_id),
            # The coordinator clears its own store after each exchange.
            lambda _: None,
            return_type=Message,
        )
        message.metadata.__dict__["_message_id"] = tree.object_id
        return message

    def send(self, node: Node, reply: Message) -> None:
        reply.metadata.__dict__["_message_id"] = reply.object_id
        request = fleet.PushMessagesRequest(
            node=node,
            messages_list=[message_to_proto(remove_content_from_message(reply))],
            message_object_trees=[trees.get_object_tree(reply)],
        )
        pushed = self.PushMessages(request)
        objects.push_objects(
            trees.get_all_nested_objects(reply),
            calls.make_push_object_fn_protobuf(
                self.PushObject, node, reply.metadata.run_id, pushed.session_id
            ),
            object_ids_to_push=set(pushed.objects_to_push),
        )


def is_signed(request: Request, key: str) -> bool:
    """A signature covers only the time, so Flower can check it with a stand-in for the body."""
    from flwr.superlink.routers.fleet.node_auth import authenticate_node

    state = {"protobuf_request": fleet.ActivateNodeRequest(public_key=b64decode(key))}
    try:
        authenticate_node(Request({**request.scope, "state": state}))
    except HTTPException:
        return False
    return True


def is_senders_reply(body: bytes) -> bool:
    """Flower would let a node answer for another, or instruct one as if it were the coordinator."""
    try:
        request = fleet.PushMessagesRequest.FromString(body)
    except DecodeError:
        return False
    sent = [message.metadata for message in request.messages_list]
    return (
        len(sent) == len(request.message_object_trees) == 1
        and sent[0].src_node_id == request.node.node_id
        and sent[0].message_id == request.message_object_trees[0].object_id
        and bool(sent[0].reply_to_message_id)
    )
