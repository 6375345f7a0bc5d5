"""Normalises a call's arguments by the tool's schema, before anything else reads them.

Clients send null, "" or [] for optional arguments that they do not use, and arrays or objects as JSON text.
"""

from pydantic_core import from_json

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})
# "" is a value of the key's argument if the other is given: an empty `new` deletes `old`.
_EMPTY_STRING_COMPANIONS = {"new": "old"}
_CONTAINER_TYPES = {"array": list, "object": dict}


def normalize_arguments(schema: Json, arguments: Json, prefix: str = "") -> Json:
    """Return `arguments` with JSON text decoded and unused optional arguments removed, at every depth.

    Arguments that `schema` lacks are kept, for validation to name. `prefix` is the path of `arguments`.
    """
    properties, required = schema.get("properties", {}), schema.get("required", ())
    normalized = {}
    for name, value in arguments.items():
        if name in properties:
            value = _normalize_value(properties[name], value, prefix + name)
            if name not in required and _is_unused(name, value, arguments):
                continue
        normalized[name] = value
    return normalized


def _is_unused(name: str, value: object, siblings: Json) -> bool:
    if name in _EMPTY_STRING_COMPANIONS and siblings.get(_EMPTY_STRING_COMPANIONS[name]):
        return value is None
    return value in _EMPTY_VALUES


def _normalize_value(schema: Json, value: object, path: str) -> object:
    expected_type = schema.get("type", "string")
    if isinstance(value, str) and (expected_type != "string" or "enum" in schema):
        value = _decode_text(expected_type, value, path)
    if expected_type == "array" and isinstance(value, list):
        return [_normalize_value(schema["items"], item, f"{path}.{i}") for i, item in enumerate(value)]
    if expected_type == "object" and isinstance(value, dict):
        return normalize_arguments(schema, value, f"{path}.")
    return value


def _decode_text(expected_type: str, text: str, path: str) -> object:
    """Decode `text`, sent for an argument that is not free text. Validation converts other scalars."""
    if text.strip() in ("", "null"):
        return None
    if expected_type not in _CONTAINER_TYPES:
        return text
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        message = f"{path}: expected an {expected_type}, but got text that is not valid JSON ({error})."
        raise AppError("bad_request", message) from None
    return value if isinstance(value, _CONTAINER_TYPES[expected_type]) else text
