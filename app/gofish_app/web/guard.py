"""The checks that every request passes first: who it is for, where from, its size and its rate."""

import ipaddress
import re
import socket
import time
from collections import OrderedDict

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gofish_app.web.settings import Rate, ServerSettings
from gofish_env.records import MAX_LINE_LENGTH

REPLAY_PATH = "/api/replay"
EVERY_ADDRESS = ("0.0.0.0", "::")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_MAX_ADDRESSES = 10_000
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


class Allowance:
    """An allowance limits a rate, as a token bucket."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._left = float(rate.burst)
        self._at = time.monotonic()

    def spend(self) -> bool:
        """Use up one token, and return whether there was one."""
        now = time.monotonic()
        self._left = min(self._rate.burst, self._left + (now - self._at) * self._rate.per_second)
        self._at = now
        allowed = self._left >= 1
        self._left -= allowed
        return allowed


class Guard:
    """This ASGI middleware turns away bad requests, and adds the security headers."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._settings = settings
        self._allowances: OrderedDict[str, Allowance] = OrderedDict()
        names = ["localhost", "127.0.0.1", "::1", settings.host, *settings.other_hosts]
        if settings.host in EVERY_ADDRESS:
            names += [socket.gethostname(), socket.gethostname() + ".local"]
        self._names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self.refusal(scope)
        if refusal is None:
            await self._app(scope, receive, send_with_headers if scope["type"] == "http" else send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"error": refusal[1]}, refusal[0])(scope, receive, send_with_headers)

    def refusal(self, scope: Scope) -> tuple[int, str] | None:
        """Return the status and the reason with which to turn a request away, if there is one."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 400, "this server does not answer to that host name: see --allow-host"
        # Browsers send `Origin` with whatever can change a table, so other sites' pages cannot.
        origins = {origin.lower() for origin in headers.getlist("origin")}
        if origins - {f"http://{host}", f"https://{host}"}:
            return 403, "requests from other sites' pages are refused"
        if not self._allowance(scope["client"][0] if scope.get("client") else "").spend():
            return 429, "too many requests: wait a moment"
        if scope.get("method") != "POST":
            return None
        limit = self._settings.max_message_bytes
        limit += MAX_LINE_LENGTH if scope["path"] == REPLAY_PATH else 0
        length = headers.get("content-length", "")
        if "transfer-encoding" in headers or not re.fullmatch("[0-9]{1,18}", length):
            return 411, "a request must state its length"
        return (413, f"a request may be at most {limit:,} bytes") if int(length) > limit else None

    def _is_ours(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found[1] or found[2]
        # Another site can point a name of its own at this server, but never a bare address.
        return name in self._names or (self._settings.host in EVERY_ADDRESS and _is_address(name))

    def _allowance(self, address: str) -> Allowance:
        if address not in self._allowances:
            self._allowances[address] = Allowance(self._settings.requests)
            if len(self._allowances) > _MAX_ADDRESSES:
                self._allowances.popitem(last=False)
        self._allowances.move_to_end(address)
        return self._allowances[address]


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
