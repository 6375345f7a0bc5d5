"""The two ways to reach a room. Both are plain data, so that the room can be on another node."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from pydantic import BaseModel

from troperoom_protocol.messages import Json
from troperoom_relay.keys import Ticket
from troperoom_relay.session.connection import FrameSender
from troperoom_relay.storage.files.base import Account


class FrameReceiver(Protocol):
    """Delivers one client's frames to its room."""

    def receive_frame(self, frame: bytes) -> None: ...
    def disconnect(self) -> None: ...


class SocketRequest(BaseModel):
    ticket: Ticket
    epoch: str
    has_control: bool


class CommandRequest(BaseModel):
    document: str
    name: str
    fields: Json
    first_host: Account | None


class ClusterNode(Protocol):
    """This relay's connection to the nodes that own other rooms."""

    id: str

    @property
    def is_connected(self) -> bool: ...
    def running(self) -> AbstractAsyncContextManager[None]: ...
    async def forward_command(self, node: str, request: CommandRequest) -> Json: ...
    def open_tunnel(self, node: str, request: SocketRequest, sender: FrameSender) -> FrameReceiver: ...
    def broadcast_corpus_change(self, workspace_key: str) -> None: ...
