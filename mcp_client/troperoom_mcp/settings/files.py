"""Reads, validates and atomically replaces one settings file."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from troperoom_mcp.settings.keys import sanitize_text
from troperoom_mcp.settings.schema import Settings
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

SETTINGS_DIRECTORY = ".troperoom"
_MAX_BYTES = 1_000_000


class SettingsError(AppError):
    def __init__(self, path: Path, *causes: str) -> None:
        super().__init__("bad_settings", sanitize_text("\n".join(f"{path}: {cause}" for cause in causes)))


def read_json(path: Path) -> Json:
    """Return the JSON object in `path`, or {} if the file is missing or empty."""
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
        if len(raw) > _MAX_BYTES:
            raise ValueError("the file is larger than 1 MB")
        data = json.loads(raw, object_pairs_hook=_reject_duplicate_keys) if raw.strip() else {}
    except FileNotFoundError, NotADirectoryError:
        return {}
    except json.JSONDecodeError as error:
        raise SettingsError(
            path,
            f"line {error.lineno}, column {error.colno}: {error.msg}. "
            'JSON takes straight "double quotes", no comments and no comma before a closing bracket.',
        ) from None
    except UnicodeDecodeError:
        raise SettingsError(path, "the file is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise SettingsError(path, "the file is nested too deeply") from None
    except OSError as error:
        raise SettingsError(path, error.strerror or str(error)) from None
    except ValueError as error:
        raise SettingsError(path, str(error)) from None
    if not isinstance(data, dict):
        raise SettingsError(path, "the file must hold one JSON object: { … }")
    return data


def validate_settings(path: Path, data: Json) -> Json:
    """Return `data` if it is valid as settings. Errors never quote a value, which may be an API key."""
    try:
        if data:
            Settings.model_validate(data)
    except ValidationError as error:
        causes = []
        for detail in error.errors()[:10]:
            key = ".".join(str(part) for part in detail["loc"] if part != "[key]")
            is_object = detail["type"] in ("model_type", "dict_type")
            cause = "Input should be an object" if is_object else detail["msg"].removeprefix("Value error, ")
            causes.append(f"{key}: {cause}" if key else cause)
        raise SettingsError(path, *causes) from None
    return data


def write_json(path: Path, data: Json) -> None:
    """Replace `path` atomically with a file that only its owner can read."""
    with tempfile.NamedTemporaryFile("wb", dir=path.parent, suffix=".tmp", delete=False) as temporary_file:
        temporary_file.write(json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")
    Path(temporary_file.name).replace(path)


@contextmanager
def lock_settings() -> Iterator[None]:
    """Hold the inter-process lock that makes a read and a write of the settings atomic."""
    from filelock import FileLock

    directory = Path.home() / SETTINGS_DIRECTORY
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(directory / "settings.lock"):
        yield


def _reject_duplicate_keys(pairs: list[tuple[str, object]]) -> Json:
    data: Json = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"the key {key[:100]!r} appears twice in one object. Keep one.")
        data[key] = value
    return data
