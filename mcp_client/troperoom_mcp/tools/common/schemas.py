"""JSON Schemas in the plain subset that every assistant accepts: no references and no unions."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from troperoom_protocol.messages import Json


class _PortableSchemaGenerator(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def union_schema(self, schema: core_schema.UnionSchema) -> JsonSchemaValue:
        # Gemini refuses the whole tool list if `anyOf` has a sibling key, such as `description`.
        choices = super().union_schema(schema)["anyOf"]
        if {choice.get("type") for choice in choices} != {"string", "integer"}:
            raise TypeError(f"The only union that an argument can have is `str | int`, not {choices}.")
        return {"type": "string"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def update_with_validations(
        self, json_schema: JsonSchemaValue, core_schema: core_schema.CoreSchema, mapping: dict[str, str]
    ) -> None:
        # llama.cpp unrolls `maxLength` into its grammar, and with a large value it cannot parse any call.
        keywords = {core_key: json_key for core_key, json_key in mapping.items() if core_key != "max_length"}
        super().update_with_validations(json_schema, core_schema, keywords)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        # A class's name and docstring are for programmers.
        return {k: v for k, v in super().model_schema(schema).items() if k not in ("title", "description")}


def build_portable_schema(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema(schema_generator=_PortableSchemaGenerator)
    definitions = schema.pop("$defs", {})

    def inline_references(node: Any) -> Any:
        if isinstance(node, list):
            return [inline_references(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: inline_references(value) for key, value in (target | node).items() if key != "$ref"}

    return dict(inline_references(schema))
