"""Who may use the page: a browser on this machine, at the address that was printed, and no other site through it."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_NAMES = HOST, "localhost"  # any other may be a site's own, which its DNS has turned to this machine
_TOKEN_BYTES = 24
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _secret() -> str:
    return secrets.token_urlsafe(_TOKEN_BYTES)


@dataclass
class Keys:
    """The token is part of the path. A cookie would also go to every other server on this machine."""

    token: str = field(default_factory=_secret)
    # For starting the browser, as other users can read a program's arguments. It leads to the token just once.
    ticket: str | None = field(default_factory=_secret)


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    keys: Keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0].encode()
        host, origin = headers.get("host", ""), headers.get("origin")
        if host.partition(":")[0] not in _NAMES:  # any port, as an SSH tunnel may have its own
            return PlainTextResponse(f"Open this page at {HOST}.", 403)
        if origin != f"http://{host}" and (origin is not None or scope["method"] not in ("GET", "HEAD")):
            return PlainTextResponse("Only the review page itself may ask for this.", 403)
        if self.keys.ticket and secrets.compare_digest(given, self.keys.ticket.encode()):
            self.keys.ticket = None
            return RedirectResponse(f"/{self.keys.token}/")
        if not secrets.compare_digest(given, self.keys.token.encode()):
            return PlainTextResponse("Open the whole address that `oddrow review` printed.", 403)
        return None
