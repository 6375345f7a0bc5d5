"""The interface to whatever runs a room's engine. The relay process never runs it."""

from typing import Protocol

from troperoom_protocol.messages import Json
from troperoom_protocol.requests import Engine


class EngineProvider(Protocol):
    @property
    def is_available(self) -> bool: ...

    async def call_engine(self, caller_id: str, request: Engine, position: int) -> Json:
        """Run `request` on text that includes log `position`. Raise "host_away" if no engine is available."""
        ...
