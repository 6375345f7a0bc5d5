"""Cursors, in the Yjs awareness protocol. The relay, not the client, sets each cursor's user."""

import zlib
from functools import lru_cache

from pydantic_core import from_json, to_json

from troperoom_protocol.frames import (
    MalformedMessageError,
    Reader,
    encode_awareness_entry,
    encode_awareness_frame,
)
from troperoom_protocol.messages import Json
from troperoom_relay.session.access_control import Member
from troperoom_relay.session.connection import Connection

# Each is dark enough to carry white text.
_COLORS = ("#b4400f", "#0b6e63", "#6b3fc4", "#b0226b", "#1d5fc2", "#4d6b0b", "#8a5a00", "#0a6a8a", "#9b2fa8")
_REMOVED_STATE = b"null"
# A stock client echoes one entry for each connection in the room.
_MAX_ENTRIES = 10_000


def get_color(member: Member) -> str:
    return _build_user(member.id, member.name, member.kind)["color"]


@lru_cache(maxsize=4096)
def _build_user(member_id: str, name: str, kind: str) -> dict[str, str]:
    color = _COLORS[0] if kind == "host" else _COLORS[1 + zlib.crc32(member_id.encode()) % 8]
    return {"id": member_id, "name": name, "kind": kind, "color": color, "colorLight": color + "33"}


class Presence:
    def __init__(self, claims: dict[int, str], max_bytes: int) -> None:
        self._claims, self._max_bytes = claims, max_bytes
        self._entries: dict[int, tuple[Connection, int, bytes]] = {}
        self._changes: dict[int, bytes] = {}
        self._source: Connection | None = None

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def receive_entries(self, connection: Connection, member: Member, payload: bytes) -> None:
        """Apply only the entry of `connection`. Stock clients also echo the entries of other clients."""
        reader = Reader(payload)
        if (entry_count := reader.read_uint()) > _MAX_ENTRIES:
            raise MalformedMessageError(
                f"{entry_count:,} presence entries exceed the limit of {_MAX_ENTRIES:,}"
            )
        for _ in range(entry_count):
            client, clock, state = reader.read_uint(), reader.read_uint(), reader.read_bytes()
            unclaimed = connection.presence_client is None and state != _REMOVED_STATE
            if unclaimed and self._is_free(client, member):
                self._claims[client] = member.id
                connection.presence_client = client
            if client == connection.presence_client and len(state) <= self._max_bytes:
                entry = self.publish_state(client, clock, member, _parse_state(state), connection)
                self._entries[client] = (connection, clock, entry)
                return

    def publish_state(
        self, client: int, clock: int, member: Member, state: Json | None, source: Connection | None = None
    ) -> bytes:
        """Queue `state` for broadcast, and return its entry. Clients drop it after 30 s without an update."""
        if state is not None:
            state = state | {"user": _build_user(member.id, member.name, member.kind)}
        self._source = None if self._changes and self._source is not source else source
        entry = self._changes[client] = encode_awareness_entry(
            client, clock, to_json(state, inf_nan_mode="null")
        )
        return entry

    def remove_connection(self, connection: Connection) -> None:
        client = connection.presence_client
        if client is not None and client in self._entries and self._entries[client][0] is connection:
            self._changes[client] = encode_awareness_entry(
                client, self._entries.pop(client)[1], _REMOVED_STATE
            )
            self._source = None

    def encode_all(self) -> bytes:
        return encode_awareness_frame([entry for _, _, entry in self._entries.values()])

    def take_changes(self) -> tuple[tuple[bytes, ...], Connection | None]:
        """Dequeue the changes. Return their frame, if any, and their sender, if there is only one."""
        changes, self._changes = self._changes, {}
        return (encode_awareness_frame(changes.values()),) if changes else (), self._source

    def _is_free(self, client: int, member: Member) -> bool:
        return self._claims.get(client, member.id) == member.id


def _parse_state(state: bytes) -> Json | None:
    try:
        parsed = from_json(state, allow_inf_nan=False)
    except ValueError:
        raise MalformedMessageError("presence is not JSON") from None
    if parsed is not None and not isinstance(parsed, dict):
        raise MalformedMessageError("presence is not an object")
    return parsed
