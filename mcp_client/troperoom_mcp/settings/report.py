"""Formats each effective setting with its source file."""

import json

from troperoom_mcp.settings.keys import Key, format_key, mask_secrets, sanitize_text
from troperoom_mcp.settings.merged import MergedSettings
from troperoom_mcp.settings.schema import ModelEntry, Section, ToolPolicy
from troperoom_protocol.messages import Json


def get_effective_values(merged: MergedSettings, prefix: Key = ()) -> dict[Key, Json]:
    """Return the value and source of each key under `prefix`, with secrets masked. A default has no
    source."""
    sections: list[tuple[Key, type[Section]]] = [
        (("models", name), ModelEntry) for name in merged.settings.models
    ]
    sections.append((("toolPolicy",), ToolPolicy))
    defaults = {
        (*section, name): field.default
        for section, model in sections
        for name, field in model.get_fields_by_key().items()
        if field.default not in (None, {})
    }
    return {
        key: {
            "value": mask_secrets(key, value),
            "source": str(merged.sources[key]) if key in merged.sources else None,
        }
        for key, value in sorted((defaults | merged.values).items())
        if key[: len(prefix)] == prefix
    }


def format_report(merged: MergedSettings, prefix: Key = ()) -> str:
    rows = [
        (f"{format_key(key)} = {_format_json(entry['value'])}", entry["source"] or "default")
        for key, entry in get_effective_values(merged, prefix).items()
    ]
    width = min(max((len(setting) for setting, _ in rows), default=0), 70)
    lines = [f"{setting:{width}}  ({source})" for setting, source in rows]
    if merged.untrusted_keys and not prefix:
        lines += ["", f"Ignored in {merged.project_path} until you run `troperoom config trust`:"]
        lines += format_untrusted_keys(merged)
    return sanitize_text("\n".join(lines))


def format_untrusted_keys(merged: MergedSettings) -> list[str]:
    """Return a line for each untrusted key. A `baseURL` is not masked: the user must see it to trust it."""
    lines = []
    for key, reason in merged.untrusted_keys.items():
        value = merged.project[key] if key[-1] == "baseURL" else mask_secrets(key, merged.project[key])
        lines.append(
            sanitize_text(f"  {format_key(key)} = {_format_json(value)}: {reason}").replace("\n", " ")
        )
    return lines


def _format_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
