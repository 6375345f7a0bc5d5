"""The base class of every feature and transport that `app.py` lists."""

from contextlib import AbstractAsyncContextManager, nullcontext

from starlette.routing import BaseRoute

from troperoom_relay.room.hooks import RoomHooks
from troperoom_relay.room.hub import Hub


class Extension(RoomHooks):
    """One instance per relay. It holds relay-wide state; per-room state is in `Room.get_extension_state`."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub

    def create_routes(self) -> list[BaseRoute]:
        return []

    def lifespan(self) -> AbstractAsyncContextManager[None]:
        """Entered before the first request, and exited before the rooms close."""
        return nullcontext()
