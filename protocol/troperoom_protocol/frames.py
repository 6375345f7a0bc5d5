"""Binary frames: the y-websocket protocol, plus one frame type for our control messages."""

from collections.abc import Collection
from functools import lru_cache

from pycrdt import write_var_uint
from pydantic import BaseModel

SUBPROTOCOL = "troperoom.v1"
TEXT_NAME = "text"

SYNC, AWARENESS, QUERY_AWARENESS, CONTROL = 0, 1, 3, 100
STEP1, STEP2, UPDATE = 0, 1, 2

_MAX_SAFE_INTEGER = 2**53 - 1
_WEIGHTS = tuple(0x80**exponent for exponent in range(1, 8))
# Lengths and client ids repeat with every keystroke.
_encode_cached_uint = lru_cache(maxsize=4096)(write_var_uint)


class MalformedMessageError(ValueError):
    """Bytes that Yjs would reject, or would read differently from pycrdt."""


class Reader:
    """Decodes lib0's encoding. Unlike pycrdt's decoder, it rejects truncated and oversized values."""

    __slots__ = ("data", "offset")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def read_byte(self) -> int:
        if self.offset >= len(self.data):
            raise MalformedMessageError("the message is cut short")
        self.offset += 1
        return self.data[self.offset - 1]

    def read_uint(self) -> int:
        data, offset = self.data, self.offset
        try:
            value = data[offset]
            if value > 0x7F:
                value -= 0x80
                for weight in _WEIGHTS:
                    offset += 1
                    if (byte := data[offset]) < 0x80:
                        value += byte * weight
                        break
                    value += (byte - 0x80) * weight
                if byte > 0x7F or value > _MAX_SAFE_INTEGER:
                    raise MalformedMessageError("a number is too large")
        except IndexError:
            raise MalformedMessageError("the message is cut short") from None
        self.offset = offset + 1
        return value

    def read_bytes(self) -> bytes:
        end = self.read_uint() + self.offset
        start, self.offset = self.offset, end
        if end > len(self.data):
            raise MalformedMessageError("the message is cut short")
        return self.data[start:end]

    def check_end(self) -> None:
        if self.offset != len(self.data):
            raise MalformedMessageError("the message has trailing bytes")


def encode_bytes(payload: bytes) -> bytes:
    return _encode_cached_uint(len(payload)) + payload


def encode_sync_frame(step: int, payload: bytes) -> bytes:
    return b"%c%c%b" % (SYNC, step, encode_bytes(payload))


def encode_control_frame(message: BaseModel) -> bytes:
    return bytes((CONTROL,)) + encode_bytes(message.model_dump_json().encode())


def encode_awareness_frame(entries: Collection[bytes]) -> bytes:
    return b"%c%b" % (AWARENESS, encode_bytes(_encode_cached_uint(len(entries)) + b"".join(entries)))


def encode_awareness_entry(client: int, clock: int, state_json: bytes) -> bytes:
    return _encode_cached_uint(client) + write_var_uint(clock) + encode_bytes(state_json)
