"""The links between this node and one other, and their flow control. No I/O."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from pycrdt import write_var_uint

from troperoom_protocol.frames import encode_bytes

OPEN, DATA, CLOSE, RESET = range(4)
WINDOW_BYTES = 2**21
# Added to each entry's size, so that the limits in bytes also bound the number of entries.
_ENTRY_OVERHEAD_BYTES = 256
_MAX_LINK_BACKLOG_BYTES = 2**26
_TIME_SLICE_SECONDS = 0.005


class Link:
    """A link whose backlog exceeds _MAX_LINK_BACKLOG_BYTES is closed, and leaves the others unaffected."""

    def __init__(self, peer: Peer, link_id: bytes, wake: asyncio.Event) -> None:
        self._peer, self._id, self._wake = peer, link_id, wake
        self._inbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._inbox_bytes = 0
        self.close_payload = b""
        """The payload of the other end's CLOSE entry. Empty if the link broke."""
        peer.links[link_id] = self

    def send(self, data: bytes, kind: int = DATA) -> None:
        if self._id not in self._peer.links:
            return
        outbox = self._peer.outboxes.get(self._id)
        if kind == DATA and outbox and outbox.size > _MAX_LINK_BACKLOG_BYTES:
            del self._peer.outboxes[self._id]
            self.close()
        else:
            self._peer.queue_entry(kind, self._id, data)
            self._wake.set()

    async def receive(self) -> bytes | None:
        """Return the next message, or None once the link is closed."""
        data = await self._inbox.get()
        if data is None:
            self._inbox.put_nowait(None)
        else:
            self._inbox_bytes -= len(data) + _ENTRY_OVERHEAD_BYTES
        return data

    async def consume_messages(self, handle_message: Callable[[bytes], None]) -> None:
        """Call `handle_message` for each message. Yield during a backlog, as `Queue.get` does not."""
        busy_seconds = 0.0
        while (data := await self.receive()) is not None:
            started = time.monotonic()
            handle_message(data)
            busy_seconds += time.monotonic() - started
            if busy_seconds > _TIME_SLICE_SECONDS:
                busy_seconds = 0.0
                await asyncio.sleep(0)

    def close(self, close_payload: bytes = b"") -> None:
        self.send(close_payload, CLOSE)
        self.deliver_message(None)

    def deliver_message(self, data: bytes | None) -> None:
        if data is None:
            self._peer.links.pop(self._id, None)
            self._inbox.put_nowait(None)
        elif self._inbox_bytes > _MAX_LINK_BACKLOG_BYTES:
            self.close()
        else:
            self._inbox_bytes += len(data) + _ENTRY_OVERHEAD_BYTES
            self._inbox.put_nowait(data)


@dataclass(slots=True)
class _Outbox:
    entries: deque[tuple[int, bytes]] = field(default_factory=deque)
    """Kind and payload. A payload is copied only when it is sent, so a broadcast's links share it."""
    size: int = 0


@dataclass
class Peer:
    links: dict[bytes, Link] = field(default_factory=dict)
    outboxes: dict[bytes, _Outbox] = field(default_factory=dict)
    """By link id, in round-robin order. None is empty."""
    unconfirmed: deque[int] = field(default_factory=deque)
    """The sizes of the last messages sent."""
    in_flight: int = 0
    to_confirm: int = 0
    """Bytes received since the last message sent."""
    is_heartbeat_due: bool = False
    sent: int = 0
    received: int = 0
    last_received_at: float = 0

    def queue_entry(self, kind: int, link_id: bytes = b"", data: bytes = b"") -> None:
        if not (outbox := self.outboxes.get(link_id)):
            outbox = self.outboxes[link_id] = _Outbox()
        outbox.entries.append((kind, data))
        outbox.size += len(data) + _ENTRY_OVERHEAD_BYTES

    @property
    def has_message(self) -> bool:
        may_send = bool(self.outboxes) and self.in_flight < WINDOW_BYTES
        return may_send or self.is_heartbeat_due or self.to_confirm > WINDOW_BYTES / 4

    def take_message(self) -> bytes:
        """Encode the next sequence number, the last one received, and the entries that fit the window."""
        self.sent, self.to_confirm, self.is_heartbeat_due = self.sent + 1, 0, False
        parts, before = [write_var_uint(self.sent), write_var_uint(self.received)], self.in_flight
        batch_size = 0
        while self.outboxes and self.in_flight < WINDOW_BYTES and batch_size < WINDOW_BYTES / 4:
            link_id = next(iter(self.outboxes))
            outbox = self.outboxes.pop(link_id)
            kind, data = outbox.entries.popleft()
            if outbox.entries:
                self.outboxes[link_id] = outbox
            header = bytes((kind,)) + encode_bytes(link_id) + write_var_uint(len(data))
            parts += header, data
            self.in_flight += len(header) + len(data)
            outbox.size -= len(data) + _ENTRY_OVERHEAD_BYTES
            batch_size += len(data) + _ENTRY_OVERHEAD_BYTES
        self.unconfirmed.append(self.in_flight - before)
        return b"".join(parts)

    def confirm_sent(self, number: int) -> None:
        while len(self.unconfirmed) > max(0, self.sent - number):
            self.in_flight -= self.unconfirmed.popleft()

    def reset(self) -> None:
        self.close_links()
        self.outboxes.clear()
        self.queue_entry(RESET)

    def close_links(self) -> None:
        for link in list(self.links.values()):
            link.close()
