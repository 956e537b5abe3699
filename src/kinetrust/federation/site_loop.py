"""A site's end of the network, in place of `flower-supernode`.

It fetches messages and hands them to the installed client. It never asks for a bundle of code,
opens no port, and talks to the invitation's address alone: no proxy and no redirect.
"""

import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable import inflatable_protobuf_utils as calls
from flwr.supercore.inflatable import inflatable_utils as objects
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from kinetrust.federation.invitations import Invitation
from kinetrust.federation.messages import FederationError
from kinetrust.runtime.errors import InputError

_QUICKEST_POLL_S, _SLOWEST_POLL_S, _RETRY_S = 0.05, 1.0, 0.5
_LOST = (httpx.HTTPError, objects.ObjectPullError, objects.ObjectPushError)


class Connection(FleetHttpClient):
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
            message_object_trees=[get_object_tree(reply)],
        )
        pushed = self.PushMessages(request)
        objects.push_objects(
            get_all_nested_objects(reply),
            calls.make_push_object_fn_protobuf(
                self.PushObject, node, reply.metadata.run_id, pushed.session_id
            ),
            object_ids_to_push=set(pushed.objects_to_push),
        )


def answer_until(
    finished: Callable[[], bool],
    answer: Callable[[Message], Message],
    invitation: Invitation,
    *,
    wait_s: float,
    tell: Callable[[str], None],
) -> None:
    """Answer the coordinator, and connect again whenever it was last reached within `wait_s`."""
    deadline, told = time.monotonic() + wait_s, ""
    with Connection(invitation) as connection:
        while True:
            node = None
            try:
                with connection.activated() as node:
                    tell(told := f"Connected to {invitation.address} as {invitation.site}.")
                    while not finished():
                        connection.send(node, answer(connection.receive(node)))
            except _LOST as error:
                if node:
                    deadline = time.monotonic() + wait_s
                cause = "The connection was lost" if node else _why_not(error, invitation)
            if finished():
                return
            if time.monotonic() >= deadline:
                raise FederationError(f"{cause}. Gave up after {wait_s:g} s (--wait).")
            if (news := f"{cause}. Trying again for up to {wait_s:g} s.") != told:
                tell(told := news)
            time.sleep(_RETRY_S)


def _why_not(error: Exception, invitation: Invitation) -> str:
    """Give the cause of a failure to connect that may pass, and raise one that will not."""
    status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
    if status == httpx.codes.FORBIDDEN:
        raise InputError(
            f"The coordinator at {invitation.address} does not accept this invitation for "
            f"{invitation.site}. Ask for a new one."
        ) from None
    if status == httpx.codes.UNAUTHORIZED:
        raise InputError(
            "The coordinator refused this site's signature, which holds the time. Set the clocks "
            "of both machines: this one may be 5 s ahead at most, or 5 minutes behind."
        ) from None
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        raise InputError(
            f"The server at {invitation.address} cannot prove that it is the coordinator of this "
            "invitation, so nothing was sent. Ask for a new invitation."
        ) from None
    if status:
        return f"{invitation.site} still counts as connected, as it does for 20 s after a crash"
    return f"No coordinator answers at {invitation.address}"
