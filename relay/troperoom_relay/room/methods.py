"""Declares room methods and room commands. A declaration has no effect until an extension lists it.

A method is a client's request, which is checked against the client's access. A command comes from the
relay's own routes, and no client can send one.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel

from troperoom_protocol.messages import Json
from troperoom_protocol.requests import Request, RequestType
from troperoom_relay.session.access_control import Member, Need
from troperoom_relay.session.connection import Connection

if TYPE_CHECKING:
    from troperoom_relay.room.room import Room


@dataclass(frozen=True)
class Caller:
    member: Member
    connection: Connection | None
    """None for a request that came over HTTP."""


Result = BaseModel | Json | None
type MethodHandler[P, R] = Callable[[Room, Caller, P], Awaitable[R]]
type CommandHandler[C, R] = Callable[[Room, C], Awaitable[R]]


@dataclass(frozen=True)
class RoomMethod[P: Request[Any] = Any, R: Result = Any]:
    params: type[P]
    need: Need
    handler: MethodHandler[P, R]


@dataclass(frozen=True)
class RoomCommand[C: BaseModel = Any, R: Result = Any]:
    model: type[C]
    """The class's name identifies the command between nodes, so renaming it changes the wire format."""
    handler: CommandHandler[C, R]


def room_method[P: Request[Any], R: Result](
    params: RequestType[P, R], need: Need
) -> Callable[[MethodHandler[P, R]], RoomMethod[P, R]]:
    """mypy checks that the handler returns the result type that `params` declares."""
    return lambda handler: RoomMethod(cast(type[P], params), need, handler)


def room_command[C: BaseModel, R: Result](
    model: type[C],
) -> Callable[[CommandHandler[C, R]], RoomCommand[C, R]]:
    return lambda handler: RoomCommand(model, handler)


def as_json(result: Result) -> Json:
    return result.model_dump(mode="json") if isinstance(result, BaseModel) else result or {}
