"""The cursors of participants who have no socket to show their own."""

from itertools import count

from troperoom_protocol.spans import Anchor
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member


class AgentCursors:
    """Get it with `room.get_extension_state(AgentCursors)`."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._clients: dict[str, int] = {}
        self._clocks = count(1)

    def show_cursor(self, member: Member, anchor: Anchor) -> None:
        """Editors drop a cursor after 30 s without an update of it."""
        if member.id not in self._clients:
            self._clients[member.id] = client = self._room.log.authorship.create_client_id()
            self._room.log.authorship.client_owners[client] = member.id
        cursor = {"anchor": anchor.model_dump(), "head": anchor.model_dump()}
        self._room.presence.publish_state(
            self._clients[member.id], next(self._clocks), member, {"cursor": cursor}
        )
        self._room.sync.flush_presence()
