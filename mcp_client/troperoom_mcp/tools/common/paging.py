"""Splits long results into pages that fit every MCP client's limit."""

from typing import Annotated

from pydantic import Field

from troperoom_mcp.tools.common.definition import Arguments, Tool, ToolCall
from troperoom_mcp.tools.common.effects import Effect
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

PAGE_LENGTH = 45_000


class PagedArguments(Arguments):
    page: Annotated[int, Field(ge=1, description="Which page of a long answer.")] = 1


def _format_next_page_hint(page: int) -> str:
    return f"Call again with the same arguments and page={page + 1} for more."


def get_text_page(text: str, page: int, first_line: int = 1) -> str:
    """Return page `page` of `text`, split at line breaks if possible. A text that fits is returned as is."""
    page_starts = [0]
    while len(text) - page_starts[-1] > PAGE_LENGTH:
        limit = page_starts[-1] + PAGE_LENGTH
        page_starts.append(text.rfind("\n", page_starts[-1], limit) + 1 or limit)
    page_count = len(page_starts)
    if page > page_count:
        raise AppError("bad_request", f"There is no page {page}: the last is {page_count}.")
    if page_count == 1:
        return text
    start, end = [*page_starts, len(text)][page - 1 : page + 1]
    start_line = first_line + text.count("\n", 0, start)
    end_line = start_line + text.count("\n", start, end - 1)
    hint = f" {_format_next_page_hint(page)}" if page < page_count else ""
    return f"{text[start:end]}\n[Page {page} of {page_count}, lines {start_line}-{end_line}.{hint}]"


def add_next_page_hint(result: Json) -> Json:
    """Add a `next` field to a page of an engine's result, if more pages follow."""
    page = result.get("page", 1)
    return result | {"next": _format_next_page_hint(page)} if page < result.get("pages", 1) else result


def define_engine_tool(
    method: str, title: str, group: str, arguments: type[Arguments], description: str
) -> Tool:
    """Return the tool `trl_METHOD`, which passes its arguments to `method` of the host's engine."""

    async def forward_to_engine(call: ToolCall, args: Arguments) -> Json:
        engine_arguments = args.model_dump(exclude_none=True)
        page = engine_arguments.pop("page", 1)
        room = await call.connect()
        return add_next_page_hint(await room.call_engine(method, engine_arguments, page))

    return Tool(f"trl_{method}", title, description, arguments, forward_to_engine, group, Effect.READS)
