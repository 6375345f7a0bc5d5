"""An open WebSocket.

Through ASGI, each frame would cost a queue and a task switch, and each idle socket 20 KB of suspended calls.
Here a socket has no task, has a parser only while input is outstanding, and a queue only while output is.
"""

import asyncio
import time
from collections.abc import Iterator

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.frames import Close as CloseFrame
from websockets.frames import CloseCode, Frame, Opcode
from websockets.streams import StreamReader

from troperoom_protocol.errors import Close
from troperoom_protocol.frames import SYNC
from troperoom_protocol.limits import Limits
from troperoom_relay.room.routing import FrameReceiver
from troperoom_relay.transports.websocket.send_queue import PING_FRAME, SendQueue, serialise_messages

_MAX_REASON_BYTES = 123
_CLOSING_SECONDS = 10
_TIME_SLICE_SECONDS = 0.005
# Both for each ping interval. Overhead is what the room never sees: control frames and small fragments.
_MAX_UNADMITTED_BYTES = 2**16
_MAX_OVERHEAD_FRAMES = 20_000
_SMALL_FRAGMENT_BYTES = 1024
# Through a cluster's tunnel, a client's first messages can arrive before the room's admission does.
_ADMISSION_TIMEOUT_SECONDS = 2
_BINARY = Opcode.BINARY


