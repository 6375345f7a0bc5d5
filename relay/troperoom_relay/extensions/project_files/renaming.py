"""Studio's rename across files. The owner's tab gets the stories, and sends the edits that it computes."""

from pydantic import BaseModel, Field

from troperoom_protocol.edits import SearchText
from troperoom_protocol.errors import AppError
from troperoom_protocol.local import EditFiles, FileName, ListFiles
from troperoom_protocol.messages import alias_fields
from troperoom_protocol.rewriting import StaleEditError, build_file_changes, pack_json
from troperoom_relay.extensions.project_files.files import ProjectFiles

MAX_RENAME_BYTES = 8 * 1024 * 1024


class PackedStories(BaseModel):
    model_config = alias_fields(packed_texts="folder")
    files: list[str]
    packed_texts: str = Field(description="The stories, as the engine's `rename_everywhere` takes them.")


class Rewrite(BaseModel):
    """One of the engine's edits."""

    path: FileName
    line: int = Field(ge=1)
    column: int = Field(ge=1)
    old: SearchText
    text: SearchText


class Rename(BaseModel):
    edits: list[Rewrite] = Field(min_length=1)
    reason: str = Field(max_length=2000)


async def pack_stories(files: ProjectFiles, params: ListFiles) -> PackedStories:
    texts = (await files.list_files(params.containing)).texts
    return PackedStories(files=list(texts), packed_texts=pack_json(texts))


async def build_rename_request(files: ProjectFiles, rename: Rename) -> EditFiles:
    texts = {}
    for file in dict.fromkeys(edit.path for edit in rename.edits):
        async with files.open_room(await files.get_document_id(file)) as room:
            texts[file] = room.log.text
    try:
        changes = build_file_changes(rename.model_dump()["edits"], texts)
    except StaleEditError as error:
        raise AppError(error.code, f"{error.path} has changed meanwhile. Try again.") from None
    return EditFiles(changes=changes, reason=rename.reason)
