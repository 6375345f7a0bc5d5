"""A local client's connection to each open room, and the time when a tab last focused a story."""

import hashlib
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

from troperoom_protocol.errors import AppError, Close
from troperoom_protocol.local import Focus, LocalClient
from troperoom_protocol.messages import Access
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.connection import Connection


class FocusTracker:
    """When each of a room's tabs last had the focus. There is one instance per room."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._focus_times: dict[Connection, float] = {}

    @property
    def focused_at(self) -> float:
        """The time of the latest focus, or 0 if no tab shows the story."""
        return max((at for tab, at in self._focus_times.items() if tab in self._room.connections), default=0)

    def record_focus(self, tab: Connection, at: float) -> None:
        self._focus_times = {t: when for t, when in self._focus_times.items() if t in self._room.connections}
        self._focus_times[tab] = at


@room_method(Focus, "host")
async def handle_focus(room: Room, caller: Caller, params: Focus) -> None:
    if caller.connection:
        room.get_extension_state(FocusTracker).record_focus(
            caller.connection, time.time() - params.seconds_ago
        )


class _NullFrameSender:
    """Discards frames: a local client has no replica, and its connection only shows its presence."""

    def send(self, *frames: bytes) -> None:
        pass

    def close(self, code: Close, reason: str) -> None:
        pass


class LocalClientSession:
    """One connected client. Clients with the same name share a member id, so authorship survives a
    restart."""

    def __init__(self, client: LocalClient) -> None:
        self.client = client
        self.id = f"local-{hashlib.sha256(client.name.encode()).hexdigest()[:14]}"
        self.opened: dict[str, float] = {}
        """By document id: when the client last opened or selected it."""
        self._connections: WeakKeyDictionary[Room, Connection] = WeakKeyDictionary()

    def join_room(self, room: Room, access: Access) -> None:
        """Grant the client `access` and connect it to `room`, unless the host removed it in this session."""
        rules = room.rules
        if (error := rules.get_access_error(self.id)) and error.code == "removed":
            return
        if error or rules.members[self.id].access != access:
            rules.grant_access(self.id, self.client.name, "local", access)
            room.schedule_state_broadcast()
        if self._connections.get(room) not in room.connections:
            with suppress(AppError):  # A full room still serves the client's requests.
                self._connections[room] = room.add_connection(
                    _NullFrameSender(), self.id, None, has_control=False
                )

    def leave_rooms(self) -> None:
        for room, connection in list(self._connections.items()):
            room.remove_connection(connection)