class WebSocketProtocol(asyncio.Protocol):
    """No client blocks the event loop or fills the relay's memory, however it reads or writes."""

    __slots__ = (
        "_admission_timer",
        "_closing",
        "_fragments",
        "_is_admitted",
        "_is_discarding",
        "_limits",
        "_open_sockets",
        "_overhead_frame_count",
        "_partial",
        "_queue",
        "_receiver",
        "_transport",
        "_unadmitted_bytes",
        "_was_active",
    )

    def __init__(
        self, transport: asyncio.Transport, limits: Limits, open_sockets: set[WebSocketProtocol]
    ) -> None:
        """Take over `transport`. Nothing is read until `attach_receiver` or `close` is called."""
        self._transport, self._limits, self._open_sockets = transport, limits, open_sockets
        self._receiver: FrameReceiver | None = None
        self._partial: tuple[StreamReader, Iterator[None]] | None = None
        self._fragments: bytearray | None = None
        self._queue: SendQueue | None = None
        self._closing: asyncio.TimerHandle | None = None
        self._admission_timer: asyncio.TimerHandle | None = None
        self._was_active = True
        self._is_admitted = self._is_discarding = False
        self._unadmitted_bytes = self._overhead_frame_count = 0
        open_sockets.add(self)
        transport.set_protocol(self)
        transport.pause_reading()

    def attach_receiver(self, receiver: FrameReceiver) -> None:
        if self._closing or self._transport.is_closing():
            receiver.disconnect()
        else:
            self._receiver = receiver
            self._transport.resume_reading()

    def send(self, *frames: bytes) -> None:
        if self._closing or self._transport.is_closing():
            return
        # A room starts the sync exchange when it admits a client, and no earlier.
        if not self._is_admitted and frames[0][0] == SYNC:
            self._is_admitted = True
            self._cancel_admission_timer()
        chunks, queue = serialise_messages(frames), self._queue
        if len(chunks) == 1 and (not queue or queue.is_idle):
            self._transport.write(chunks[0])
        elif not self._close_if_backlogged():
            self._get_queue().extend(chunks)

    def close(self, code: Close | CloseCode, reason: str) -> None:
        """Read until the client's close frame: unread data would cause a TCP reset that hides `reason`."""
        if self._closing or self._transport.is_closing():
            return
        reason = reason.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
        self._transport.write(Frame(Opcode.CLOSE, CloseFrame(code, reason).serialize()).serialize(mask=False))
        self._closing = asyncio.get_running_loop().call_later(_CLOSING_SECONDS, self._transport.abort)
        self._detach_receiver()
        if self._partial:
            self._discard_input()
        self._transport.resume_reading()

    def check_liveness(self) -> None:
        """Drop a client that has neither sent anything nor read from its backlog since the last check."""
        if self._queue and self._queue.has_progressed:
            self._was_active, self._queue.has_progressed = True, False
        elif self._queue and self._queue.is_idle:
            self._queue = None
        if not self._was_active:
            self._transport.abort()
            return
        # Nothing is read while the room opens, so that time does not count as inactivity.
        self._was_active = not (self._receiver or self._closing or self._transport.is_closing())
        self._overhead_frame_count = 0
        if not self._partial and self._fragments is None:
            self._unadmitted_bytes = 0
        self._write_control_frame(PING_FRAME)

    def data_received(self, data: bytes) -> None:
        self._was_active = True
        if not self._is_admitted:
            self._count_unadmitted_bytes(len(data))
            if self._is_discarding:
                return
        if self._partial:
            stream, parser = self._partial
        else:
            stream = StreamReader()
            parser = self._parse_frames(stream)
        stream.feed_data(data)
        self._partial = None
        for _ in parser:
            self._partial = stream, parser
            break

    def pause_writing(self) -> None:
        self._get_queue().is_paused = True

    def resume_writing(self) -> None:
        self._get_queue().resume()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_sockets.discard(self)
        self._partial = None
        if self._closing:
            self._closing.cancel()
        self._detach_receiver()

    @property
    def _max_message_bytes(self) -> int:
        # A resync also carries the ids of everything deleted.
        return 2 * self._limits.document_bytes + 2**20

    def _parse_frames(self, stream: StreamReader) -> Iterator[None]:
        """Yield when more bytes are needed or the time slice is over. End when `stream` is empty."""
        max_size = _MAX_UNADMITTED_BYTES if self._closing else self._max_message_bytes
        deadline = time.monotonic() + _TIME_SLICE_SECONDS
        try:
            while stream.buffer:
                remaining_size = max_size - len(self._fragments) if self._fragments else max_size
                frame = yield from Frame.parse(stream.read_exact, mask=True, max_size=remaining_size)
                if frame.opcode is not _BINARY or not frame.fin or self._fragments is not None:
                    self._handle_other_frame(frame)
                elif self._receiver:
                    self._receiver.receive_frame(bytes(frame.data))
                if not stream.buffer or self._is_discarding or self._transport.is_closing():
                    return
                if time.monotonic() > deadline:
                    self._transport.pause_reading()
                    asyncio.get_running_loop().call_soon(self._resume_parsing)
                    yield
                    deadline = time.monotonic() + _TIME_SLICE_SECONDS
        except PayloadTooBig:
            self._close_and_discard(CloseCode.MESSAGE_TOO_BIG, f"A message may have {max_size:,} bytes.")
        except ProtocolError as error:
            self._close_and_discard(CloseCode.PROTOCOL_ERROR, str(error))
        except UnicodeDecodeError:
            self._close_and_discard(CloseCode.INVALID_DATA, "The close reason is not valid UTF-8.")

    def _resume_parsing(self) -> None:
        if self._partial:
            if not self._admission_timer:
                self._transport.resume_reading()
            self.data_received(b"")

    def _handle_other_frame(self, frame: Frame) -> None:
        """Handle any frame but a whole binary message."""
        is_data = frame.opcode in (_BINARY, Opcode.CONT)
        if not is_data or len(frame.data) < _SMALL_FRAGMENT_BYTES:
            self._overhead_frame_count += 1
        if frame.opcode is Opcode.CLOSE:
            CloseFrame.parse(frame.data)  # Raises for an invalid code or reason.
            self._write_control_frame(Frame(Opcode.CLOSE, frame.data[:2]).serialize(mask=False))
            self._transport.close()
            self._detach_receiver()
        elif self._overhead_frame_count > _MAX_OVERHEAD_FRAMES:
            self._close_and_discard(
                Close.too_slow, "This connection sent too many control frames or small fragments."
            )
        elif frame.opcode is Opcode.PING:
            self._write_control_frame(Frame(Opcode.PONG, frame.data).serialize(mask=False))
        elif frame.opcode is Opcode.TEXT:
            self.close(Close.bad_message, "The relay takes binary messages only.")
        elif is_data and self._receiver:
            if (frame.opcode is Opcode.CONT) != (self._fragments is not None):
                raise ProtocolError("fragments are out of order")
            message = self._fragments or bytearray()
            message += frame.data
            self._fragments = None if frame.fin else message
            if frame.fin:
                self._receiver.receive_frame(bytes(message))

    def _count_unadmitted_bytes(self, size: int) -> None:
        """Limit the input of a client that awaits admission, or whose socket is closing."""
        self._unadmitted_bytes += size
        if self._unadmitted_bytes <= _MAX_UNADMITTED_BYTES:
            return
        if self._closing:
            self._discard_input()
            if self._unadmitted_bytes > 2 * self._max_message_bytes:
                self._transport.pause_reading()
        elif not self._admission_timer:
            self._transport.pause_reading()
            reason = f"A client may send {_MAX_UNADMITTED_BYTES:,} bytes before it is admitted."
            self._admission_timer = asyncio.get_running_loop().call_later(
                _ADMISSION_TIMEOUT_SECONDS, self._close_and_discard, CloseCode.MESSAGE_TOO_BIG, reason
            )

    def _cancel_admission_timer(self) -> None:
        if self._admission_timer:
            self._admission_timer.cancel()
            self._admission_timer = None
            self._transport.resume_reading()

    def _close_and_discard(self, code: Close | CloseCode, reason: str) -> None:
        self.close(code, reason)
        self._discard_input()

    def _discard_input(self) -> None:
        """Stop parsing. The client's close frame can no longer be found, so send EOF without it."""
        self._partial, self._is_discarding = None, True
        if not self._transport.is_closing():
            self._transport.write_eof()

    def _get_queue(self) -> SendQueue:
        self._queue = self._queue or SendQueue(self._transport)
        return self._queue

    def _close_if_backlogged(self) -> bool:
        backlog = self._transport.get_write_buffer_size() + (self._queue.size if self._queue else 0)
        if is_backlogged := backlog > self._limits.send_queue_bytes:
            self.close(Close.too_slow, "This connection fell too far behind.")
        return is_backlogged

    def _write_control_frame(self, data: bytes) -> None:
        if not (self._closing or self._transport.is_closing() or self._close_if_backlogged()):
            self._transport.write(data)

    def _detach_receiver(self) -> None:
        self._is_admitted, self._fragments = False, None
        self._cancel_admission_timer()
        if self._queue:
            self._queue.clear()
        if receiver := self._receiver:
            self._receiver = None
            # Deferred, so that requests just received can start, and a loop over connections can finish.
            asyncio.get_running_loop().call_soon(receiver.disconnect)
