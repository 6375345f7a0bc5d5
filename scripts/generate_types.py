"""Prints the JSON Schemas and constants that web/build/types.js compiles to TypeScript."""

import importlib
import json
import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict, Union, get_origin, is_typeddict

from pydantic import BaseModel, TypeAdapter
from pydantic.alias_generators import to_pascal
from pydantic.json_schema import GenerateJsonSchema

ROOT = Path(__file__).resolve().parent.parent
# Type checkers accept only literal fields in the functional form of TypedDict.
build_typed_dict: Any = TypedDict


class SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """Omit field titles: each would become a TypeScript type of its own."""
        return False


def collect_public_types(module_names: list[str]) -> dict[str, Any]:
    """Return the modules' public models, TypedDicts and type aliases by name."""
    types = {}
    for module_name in module_names:
        for name, value in vars(importlib.import_module(module_name)).items():
            is_record = is_typeddict(value) or (isinstance(value, type) and issubclass(value, BaseModel))
            is_alias = get_origin(value) in (Literal, Annotated, Union, dict)
            # pydantic adds names such as "Request[Position]" to the module.
            is_public = name.isidentifier() and not name.startswith("_")
            if is_public and (is_alias or (is_record and value.__module__ == module_name)):
                types[name] = value
    return types


def build_schema(root_type: Any, types: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of `root_type`, with each of `types` under `$defs`."""
    inputs: Any = [(name, "serialization", TypeAdapter(hint)) for name, hint in types.items()]
    inputs.append((root_type.__name__, "serialization", TypeAdapter(root_type)))
    schemas, root = TypeAdapter.json_schemas(inputs, schema_generator=SchemaGenerator)
    definitions = {name: schema for (name, _), schema in schemas.items()} | root["$defs"]
    schema: dict[str, Any] = definitions.pop(root_type.__name__) | {"$defs": definitions}
    return schema


def build_protocol_module() -> dict[str, Any]:
    import troperoom_protocol
    from troperoom_protocol import errors, frames

    modules = pkgutil.walk_packages(troperoom_protocol.__path__, "troperoom_protocol.")
    types = collect_public_types([module.name for module in modules])
    methods = {
        model.method: build_typed_dict(f"{name}Method", {"params": model, "result": model.get_result_type()})
        for name, model in types.items()
        if hasattr(model, "method")
    }
    constants = {
        "MESSAGES": {code: message for code, (_, message) in errors.ERROR_DEFAULTS.items()},
        "CLOSE_CODES": {close.value: close.name for close in errors.Close},
        **{name: getattr(frames, name) for name in ("SUBPROTOCOL", "TEXT_NAME", "CONTROL")},
    }
    return {"schema": build_schema(build_typed_dict("Methods", methods), types), "constants": constants}


def build_engine_methods_type() -> Any:
    """Return a TypedDict of each engine method's `params` and `result`, which `TypeAdapter` accepts."""
    from trl_engine.api.methods import METHODS

    not_required: Any = NotRequired
    methods = {}
    for name, method in METHODS.items():
        optional = {key: not_required[hint] for key, hint in method.optional.items()}
        params = build_typed_dict(f"{to_pascal(name)}Params", {**method.required, **optional})
        methods[name] = build_typed_dict(
            f"{to_pascal(name)}Method", {"params": params, "result": method.result}
        )
    return build_typed_dict("EngineMethods", methods)


def build_engine_module() -> dict[str, Any]:
    types = collect_public_types(["trl_engine.results", "trl_engine.diff.results"])
    return {"schema": build_schema(build_engine_methods_type(), types), "constants": {}}


if __name__ == "__main__":
    sys.path[:0] = [str(ROOT / "protocol"), str(ROOT / "engine_wasm")]
    json.dump({"protocol": build_protocol_module(), "engine": build_engine_module()}, sys.stdout)
