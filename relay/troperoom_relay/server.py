"""Runs the relay under uvicorn."""

import asyncio
import gc
import socket
import sys
from collections.abc import Awaitable, Callable
from ipaddress import IPv4Address, IPv6Address
from typing import cast

import uvicorn

from troperoom_protocol.errors import AppError
from troperoom_relay.app import create_app
from troperoom_relay.logs import configure_logs
from troperoom_relay.room.hub import Hub
from troperoom_relay.transports.websocket.listener import WebSocketListener

# Above Caddy's 120 s, so that the proxy closes an idle connection first. Otherwise it may send a request on a
# connection that the relay is closing, and answer 502.
KEEP_ALIVE_SECONDS = 130


def create_listener(address: IPv4Address | IPv6Address, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        return socket.create_server((str(address), port), family=family, backlog=2048)
    except OSError as error:
        raise AppError(
            "unavailable",
            f"Cannot listen on port {port}: {error.strerror}. "
            "Is Troperoom already running? Choose another with --port.",
        ) from None


class Server(uvicorn.Server):
    def __init__(self, hub: Hub, prepare: Callable[[], Awaitable[None]], ready: Callable[[], None]) -> None:
        """`prepare` runs before the first request, and `ready` once requests are served."""
        settings = hub.services.settings
        configure_logs(settings.log_format)
        hub.services.corpora.apply_settings(settings)
        if settings.metrics_port:
            from troperoom_relay.metrics import serve_metrics

            serve_metrics(hub, str(settings.bind), settings.metrics_port)
        self._sockets = WebSocketListener(hub)
        config = uvicorn.Config(
            create_app(hub),
            lifespan="on",
            ws=cast("type[asyncio.Protocol]", self._sockets.create_protocol),
            log_config=None,
            forwarded_allow_ips=settings.trusted_proxies,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self._hub, self._prepare, self._ready = hub, prepare, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._prepare()
        await super().startup(sockets)
        if self.started:
            # Start-up's objects are never freed and a keystroke creates no cycles, so collect less often.
            gc.freeze()
            gc.set_threshold(10_000)
            # While a thread works on a large document, the event loop waits this long for the GIL after each
            # system call. The default of 5 ms adds up to a stall.
            sys.setswitchinterval(0.0005)
            self._sockets.check_liveness()
            self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._hub.interrupt()
        self._sockets.close()
        await super().shutdown(sockets)
