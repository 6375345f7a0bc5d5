"""Merges the user's and the project's settings, and records the source of each value."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from troperoom_mcp.settings import trust
from troperoom_mcp.settings.files import (
    SETTINGS_DIRECTORY,
    SettingsError,
    lock_settings,
    read_json,
    validate_settings,
    write_json,
)
from troperoom_mcp.settings.keys import (
    SELECTED_MODEL,
    Key,
    contains_secret,
    flatten_settings,
    format_key,
    nest_settings,
    sanitize_text,
)
from troperoom_mcp.settings.schema import ModelEntry, Settings, ToolPolicy
from troperoom_mcp.settings.variables import expand_variables
from troperoom_protocol.errors import AppError

Scope = Literal["user", "project"]

_NO_MODEL = """No model is set up. For a hosted one:
  troperoom config set models.main.baseURL https://api.openai.com/v1
  troperoom config set models.main.model MODEL_ID
  troperoom config set models.main.apiKey '$OPENAI_API_KEY'
A server on this computer needs only its address, such as http://127.0.0.1:8080/v1."""


def get_settings_path(scope: Scope) -> Path:
    """Return the settings file of `scope`. The project is the working directory."""
    if scope == "user":
        return (Path.home() / SETTINGS_DIRECTORY / "settings.json").resolve()
    # Not resolved, so that a write replaces a symlink in a project and does not follow it.
    return Path.cwd() / SETTINGS_DIRECTORY / "settings.json"


class MergedSettings:
    """A snapshot of both settings files. Variables in a value are expanded only when it is used."""

    def __init__(self) -> None:
        self.user_path, self.project_path = get_settings_path("user"), get_settings_path("project")
        self.has_project = self.project_path.resolve() != self.user_path
        user = flatten_settings(validate_settings(self.user_path, read_json(self.user_path)))
        self._project = (
            validate_settings(self.project_path, read_json(self.project_path)) if self.has_project else {}
        )
        self.project = flatten_settings(self._project)
        self.untrusted_keys = trust.find_untrusted_keys(user, self.project)
        """The project's keys that are ignored until the user trusts the file, each with the reason."""
        self.trusted = bool(self._project) and trust.is_trusted(self.project_path, self._project)
        if self.trusted:
            self.untrusted_keys = {}
        applied = {key: value for key, value in self.project.items() if key not in self.untrusted_keys}
        self.values = user | applied
        self.sources = dict.fromkeys(user, self.user_path) | dict.fromkeys(applied, self.project_path)
        for key in self.untrusted_keys.keys() & trust.DISABLING_KEYS:
            self.values[key] = list(dict.fromkeys(user[key] + self.project[key]))

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(nest_settings(self.values))

    def describe_untrusted_keys(self) -> str | None:
        if not self.untrusted_keys:
            return None
        keys = sanitize_text(", ".join(map(format_key, self.untrusted_keys)))
        return f"Ignored in {self.project_path} until you run `troperoom config trust`: {keys}"

    def get_expanded_value(self, *key: str) -> str | None:
        value = self.values.get(key)
        try:
            return None if value is None else expand_variables(value).strip()
        except ValueError as error:
            raise self._build_error(key, str(error)) from None

    def resolve_policy(self) -> ToolPolicy:
        policy = self.settings.tool_policy
        model = self.get_expanded_value("toolPolicy", "toolSearchModel") if policy.tool_search else None
        return policy.model_copy(update={"tool_search_model": model})

    def choose_model_name(self, requested_name: str | None = None) -> str:
        """Return `requested_name`, else `selectedModel`, else the name of the only model."""
        names = list(self.settings.models)
        if not names:
            raise AppError("no_model", _NO_MODEL)
        name = (
            requested_name
            or self.get_expanded_value(*SELECTED_MODEL)
            or (names[0] if len(names) == 1 else None)
        )
        if name in names:
            return str(name)
        choices = f"Choose from: {', '.join(names)}."
        if requested_name:
            raise AppError("no_model", f"There is no model {requested_name!r}. {choices}")
        if name:
            raise self._build_error(SELECTED_MODEL, f"`models` has no such entry. {choices}")
        raise AppError("no_model", f"Name a model with --model, or set selectedModel. {choices}")

    def resolve_model(self, name: str) -> ModelEntry:
        """Return the entry `name` with its variables expanded. It may contain a secret: never save it."""
        url, model, api_key = (
            self.get_expanded_value("models", name, key) for key in ("baseURL", "model", "apiKey")
        )
        if not (url or "").startswith(("http://", "https://")):
            cause = "the endpoint's address is needed, starting with http:// or https://"
            raise self._build_error(("models", name, "baseURL"), cause)
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise self._build_error(("models", name, "apiKey"), "a key is one line of plain ASCII")
        update = {"base_url": url, "model": model or name, "api_key": api_key}
        return self.settings.models[name].model_copy(update=update)

    def get_default_scope(self, key: Key) -> Scope:
        """Return "project" for a policy key or a key that the project's file sets, and otherwise "user"."""
        from_project = any(
            k[: len(key)] == key and self.sources.get(k) == self.project_path for k in self.project
        )
        return "project" if self.has_project and (from_project or key[0] == "toolPolicy") else "user"

    def describe_save(self, path: Path, keys: Collection[Key]) -> str:
        """Return a message that says whether `keys`, just saved to `path`, take effect."""
        if path == self.project_path and self.untrusted_keys.keys() & keys:
            return f"Saved to {path}, but ignored until you run `troperoom config trust`."
        for key in keys:
            if self.sources.get(key, path) != path:
                return f"Saved to {path}, but the value in {self.sources[key]} applies."
        return f"Saved to {path}."

    def set_project_trust(self, trusted: bool = True) -> None:
        """Trust the project file's content in this snapshot, so that a later change is not trusted unseen."""
        with lock_settings():
            trust.set_trust(self.project_path, self._project if trusted else None)

    def _build_error(self, key: Key, cause: str) -> SettingsError:
        sibling_sources = (path for other, path in self.sources.items() if other[:-1] == key[:-1])
        return SettingsError(self.sources.get(key) or next(sibling_sources), f"{format_key(key)}: {cause}")


def update_settings(scope: Scope, changes: dict[Key, Any]) -> Path:
    """Apply `changes` to the file of `scope` and return its path. None removes a key; others are kept."""
    path = get_settings_path(scope)
    in_project = scope == "project" and path != get_settings_path("user")
    with lock_settings():
        values = flatten_settings(read_json(path))
        try:
            # The user's own change is trusted, unless the file already has untrusted keys.
            was_fully_trusted = in_project and not MergedSettings().untrusted_keys
        except SettingsError:
            was_fully_trusted = False
        for key, value in changes.items():
            new_values = {} if value is None else flatten_settings({key[-1]: value}, key[:-1])
            values = {
                k: v for k, v in values.items() if k in new_values or not _keys_overlap(k, key)
            } | new_values
            if in_project and any(
                k[-1] == "apiKey" and contains_secret(str(v)) for k, v in new_values.items()
            ):
                raise SettingsError(
                    path,
                    f"{format_key(key)}: a project's file gets shared. "
                    "Give a $VARIABLE, or use your own file.",
                )
        data = validate_settings(path, nest_settings(values))
        path.parent.mkdir(exist_ok=True)
        write_json(path, data)
        if was_fully_trusted and MergedSettings().untrusted_keys:
            trust.set_trust(path, data)
    return path


def _keys_overlap(one: Key, other: Key) -> bool:
    return one[: len(other)] == other[: len(one)]
