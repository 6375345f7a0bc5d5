"""The schema of a settings file. `troperoom config schema` prints it, with the classes' docstrings."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from troperoom_mcp.tools.catalogue import TOOLS, get_tool_group
from troperoom_protocol.messages import Json

Approval = Literal["ask", "approve", "deny"]
SEARCH_TOOLS, RUN_TOOL = "search_tools", "run_tool"
SUGGESTED_SEARCH_MODEL = "Xenova/all-MiniLM-L6-v2"

# Keys from other agents' settings files, each with the reason that it is unsupported.
_UNSUPPORTED_KEYS = {
    "sandbox": "there is no shell tool to sandbox",
    "sandboxImage": "there is no shell tool to sandbox",
    "coreMCPServers": "the agent has one MCP server",
}


def get_tool_groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for tool in TOOLS.values():
        groups.setdefault(tool.group, []).append(tool.name)
    return groups


def _require_known_name(name: str, known: Collection[str], kind: str) -> str:
    if name in known:
        return name
    suggestions = get_close_matches(name[:100], known, n=1)
    hint = f"Did you mean {suggestions[0]!r}?" if suggestions else f"Choose from: {', '.join(known)}."
    raise ValueError(f"there is no {kind} {name[:100]!r}. {hint}")


ToolName = Annotated[
    str, AfterValidator(lambda name: _require_known_name(name, [*TOOLS, SEARCH_TOOLS, RUN_TOOL], "tool"))
]
GroupName = Annotated[
    str, AfterValidator(lambda name: _require_known_name(name, get_tool_groups(), "tool group"))
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, alias_generator=to_camel, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def get_fields_by_key(cls) -> dict[str, Any]:
        """Return the fields, keyed by their names in the file."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: object) -> object:
        for key in data if isinstance(data, dict) else ():
            if key in _UNSUPPORTED_KEYS:
                raise ValueError(f"remove the key {key!r}: {_UNSUPPORTED_KEYS[key]}")
            _require_known_name(key, cls.get_fields_by_key(), "key")
        return data


class ModelEntry(Section):
    """A model at an OpenAI-compatible endpoint."""

    base_url: str | None = Field(
        default=None,
        alias="baseURL",
        description="The endpoint, such as https://api.openai.com/v1 or http://127.0.0.1:8080/v1. "
        "Your key and the story are sent there. Required.",
    )
    model: str | None = Field(
        default=None, description="The model's id at the endpoint. Default: the name of this entry."
    )
    api_key: str | None = Field(
        default=None, description="The key, best given as $VARIABLE. Without one, none is sent."
    )
    context_window: int = Field(
        default=32768,
        ge=1024,
        description="How many tokens the model holds. At 80%, older turns are summarised.",
    )
    max_tokens: int | None = Field(default=None, ge=1, description="The most tokens in one answer.")
    temperature: float | None = Field(default=None, ge=0, le=2, description="Higher is more varied.")
    top_p: float | None = Field(default=None, ge=0, le=1, description="Lower keeps to likelier words.")
    reasoning: bool = Field(
        default=False,
        description="A reasoning model is sent no temperature or topP, and gets maxTokens as "
        "max_completion_tokens.",
    )
    provider: str | None = Field(default=None, description="Who runs the model. A label in /model.")
    vision: bool = Field(
        default=False, description="Whether it reads images. No effect: stories are text only."
    )
    timeout_seconds: float = Field(
        default=120, gt=0, description="How long the endpoint may stay silent before it is asked again."
    )

    @field_validator("base_url")
    @classmethod
    def _validate_url(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://", "$")):
            raise ValueError("the address must start with http:// or https://")
        return url


class ToolPolicy(Section):
    """Narrows what the host allowed, for `troperoom mcp` and the built-in agent."""

    disabled_middleware: list[GroupName] = Field(
        default=[], description="Tool groups that are neither listed nor callable."
    )
    disabled_tools: list[ToolName] = Field(
        default=[], description="Tools that are neither listed nor callable."
    )
    approvals: dict[ToolName, Approval] = Field(
        default={}, description="For each tool: ask before each call, approve all calls, or deny them."
    )
    tool_search: bool = Field(
        default=False,
        description="Lazy tools: auxiliary tools leave the list, and the model finds them with search_tools.",
    )
    auxiliary_middleware: list[GroupName] | None = Field(
        default=None,
        description="Groups whose tools are auxiliary. With neither this nor auxiliaryTools, every tool but "
        "trl_read_document is.",
    )
    auxiliary_tools: list[ToolName] | None = Field(default=None, description="Single auxiliary tools.")
    tool_search_model: str | None = Field(
        default=None,
        description="An embedding model with ONNX weights, as a Hugging Face id or a folder, such as "
        f"{SUGGESTED_SEARCH_MODEL}. Without one, ranking is lexical.",
    )
    tool_search_limit: int = Field(default=5, ge=1, le=20, description="How many tools one search returns.")

    def is_auxiliary(self, name: str) -> bool:
        """Return whether the tool `name` is left out of the tool list while `tool_search` is on."""
        tools, groups = self.auxiliary_tools, self.auxiliary_middleware
        if tools is None and groups is None:
            return name != "trl_read_document"
        return name in (tools or ()) or get_tool_group(name) in (groups or ())


class Settings(Section):
    """Troperoom's settings for assistants."""

    json_schema: str | None = Field(default=None, alias="$schema", description="This schema, for editors.")
    models: dict[str, ModelEntry] = Field(
        default={}, description="Models, by the name that --model and /model use."
    )
    selected_model: str | None = Field(
        default=None, description="The model that the built-in agent starts with. /model sets it."
    )
    tool_policy: ToolPolicy = Field(default_factory=ToolPolicy)


def build_json_schema() -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Settings.model_json_schema()
