"""The only way into the SuperLink.

Flower's control API has no authentication and shares the nodes' port. Through this gate an invited
site can exchange messages in its own name, and nobody can register a node, start a run or fetch a
bundle of code.
"""

import asyncio
from base64 import b64encode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinetrust.federation.remote import flower
from kinetrust.federation.remote.invitations import Host

# Flower sends arrays in chunks of 5 MB.
MAX_BODY = 6 * 2**20
# A site gives up after as long a pause.
STALL_S = 30.0


class Gate:
    """It reads no body before a known key has signed. The SuperLink then checks every request."""

    def __init__(self, superlink: ASGIApp, host: Host) -> None:
        self._superlink, self._host = superlink, host
        self._sites = {b64encode(key).decode(): site for site, key in host.sites.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self._admit(Request(scope, receive))
        except ClientDisconnect:
            return
        if isinstance(body, int):
            await Response(status_code=body)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._superlink(scope, replay, send)

    async def _admit(self, request: Request) -> bytes | int:
        """Give the request's body, or the status with which it is refused."""
        if request.method != "POST" or request.scope["path"] not in flower.OPEN_PATHS:
            return 404
        key, peer = request.headers.get(flower.KEY_HEADER, ""), request.state.peer
        site = self._sites.get(key)
        if site is None or not self._host.still_invites(site):
            return 403
        if peer.site != site and not flower.is_signed(request, key):
            return 401
        peer.admit(site)
        body = bytearray()
        try:
            async with asyncio.timeout(STALL_S) as stall:
                async for chunk in request.stream():
                    stall.reschedule(asyncio.get_running_loop().time() + STALL_S)
                    body += chunk
                    if len(body) > MAX_BODY:
                        return 413
        except TimeoutError:
            peer.drop()
            return 408
        if request.scope["path"] == flower.PUSH_PATH and not flower.is_senders_reply(bytes(body)):
            return 403
        return bytes(body)
