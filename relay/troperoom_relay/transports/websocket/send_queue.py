"""Outgoing WebSocket messages: serialised once for all recipients, and written a chunk at a time."""

import asyncio
from collections import deque
from functools import lru_cache

from websockets.frames import Frame, Opcode

CHUNK_BYTES = 2**16
PING_FRAME = Frame(Opcode.PING, b"").serialize(mask=False)


@lru_cache(maxsize=2)
def serialise_messages(messages: tuple[bytes, ...]) -> tuple[bytes, ...]:
    """Return chunks that end on frame boundaries. Cached, because a broadcast repeats `messages`.

    A message over CHUNK_BYTES is fragmented, with a ping between fragments. The pongs show that a slow
    client is still reading, however much a proxy has buffered for it.
    """
    if sum(map(len, messages)) <= CHUNK_BYTES:
        return (b"".join([Frame(Opcode.BINARY, message).serialize(mask=False) for message in messages]),)
    chunks = []
    for message in messages:
        for start in range(0, len(message), CHUNK_BYTES):
            end = start + CHUNK_BYTES
            frame = Frame(Opcode.CONT if start else Opcode.BINARY, message[start:end], end >= len(message))
            chunks.append(frame.serialize(mask=False) + (b"" if frame.fin else PING_FRAME))
    return tuple(chunks)


class SendQueue:
    """Chunks that the transport has yet to take. Control frames bypass them."""

    __slots__ = ("_chunks", "_next_write", "_transport", "has_progressed", "is_paused", "size")

    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport
        self._chunks: deque[bytes] = deque()
        self._next_write: asyncio.Handle | None = None
        self.size = 0
        self.is_paused = self.has_progressed = False

    @property
    def is_idle(self) -> bool:
        return not self._chunks and not self.is_paused

    def extend(self, chunks: tuple[bytes, ...]) -> None:
        self._chunks.extend(chunks)
        self.size += sum(map(len, chunks))
        self._schedule_write()

    def resume(self) -> None:
        self.is_paused, self.has_progressed = False, True
        self._schedule_write()

    def clear(self) -> None:
        self._chunks.clear()
        self.size = 0

    def _schedule_write(self) -> None:
        if self._chunks and not self.is_paused and not self._next_write:
            self._next_write = asyncio.get_running_loop().call_soon(self._write_batch)

    def _write_batch(self) -> None:
        """Write about CHUNK_BYTES, so that a broadcast spans many iterations of the event loop."""
        self._next_write = None
        if self._transport.is_closing():
            self.clear()
            return
        batch, target_size = [], self.size - CHUNK_BYTES
        while self._chunks and self.size > target_size:
            batch.append(self._chunks.popleft())
            self.size -= len(batch[-1])
        self.has_progressed = True
        self._transport.write(b"".join(batch))
        self._schedule_write()
