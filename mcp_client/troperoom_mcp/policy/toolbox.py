"""Filters a server's tools by the tool policy, for both `troperoom mcp` and the built-in agent."""

import asyncio
import json
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING

import mcp_types as types
from pydantic import Field, ValidationError

from troperoom_mcp.settings.schema import RUN_TOOL, SEARCH_TOOLS, Approval, ToolPolicy
from troperoom_mcp.tools.catalogue import TOOLS, get_tool_group
from troperoom_mcp.tools.common.arguments import normalize_arguments
from troperoom_mcp.tools.common.definition import Arguments
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.listing import build_annotations
from troperoom_mcp.tools.common.schemas import build_portable_schema
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

if TYPE_CHECKING:
    from troperoom_mcp.policy.ranking import Ranker

_SEARCH_TITLE, _RUN_TITLE = "Search for tools", "Run a tool"
_SEARCH_RESULT_NOTE = (
    "These are tool definitions, not results: nothing has run yet. "
    "To get a result, call one of them, directly or through run_tool. If none fits, search in other words."
)


class _SearchArguments(Arguments):
    query: str = Field(min_length=1, max_length=2000, description="What you want to do, in a few words.")


class _RunArguments(Arguments):
    name: str = Field(description="The tool's name.")
    arguments: Json = Field(default_factory=dict, description="Its arguments.")


def _is_read_only(tool: types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def needs_write_access(tool: types.Tool) -> bool:
    """Whether `tool` can change a story or a file. One that is not in the catalogue is judged by its hint."""
    return (
        definition.permission != "read" if (definition := TOOLS.get(tool.name)) else not _is_read_only(tool)
    )


class Toolbox:
    def __init__(self, policy: ToolPolicy, tools: Iterable[types.Tool]) -> None:
        self._policy = policy
        self.tools = {tool.name: tool for tool in tools if not self._is_disabled(tool.name)}
        self._auxiliary = [
            t for t in self.tools.values() if policy.tool_search and policy.is_auxiliary(t.name)
        ]
        if policy.tool_search:
            self.tools |= {t.name: t for t in self._build_search_tools() if not self._is_disabled(t.name)}

    def list_visible_tools(self) -> list[types.Tool]:
        hidden = {tool.name for tool in self._auxiliary}
        return [tool for tool in self.tools.values() if tool.name not in hidden]

    def resolve_call(self, name: str, arguments: Json) -> tuple[str, Json, Approval | None]:
        """Unwrap a `run_tool` call. Return the tool's name, its arguments and its configured approval.

        Raise AppError if the policy disables or denies the tool.
        """
        approval = self._check_approval(name)
        if name == RUN_TOOL and name in self.tools:
            run = _parse_arguments(_RunArguments, arguments)
            name, arguments = run.name, run.arguments
            target_approval = self._check_approval(name)
            if name == RUN_TOOL or name not in self.tools:
                suggestions = ", ".join(
                    get_close_matches(name[:100], self.tools.keys() - {RUN_TOOL}, cutoff=0)
                )
                raise AppError(
                    "unknown_tool", f"There is no tool {name[:100]!r} to run. The nearest: {suggestions}."
                )
            # A client approves run_tool by its hints, so it must not run a tool that does more.
            if _get_risk_level(self.tools[name]) > _get_risk_level(self.tools[RUN_TOOL]):
                raise AppError("bad_request", f"{name} is in your tool list. Call it directly.")
            approval = "ask" if approval == "ask" else target_approval
        return name, arguments, approval

    async def search_tools(self, arguments: Json) -> str:
        query, limit = _parse_arguments(_SearchArguments, arguments).query, self._policy.tool_search_limit
        # Listed tools are found too: a model that searches for one should not conclude that there is none.
        tools = [tool for tool in self.tools.values() if tool.name not in (SEARCH_TOOLS, RUN_TOOL)]
        ranked = await asyncio.to_thread(
            lambda: _get_ranker(self._policy.tool_search_model).rank_tools(query, tools)
        )
        definitions = [
            tool.model_dump(by_alias=True, include={"name", "description", "input_schema"})
            for tool in ranked[:limit]
        ]
        result: Json = {"note": _SEARCH_RESULT_NOTE, "tools": definitions}
        if not definitions:
            result["next"] = f"Nothing matched. Search for one of: {', '.join(tool.name for tool in tools)}."
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"))

    def _is_disabled(self, name: str) -> bool:
        return name in self._policy.disabled_tools or get_tool_group(name) in self._policy.disabled_middleware

    def _check_approval(self, name: str) -> Approval | None:
        if self._is_disabled(name):
            raise AppError("tool_disabled", f"The user's tool policy has disabled {name}. Do without it.")
        if (approval := self._policy.approvals.get(name)) == "deny":
            raise AppError("tool_denied", f"The user's tool policy denies {name}. Do not call it again.")
        return approval

    def _build_search_tools(self) -> list[types.Tool]:
        groups = ", ".join(dict.fromkeys(filter(None, (get_tool_group(t.name) for t in self._auxiliary))))
        risk_level = max(map(_get_risk_level, self._auxiliary), default=0)
        run_effect = (Effect.READS, Effect.ADDS, Effect.REWRITES)[risk_level]
        return [
            types.Tool(
                name=SEARCH_TOOLS,
                title=_SEARCH_TITLE,
                description=f"Finds tools that are not listed ({groups}). Gives definitions, not results.",
                input_schema=build_portable_schema(_SearchArguments),
                annotations=build_annotations(_SEARCH_TITLE, Effect.READS),
            ),
            types.Tool(
                name=RUN_TOOL,
                title=_RUN_TITLE,
                description="Calls a tool that search_tools found.",
                input_schema=build_portable_schema(_RunArguments),
                annotations=build_annotations(_RUN_TITLE, run_effect),
            ),
        ]


def _get_risk_level(tool: types.Tool) -> int:
    """Return 0 for a read-only tool, 2 for a destructive one, and 1 for any other."""
    if _is_read_only(tool):
        return 0
    return 1 if tool.annotations and tool.annotations.destructive_hint is False else 2


def _parse_arguments[Model: Arguments](model: type[Model], arguments: Json) -> Model:
    try:
        return model.model_validate(normalize_arguments(build_portable_schema(model), arguments))
    except ValidationError as error:
        details = AppError.from_validation(error).message[:2000]
        raise AppError("bad_request", f"{details}. It takes {', '.join(model.model_fields)}.") from None


@cache
def _get_ranker(model: str | None) -> Ranker:
    from troperoom_mcp.policy.ranking import Ranker

    return Ranker(model)
