"""Host and Origin checks, and the headers that every response carries."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from troperoom_protocol.errors import AppError
from troperoom_relay.http_helpers import build_error_response, parse_host_name
from troperoom_relay.settings import LOOPBACK_NAMES, Settings

_DEFAULT_HEADERS = {
    "cache-control": "no-store",
    # Scripts take their policy from their own response when they run as a worker.
    "content-security-policy": "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; "
    "connect-src 'self'; frame-ancestors 'none'",
    # Isolation gives the page the shared memory with which it interrupts Python.
    "cross-origin-embedder-policy": "require-corp",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # URLs contain invite secrets.
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
# The web-agent endpoint takes no cookie, only an agent's secret, so these sites gain nothing by reaching it.
_ASSISTANT_ORIGINS = (
    "https://claude.ai",
    "https://claude.com",
    "https://chatgpt.com",
    "https://chat.openai.com",
)
_AGENT_ENDPOINT = re.compile(r"/mcp(/[^/]+)?")


def check_host_and_origin(
    headers: Headers, settings: Settings, extra_origins: Collection[str] = ()
) -> AppError | None:
    host = headers.get("host", "")
    if "@" in host or parse_host_name(host) not in (*LOOPBACK_NAMES, urlsplit(settings.base_url).hostname):
        return AppError("forbidden", "This is not the relay's address. Start it with --public-url.", 421)
    if headers.get("origin") not in (None, f"http://{host}", settings.public_url, *extra_origins):
        return AppError("forbidden", "Requests from other sites are refused.")
    return None


class GuardMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        is_https = settings.base_url.startswith("https:")
        self._headers = _DEFAULT_HEADERS | (
            {"strict-transport-security": "max-age=31536000"} if is_https else {}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        # Load balancers send health checks to a node's own address, so these skip the Host check.
        error = None
        if scope["type"] != "lifespan" and scope["path"] not in ("/healthz", "/readyz"):
            extra_origins = _ASSISTANT_ORIGINS if _AGENT_ENDPOINT.fullmatch(scope["path"]) else ()
            error = check_host_and_origin(Headers(scope=scope), self._settings, extra_origins)
        await (build_error_response(error) if error else self._app)(scope, receive, send_with_headers)
