"""Tools that read the story's text and its session."""

from typing import Self

from pydantic import Field, model_validator

from troperoom_mcp.connectors.base import RoomClient
from troperoom_mcp.tools.common.definition import Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.paging import PagedArguments, get_text_page
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json, Participant
from troperoom_protocol.requests import Info

_SCENE_ATTEMPTS = 3


class ReadArguments(PagedArguments):
    start_line: int | None = Field(default=None, ge=1, description="The first line to read.")
    end_line: int | None = Field(default=None, ge=1, description="The last line to read.")
    scene: str | None = Field(default=None, min_length=1, description="Read only the scene with this name.")
    line_numbers: bool = Field(default=False, description="Put its number and a tab before each line.")

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.scene and (self.start_line or self.end_line):
            raise ValueError("give a scene or a range of lines, not both")
        if self.end_line and self.end_line < (self.start_line or 1):
            raise ValueError("end_line is before start_line")
        return self


@define_tool("document", title="Read the story", effect=Effect.READS)
async def trl_read_document(call: ToolCall, args: ReadArguments) -> str:
    """The story's live text, unsaved edits included: all of it, a range of lines, or one scene."""
    room = await call.connect()
    if args.scene:
        text, first_line, last_line = await find_scene(room, args.scene)
    else:
        text, first_line, last_line = (await room.read_document()).text, args.start_line or 1, args.end_line
    if not text:
        return "[The story is empty.]"
    if first_line > 1 or last_line or args.line_numbers:
        lines = text.removesuffix("\n").split("\n")
        if first_line > len(lines):
            raise AppError("bad_request", f"There is no line {first_line}: the last is {len(lines)}.")
        selected_lines = lines[first_line - 1 : last_line]
        if args.line_numbers:
            selected_lines = [f"{number}\t{line}" for number, line in enumerate(selected_lines, first_line)]
        ends_with_newline = first_line + len(selected_lines) <= len(lines) or text.endswith("\n")
        text = "\n".join(selected_lines) + "\n" * ends_with_newline
    return get_text_page(text, args.page, first_line)


async def find_scene(room: RoomClient, name: str) -> tuple[str, int, int | None]:
    """Return the text, and the first and last line of the scene `name`.

    Retry if the line count changed during the engine call.
    """
    text = (await room.read_document()).text
    for _ in range(_SCENE_ATTEMPTS):
        scene = await room.call_engine("scene", {"name": name})
        previous_text, text = text, (await room.read_document()).text
        if previous_text.count("\n") == text.count("\n"):
            break
    return text, scene["line"], scene["end_line"]


@define_tool("document", title="Show the session", effect=Effect.READS)
async def trl_session_info(call: ToolCall, args: Arguments) -> Json:
    """The story's name, its last saved revision, what you may do in it, and who is in the session."""
    room = await call.connect()
    info = await room.request(Info())
    return {
        "name": info.name,
        "document": info.document,
        "live": info.live,
        "host_present": info.host_present,
        "revision": info.saved.revision,
        "saved_at": info.saved.saved_at,
        "unsaved_edits": info.position > info.saved.position,
        "you": _describe_participant(info.you),
        "participants": [_describe_participant(participant) for participant in info.participants],
    }


def _describe_participant(participant: Participant) -> Json:
    return participant.model_dump(include={"name", "kind", "access", "muted"})
