"""The tool that renames a symbol, across files on the local channel."""

import re
from collections import Counter
from uuid import uuid4

from pydantic import Field

from troperoom_mcp.tools.common.definition import AGENT_TRANSPORTS, Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.engine_edits import fetch_engine_edits
from troperoom_protocol.edits import Edit, Proposed
from troperoom_protocol.errors import AppError
from troperoom_protocol.local import EditFiles, ListFiles
from troperoom_protocol.messages import Json
from troperoom_protocol.rewriting import build_file_changes, pack_json

# From a file that contains neither name, the engine needs only the lines that link to other files.
_LINK_KEYWORDS = ("import", "ref ")


class RenameArguments(Arguments):
    symbol: str = Field(min_length=1, max_length=200, description="The present name.")
    new_name: str = Field(min_length=1, max_length=200, description="Letters, digits and `_`.")
    line: int | None = Field(
        default=None, ge=1, description="A line that has it, if it means several things."
    )
    column: int | None = Field(default=None, ge=1, description="Its column on that line.")


@define_tool("editing", "suggest", AGENT_TRANSPORTS, title="Rename a symbol", effect=Effect.REWRITES)
async def trl_rename(call: ToolCall, args: RenameArguments) -> Json:
    """Renames a character, object, event, scene, tag or rule wherever it is used, as one edit. Prose and
    comments stay as they are, and a name that is taken is refused. On the local channel it also changes
    every file that shares the name by an import; a web agent can rename only what one story holds."""
    room = await call.connect()
    engine_arguments, texts = args.model_dump(exclude_none=True), {}
    if call.transport == "local":
        names = [args.symbol.strip(), args.new_name.strip()]
        texts = (await call.connector.request(ListFiles(containing=[*names, *_LINK_KEYWORDS]))).texts
        name_pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")
        other_texts = {
            file: _reduce_to_relevant_text(text, name_pattern)
            for file, text in texts.items()
            if file != call.connector.file
        }
        engine_arguments["folder"] = pack_json(other_texts)
    rename = await fetch_engine_edits(room, "rename_everywhere", engine_arguments)
    texts[rename["path"]] = (await room.read_document()).text
    use_counts = Counter(edit["path"] for edit in rename["edits"])
    if other_files := sorted(use_counts.keys() - texts.keys()):
        message = f"Nothing was changed: the name is also in {', '.join(other_files)}, which you cannot edit."
        raise AppError("other_files", message)
    changes = build_file_changes(rename["edits"], texts)
    reason = f"Renamed {rename['name']} to {rename['new_name']}"
    if call.transport == "local":
        outcomes = (await call.connector.request(EditFiles(changes=changes, reason=reason))).answers
    else:
        [(file, items)] = changes.items()
        outcomes = {file: await room.request(Edit(changes=items, key=uuid4().hex, reason=reason))}
    result = {key: rename[key] for key in ("name", "new_name", "kind")}
    result["uses"] = dict(use_counts)
    if proposals := {
        file: outcome.proposal for file, outcome in outcomes.items() if isinstance(outcome, Proposed)
    }:
        result |= {
            "proposals": proposals,
            "note": "Each file is unchanged until a writer accepts its proposal.",
        }
    return result


def _reduce_to_relevant_text(text: str, names: re.Pattern[str]) -> str:
    if names.search(text):
        return text
    return "\n".join(line for line in text.split("\n") if line.lstrip().startswith(_LINK_KEYWORDS))
