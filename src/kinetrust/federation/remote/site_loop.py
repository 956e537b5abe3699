"""A site's end of the network, in place of `flower-supernode`.

It hands requests to the installed client. It never asks for a bundle of code, and opens no port.
"""

import ssl
import time
from collections.abc import Callable

import httpx

from kinetrust.federation.messages import FederationError
from kinetrust.federation.remote.flower import Connection
from kinetrust.federation.remote.invitations import Invitation
from kinetrust.federation.requests import Tell
from kinetrust.federation.transport import Responder
from kinetrust.runtime.errors import InputError

_RETRY_S = 0.2


def answer_until(
    finished: Callable[[], bool],
    client: Responder,
    invitation: Invitation,
    *,
    wait_s: float,
    tell: Tell,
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
                        connection.answer(node, client)
            except httpx.HTTPError as error:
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
