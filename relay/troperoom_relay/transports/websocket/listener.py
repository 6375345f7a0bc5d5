"""Accepts the WebSockets that uvicorn hands over, and joins each to its room."""

import asyncio
import logging
import re
import socket
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import cast
from urllib.parse import unquote

from starlette.datastructures import Headers
from websockets.http11 import Request, Response
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from troperoom_protocol.errors import AppError
from troperoom_protocol.frames import SUBPROTOCOL
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.routing import SocketRequest
from troperoom_relay.session.connection import close_with_error
from troperoom_relay.transports.http.guard import check_host_and_origin
from troperoom_relay.transports.websocket.protocol import WebSocketProtocol

logger = logging.getLogger(__name__)

# y-websocket appends a room name.
_PATH = re.compile(r"/socket/(?P<epoch>[^/?]+)/(?P<ticket>[^/?]*)")
_PING_SECONDS = 20
# By default the kernel buffers megabytes, which hides a slow reader's progress and delays pings and pongs.
_KERNEL_SEND_BUFFER_BYTES = 2**17


class _Handshake(asyncio.Protocol):
    """uvicorn hands a WebSocket protocol the transport, and then the whole request at once."""

    def __init__(self, handle_handshake: Callable[[asyncio.Transport, bytes], None]) -> None:
        self._handle_handshake = handle_handshake

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._handle_handshake(self._transport, data)


def _select_subprotocol(_: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    return Subprotocol(SUBPROTOCOL) if SUBPROTOCOL in offered else None


def _reject_handshake(transport: asyncio.Transport, response: Response) -> None:
    transport.write(response.serialize())
    transport.close()


class WebSocketListener:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._settings = hub, hub.services.settings
        self._open_sockets: set[WebSocketProtocol] = set()
        self._attaching: set[asyncio.Task[None]] = set()

    def create_protocol(self, **_uvicorn: object) -> asyncio.Protocol:
        return _Handshake(self._handle_handshake)

    def check_liveness(self) -> None:
        for websocket in self._open_sockets:
            websocket.check_liveness()
        asyncio.get_running_loop().call_later(_PING_SECONDS, self.check_liveness)

    def close(self) -> None:
        for websocket in self._open_sockets:
            close_with_error(websocket, AppError("unavailable"))

    def _handle_handshake(self, transport: asyncio.Transport, data: bytes) -> None:
        # No compression: frames are tiny, and a compressor for each socket costs more than it saves.
        protocol = ServerProtocol(select_subprotocol=_select_subprotocol)
        protocol.receive_data(data)
        protocol.parser.close()  # It refers to the protocol, so both would wait for a garbage collection.
        request = next(iter(protocol.events_received()), None)
        if not isinstance(request, Request):
            return _reject_handshake(
                transport, protocol.reject(HTTPStatus.BAD_REQUEST, f"{protocol.handshake_exc}\n")
            )
        if not (path := _PATH.match(request.path)):
            return _reject_handshake(
                transport, protocol.reject(HTTPStatus.FORBIDDEN, "No room has this address.\n")
            )
        response = self._build_response(protocol, request)
        if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
            return _reject_handshake(transport, response)
        tcp_socket = transport.get_extra_info("socket")
        tcp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_SEND_BUFFER_BYTES)
        transport.write(response.serialize())
        # Accepted even if the room refuses: a browser can read a close code, but not an HTTP status.
        websocket = WebSocketProtocol(transport, self._settings.limits, self._open_sockets)
        epoch, ticket = map(unquote, path.groups())
        task = asyncio.create_task(self._attach_socket(websocket, epoch, ticket, bool(protocol.subprotocol)))
        self._attaching.add(task)
        task.add_done_callback(self._attaching.discard)
        return None

    def _build_response(self, protocol: ServerProtocol, request: Request) -> Response:
        raw = [
            (name.lower().encode(), value.encode("latin-1")) for name, value in request.headers.raw_items()
        ]
        if error := check_host_and_origin(Headers(raw=raw), self._settings):
            return protocol.reject(HTTPStatus.FORBIDDEN, f"{error.message}\n")
        return protocol.accept(request)

    async def _attach_socket(
        self, websocket: WebSocketProtocol, epoch: str, signed_ticket: str, has_control: bool
    ) -> None:
        try:
            ticket = self._hub.services.tickets.verify_ticket(signed_ticket)
            request = SocketRequest(ticket=ticket, epoch=epoch, has_control=has_control)
            websocket.attach_receiver(await self._hub.attach_socket(request, websocket))
        except AppError as error:
            close_with_error(websocket, error)
        except Exception:
            logger.exception("A socket could not be joined to its room")
            close_with_error(websocket, AppError("internal"))
