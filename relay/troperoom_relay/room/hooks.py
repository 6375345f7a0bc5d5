"""The part of an extension that rooms call. `troperoom_relay.extension` adds the part that the app calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from troperoom_protocol.review import Revert, Reverted
from troperoom_relay.room.methods import Caller, RoomCommand, RoomMethod

if TYPE_CHECKING:
    from troperoom_relay.room.room import Room


class RoomHooks:
    """Every hook is optional. Hooks run in the order in which `app.py` lists the extensions."""

    methods: Sequence[RoomMethod] = ()
    commands: Sequence[RoomCommand] = ()
    checks_sharing = False
    """Whether it enforces the file store's own sharing. If the store has any, no room opens without one."""

    def on_room_loaded(self, room: Room) -> None:
        """Called after the update log is loaded, and before the file is read."""

    def on_room_opened(self, room: Room) -> None:
        """Called after the file is read, and before the first request."""

    async def on_room_closing(self, room: Room) -> None:
        """Called after the last save."""

    async def refresh_access(self, room: Room, member_id: str) -> None:
        """Called before the access of a member who is entering `room` is checked."""

    async def intercept_revert(self, room: Room, caller: Caller, request: Revert) -> Reverted | None:
        """Perform the revert and return its result, or return None to leave it to `room`."""
        return None

    async def check_erasure(self, room: Room) -> None:
        """Raise `AppError` to prevent the host from erasing the story."""

    def on_story_erased(self, room: Room) -> None:
        """Called after the story's rows are deleted and its connections are closed."""


class ExtensionRegistry:
    """The installed extensions, and their methods and commands by name."""

    def __init__(self, extensions: Sequence[RoomHooks]) -> None:
        self._extensions = extensions
        self.methods = _index_by_name((m.params.method, m) for owner in extensions for m in owner.methods)
        self.commands = _index_by_name((c.model.__name__, c) for owner in extensions for c in owner.commands)

    def __iter__(self) -> Iterator[RoomHooks]:
        return iter(self._extensions)


def _index_by_name[T](entries: Iterable[tuple[str, T]]) -> dict[str, T]:
    index: dict[str, T] = {}
    for name, entry in entries:
        if name in index:
            raise ValueError(f"the handler for {name!r} is listed twice")
        index[name] = entry
    return index
