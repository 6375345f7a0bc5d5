"""Tools for the stories and dialog sidecars in the served directory. Only the local channel has them."""

from pydantic import Field

from troperoom_mcp.tools.common.definition import Arguments, ToolCall, Transport, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.engine_edits import fetch_engine_edits
from troperoom_mcp.tools.common.paging import PagedArguments, get_text_page
from troperoom_protocol import local
from troperoom_protocol.edits import Change, StoryText
from troperoom_protocol.messages import Json
from troperoom_protocol.rewriting import build_file_changes, pack_json

_LOCAL_ONLY: tuple[Transport, ...] = ("local",)
_BATCH_LENGTH = 150_000
_PATH_DESCRIPTION = "A .trl, .yml or .yaml file's path from the served folder."


class FileArguments(Arguments):
    file: local.FileName = Field(description=_PATH_DESCRIPTION)


class CreateFileArguments(FileArguments):
    text: StoryText = Field(default="", description="What it holds.")


class MoveFileArguments(FileArguments):
    to: local.FileName = Field(description="Its new path from the served folder, with its name.")


@define_tool("files", transports=_LOCAL_ONLY, is_story_scoped=False, title="List files", effect=Effect.READS)
async def trl_list_files(call: ToolCall, args: PagedArguments) -> str:
    """The served folder, then each story (.trl) and dialog sidecar (.yml, .yaml) in it, one a line."""
    listing = await call.connector.request(local.ListFiles())
    return get_text_page("\n".join([f"[Folder: {listing.directory}]", *listing.files]), args.page)


@define_tool("files", transports=_LOCAL_ONLY, is_story_scoped=False, title="Open a file", effect=Effect.SETS)
async def trl_open_file(call: ToolCall, args: FileArguments) -> Json:
    """Makes a story or sidecar your current file, until the user turns to another. Then read it with
    trl_read_document, and change it with trl_edit. The user's editor stays where it is."""
    story = await call.connector.request(local.OpenFile(file=args.file))
    return {"file": story.file, "document": story.document, "current": True}


@define_tool("files", "edit", _LOCAL_ONLY, is_story_scoped=False, title="Create a file", effect=Effect.SETS)
async def trl_create_file(call: ToolCall, args: CreateFileArguments) -> Json:
    """Makes a new story or sidecar, and any folders that it needs. It never overwrites. Open it with
    trl_open_file to go on working in it."""
    return (await call.connector.request(local.CreateFile(file=args.file, text=args.text))).model_dump()


@define_tool("files", "edit", _LOCAL_ONLY, is_story_scoped=False, title="Move a file", effect=Effect.REWRITES)
async def trl_move_file(call: ToolCall, args: MoveFileArguments) -> Json:
    """Moves or renames a story or sidecar, and mends every import and `src=` that the move would break,
    in it and in other files. It never overwrites."""
    plan = await call.connector.request(local.PlanMove(file=args.file, to=args.to))
    changes: dict[str, list[Change]] = {}
    if plan.texts:
        room = await call.connector.connect(call.caller, plan.engine)
        move = {"source": plan.source, "target": plan.target}
        for batch in _split_into_batches(plan.texts):
            packed_files = pack_json(dict.fromkeys(plan.files, "") | batch)
            result = await fetch_engine_edits(room, "mend_paths", move | {"folder": packed_files})
            changes |= build_file_changes(result["edits"], batch)
    reason = f"Moved {plan.source} to {plan.target}"
    await call.connector.request(
        local.EditFiles(changes=changes, reason=reason, move=(plan.source, plan.target))
    )
    updated_files = [plan.target if file == plan.source else file for file in changes]
    return {"file": plan.target, "moved_from": plan.source, "mended": updated_files}


@define_tool(
    "files", "edit", _LOCAL_ONLY, is_story_scoped=False, title="Delete a file", effect=Effect.REMOVES
)
async def trl_delete_file(call: ToolCall, args: FileArguments) -> Json:
    """Deletes a story or sidecar, unless it has unsaved edits. Imports of it are left as they are. The user
    can bring it back under Settings → Agents."""
    return (await call.connector.request(local.DeleteFile(file=args.file))).model_dump()


@define_tool("files", "edit", _LOCAL_ONLY, title="Save the story", effect=Effect.SETS)
async def trl_save(call: ToolCall, args: Arguments) -> Json:
    """Writes the story to its file now. Edits are also saved by themselves, a moment after they are made.
    A conflict with a change on disk is for the user to resolve."""
    room = await call.connect()
    return (await room.request(local.SaveFile())).model_dump()


def _split_into_batches(texts: dict[str, str]) -> list[dict[str, str]]:
    """Split `texts` into batches that each fit in one engine call."""
    batches: list[dict[str, str]] = []
    remaining_length = 0
    for file, text in texts.items():
        if len(text) >= remaining_length:
            batches.append({})
            remaining_length = _BATCH_LENGTH
        batches[-1][file] = text
        remaining_length -= len(text)
    return batches
