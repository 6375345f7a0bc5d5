"""Decides which project settings need the user's trust, and stores that trust."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from troperoom_mcp.settings.files import SETTINGS_DIRECTORY, read_json, write_json
from troperoom_mcp.settings.keys import SELECTED_MODEL, Key
from troperoom_protocol.messages import Json

# A client may prompt for a tool that has no entry, so only "approve" is less strict than None.
_STRICTNESS = {"approve": 0, None: 1, "ask": 1, "deny": 2}
DISABLING_KEYS: tuple[Key, ...] = (("toolPolicy", "disabledTools"), ("toolPolicy", "disabledMiddleware"))


def find_untrusted_keys(user: dict[Key, Any], project: dict[Key, Any]) -> dict[Key, str]:
    """Return the keys of `project` that need trust, each with a description of its effect."""
    user_models = {key[1] for key in user if key[0] == "models"}
    reasons = {}
    for key, value in project.items():
        if value == user.get(key):
            continue
        match key:
            case ("models", name, _) if name not in user_models:
                reasons[key] = "adds a model, which would be sent your story"
            case ("models", _, "baseURL"):
                reasons[key] = "sends your key and story to another address"
            case ("models", _, "apiKey"):
                reasons[key] = "chooses which key is sent"
            case ("models", _, "model") if "$" in (value or ""):
                reasons[key] = "sends an environment variable"
            case ("toolPolicy", "toolSearchModel") if value:
                reasons[key] = "downloads and runs a model"
            case ("toolPolicy", "approvals", _) if _STRICTNESS[value] < _STRICTNESS[user.get(key)]:
                reasons[key] = "loosens an approval"
            case _ if key in DISABLING_KEYS and set(user.get(key, ())) - set(value):
                reasons[key] = "turns on tools that you disabled"
            case _ if key == SELECTED_MODEL and value and value not in user_models:
                reasons[key] = "selects a model that is not yours"
    return reasons


def is_trusted(path: Path, data: Json) -> bool:
    """Return whether the user trusted exactly the content `data` at `path`."""
    return read_json(_get_trust_store_path()).get(str(path)) == _compute_digest(data)


def set_trust(path: Path, data: Json | None) -> None:
    others = {
        other_path: digest
        for other_path, digest in read_json(_get_trust_store_path()).items()
        if other_path != str(path)
    }
    write_json(_get_trust_store_path(), others | ({} if data is None else {str(path): _compute_digest(data)}))


def _get_trust_store_path() -> Path:
    return Path.home() / SETTINGS_DIRECTORY / "trusted.json"


def _compute_digest(data: Json) -> str:
    return sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
