"""The `EngineProvider` that sends calls to one of the host's browser tabs."""

from itertools import count

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Call, Json, Reply
from troperoom_protocol.requests import Engine
from troperoom_protocol.rpc import RpcClient
from troperoom_relay.session.connection import Connection


class TabEngineProvider:
    def __init__(self, max_reply_bytes: int) -> None:
        self._max_reply_bytes = max_reply_bytes
        self._tabs: dict[Connection, RpcClient] = {}
        # Shared by all tabs, so that a late reply from a reconnected tab cannot match a new call.
        self._call_ids = count(1)

    @property
    def active_tab(self) -> Connection | None:
        """The tab that was added last."""
        return next(reversed(self._tabs), None)

    @property
    def is_available(self) -> bool:
        return bool(self._tabs)

    def add_tab(self, tab: Connection) -> None:
        client = self._tabs.pop(tab, None)
        self._tabs[tab] = client or RpcClient(tab.send_message, self._call_ids)

    def remove_tab(self, tab: Connection) -> None:
        if client := self._tabs.pop(tab, None):
            client.close(AppError("host_away"))

    def receive_reply(self, tab: Connection, reply: Reply, size: int) -> None:
        """Ignore `reply` unless its call was sent to `tab`."""
        if size > self._max_reply_bytes:
            reply = Reply(id=reply.id, error=AppError("answer_too_large").info)
        if client := self._tabs.get(tab):
            client.receive_reply(reply)

    async def call_engine(self, caller_id: str, request: Engine, position: int) -> Json:
        if not (tab := self.active_tab):
            raise AppError("host_away")
        name, args, page = request.name, request.args, request.page
        return await self._tabs[tab].send_request(
            lambda call_id: Call(
                id=call_id, caller=caller_id, position=position, method=name, args=args, page=page
            )
        )
