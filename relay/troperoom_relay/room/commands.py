"""The command that carries a request from a member who has no socket."""

from typing import Any, Self

from pydantic import BaseModel

from troperoom_protocol.messages import Json, RequestMessage
from troperoom_protocol.requests import Request
from troperoom_relay.room.methods import room_command
from troperoom_relay.room.room import Room


class OnBehalf(BaseModel):
    member: str
    method: str
    params: Json

    @classmethod
    def wrap_request(cls, member_id: str, request: Request[Any]) -> Self:
        return cls(member=member_id, method=request.method, params=request.model_dump(mode="json"))


@room_command(OnBehalf)
async def run_on_behalf(room: Room, command: OnBehalf) -> Json:
    return await room.run_request(
        command.member, RequestMessage(id=0, method=command.method, params=command.params)
    )
