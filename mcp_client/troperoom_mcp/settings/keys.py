"""Settings as single values, each under a key such as ("toolPolicy", "approvals", "trl_edit")."""

import json
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any, get_args

from troperoom_mcp.settings.schema import ModelEntry, Settings, ToolPolicy
from troperoom_mcp.settings.variables import VARIABLE
from troperoom_protocol.messages import Json

Key = tuple[str, ...]
APPROVALS: Key = ("toolPolicy", "approvals")
SELECTED_MODEL: Key = ("selectedModel",)


def flatten_settings(data: Json, prefix: Key = ()) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for name, value in data.items():
        key = (*prefix, name)
        flat |= flatten_settings(value, key) if isinstance(value, dict) else {key: value}
    return flat


def nest_settings(flat: Mapping[Key, Any]) -> Json:
    data: Json = {}
    for (*sections, name), value in flat.items():
        section = data
        for step in sections:
            section = section.setdefault(step, {})
        section[name] = value
    return data


def format_key(key: Key) -> str:
    return ".".join(key)


def parse_key(text: str, models: Container[str]) -> Key:
    """Split a dotted key. A model's name may contain dots, so only the last dot can start its field."""
    section, _, rest = text.partition(".")
    if section != "models" or not rest:
        return tuple(text.split("."))
    name, _, field = rest.rpartition(".")
    return ("models", name, field) if name and rest not in models else ("models", rest)


def get_field(key: Key) -> Any:
    """Return the schema's FieldInfo for `key`, or None."""
    match key:
        case ("models", _, name):
            return ModelEntry.get_fields_by_key().get(name)
        case ("toolPolicy", name):
            return ToolPolicy.get_fields_by_key().get(name)
        case (name,):
            return Settings.get_fields_by_key().get(name)
    return None


def parse_value(key: Key, text: str) -> Any:
    """Parse typed `text` by the type of `key`: a string as is, a list as `a,b`, and anything else as JSON."""
    field = get_field(key)
    annotations = (field.annotation, *get_args(field.annotation)) if field else ()
    if field and field.annotation == str | None:
        return text.strip()
    with suppress(ValueError):
        return json.loads(text)
    if any(getattr(annotation, "__origin__", None) is list for annotation in annotations):
        return re.findall(r"[^,\s]+", text)
    return text


def mask_secrets(key: Key, value: Any) -> Any:
    """Return `value` with a literal API key, or the credentials in a URL, replaced by "(hidden)"."""
    if not isinstance(value, str):
        return value
    if key[-1] == "apiKey" and contains_secret(value):
        return "(hidden)"
    return re.sub(r"(?<=://)[^/@]+@", "(hidden)@", value) if key[-1] == "baseURL" else value


def contains_secret(api_key: str) -> bool:
    variable = VARIABLE.fullmatch(api_key)
    return bool(variable["default"] if variable else api_key)


def sanitize_text(text: str) -> str:
    """Replace control characters, bidirectional overrides and surrogates, which could corrupt a terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", text)
