"""The settings editor's tabs, and the rows of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from troperoom_mcp.settings.keys import APPROVALS, SELECTED_MODEL, Key, get_field, mask_secrets
from troperoom_mcp.settings.merged import MergedSettings
from troperoom_mcp.settings.report import format_untrusted_keys
from troperoom_mcp.settings.schema import ModelEntry, get_tool_groups
from troperoom_mcp.tools.catalogue import TOOLS

Changes = dict[Key, Any]
_DISABLED_GROUPS, _DISABLED_TOOLS = ("toolPolicy", "disabledMiddleware"), ("toolPolicy", "disabledTools")
_AUXILIARY_GROUPS, _AUXILIARY_TOOLS = ("toolPolicy", "auxiliaryMiddleware"), ("toolPolicy", "auxiliaryTools")


@dataclass(frozen=True)
class Row:
    label: str
    value: str
    explanation: str
    key: Key
    action: Changes | Literal["edit_value", "add_model", "trust", "nothing"]
    """The changes that the Space key saves, or the name of the action that it starts."""


@dataclass(frozen=True)
class Tab:
    title: str
    about: str
    rows: Callable[[MergedSettings], Iterator[Row]]


def _build_setting_row(merged: MergedSettings, *key: str, indent: str = "") -> Row:
    field = get_field(key)
    value = merged.values.get(key, field.default)
    if isinstance(value, bool):
        return Row(indent + key[-1], "on" if value else "off", field.description, key, {key: not value})
    text = "" if value is None else str(mask_secrets(key, value))
    return Row(indent + key[-1], text, field.description, key, "edit_value")


def _toggle_name(names: list[str], name: str) -> list[str]:
    return [other for other in names if other != name] if name in names else [*names, name]


def _build_model_rows(merged: MergedSettings) -> Iterator[Row]:
    for name in merged.settings.models:
        state = "selected" if name == merged.settings.selected_model else ""
        explanation = "Space makes this the model that the agent starts with. Delete removes it."
        yield Row(name, state, explanation, ("models", name), {SELECTED_MODEL: name})
        yield from (
            _build_setting_row(merged, "models", name, key, indent="  ")
            for key in ModelEntry.get_fields_by_key()
        )
    yield Row(
        "Add a model…",
        "",
        "Any server with OpenAI's chat completions and tool calls.",
        ("models",),
        "add_model",
    )


def _build_capability_rows(merged: MergedSettings) -> Iterator[Row]:
    policy = merged.settings.tool_policy
    for group, names in get_tool_groups().items():
        is_off = group in policy.disabled_middleware
        changes: Changes = {_DISABLED_GROUPS: _toggle_name(policy.disabled_middleware, group)}
        yield Row(
            group,
            "off" if is_off else "on",
            f"The whole group: {', '.join(names)}.",
            _DISABLED_GROUPS,
            changes,
        )
        for name in names if not is_off else ():
            state = "off" if name in policy.disabled_tools else "on"
            changes = {_DISABLED_TOOLS: _toggle_name(policy.disabled_tools, name)}
            yield Row(f"  {name}", state, TOOLS[name].description, _DISABLED_TOOLS, changes)


def _build_approval_rows(merged: MergedSettings) -> Iterator[Row]:
    next_approval = {None: "ask", "ask": "approve", "approve": "deny", "deny": "ask"}
    for tool in sorted(TOOLS.values(), key=lambda tool: tool.permission == "read"):
        key, approval = (*APPROVALS, tool.name), merged.settings.tool_policy.approvals.get(tool.name)
        default_label = "not set (reads)" if tool.permission == "read" else "not set (writes)"
        yield Row(tool.name, approval or default_label, tool.description, key, {key: next_approval[approval]})


def _build_lazy_tool_rows(merged: MergedSettings) -> Iterator[Row]:
    yield from (
        _build_setting_row(merged, "toolPolicy", key)
        for key in ("toolSearch", "toolSearchModel", "toolSearchLimit")
    )
    groups = get_tool_groups()
    auxiliary = {name for name in TOOLS if merged.settings.tool_policy.is_auxiliary(name)}

    def build_changes(auxiliary_names: set[str]) -> Changes:
        full_groups = [group for group, names in groups.items() if auxiliary_names.issuperset(names)]
        single_tools = [
            name for name, tool in TOOLS.items() if name in auxiliary_names and tool.group not in full_groups
        ]
        return {_AUXILIARY_GROUPS: full_groups, _AUXILIARY_TOOLS: single_tools}

    for group, names in groups.items():
        is_auxiliary = auxiliary.issuperset(names)
        state = "auxiliary" if is_auxiliary else "core" if auxiliary.isdisjoint(names) else "mixed"
        toggled = auxiliary - set(names) if is_auxiliary else auxiliary | set(names)
        yield Row(
            group, state, f"The whole group: {', '.join(names)}.", _AUXILIARY_GROUPS, build_changes(toggled)
        )
        for name in names:
            state = "auxiliary" if name in auxiliary else "core"
            yield Row(
                f"  {name}",
                state,
                TOOLS[name].description,
                _AUXILIARY_TOOLS,
                build_changes(auxiliary ^ {name}),
            )


def _build_trust_rows(merged: MergedSettings) -> Iterator[Row]:
    state = "trusted" if merged.trusted else "not trusted" if merged.untrusted_keys else "needs no trust"
    explanation = f"{merged.project_path}. Space gives or withdraws trust."
    yield Row(
        "This project's file",
        state,
        explanation,
        (),
        "trust" if merged.untrusted_keys or merged.trusted else "nothing",
    )
    for (key, reason), line in zip(merged.untrusted_keys.items(), format_untrusted_keys(merged), strict=True):
        yield Row(f"  {key[-1]}", f"ignored: {reason}", line.strip(), (), "nothing")


TABS = (
    Tab(
        "Models",
        "The models that the built-in agent can use. A hosted one is sent your story and costs money; one on "
        "this computer is private and slower. Give a key as $VARIABLE to keep it out of the file.",
        _build_model_rows,
    ),
    Tab(
        "Capabilities",
        "A tool that is off is neither listed nor callable. That shortens every prompt, and the assistant "
        "must do without it. Nothing here grants what the host has not allowed.",
        _build_capability_rows,
    ),
    Tab(
        "Approvals",
        "ask shows you each call first: safer, but you must be there. approve never asks, and deny always "
        "refuses. Where none is set, the built-in agent asks before it writes, and other assistants follow "
        "their own rules.",
        _build_approval_rows,
    ),
    Tab(
        "Lazy tools",
        "Core tools are sent with every prompt. Auxiliary ones cost nothing until the model searches, "
        "which takes a step and which small models may forget. Turn it off if answers get worse.",
        _build_lazy_tool_rows,
    ),
    Tab(
        "Trust",
        "Someone else may have written a project's file. Until you trust it, it cannot add a model, redirect "
        "your keys or loosen your policy. Trust ends when anyone else changes it.",
        _build_trust_rows,
    ),
)
