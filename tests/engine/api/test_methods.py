import subprocess
import sys
from inspect import Parameter, signature
from typing import get_origin, get_type_hints

import pytest
from pydantic import TypeAdapter

from scripts.generate_types import build_engine_methods_type
from trl_engine.api.methods import METHODS


@pytest.mark.parametrize("name", METHODS)
def test_the_table_matches_the_signature_of_each_method(name):
    method = METHODS[name]
    function = method.import_function()
    assert get_type_hints(function)["return"] is method.result
    _, *parameters = signature(function).parameters.values()

    def list_parameter_names(hints):
        types = {key: str if str | int == hint else get_origin(hint) or hint for key, hint in hints.items()}
        return set(method.validate_arguments({key: value_type() for key, value_type in types.items()}))

    assert list_parameter_names({**method.required, **method.optional}) == {p.name for p in parameters}
    assert list_parameter_names(method.required) == {
        p.name for p in parameters if p.default is Parameter.empty
    }


def test_the_table_gives_a_json_schema_of_all_methods():
    schema = TypeAdapter(build_engine_methods_type()).json_schema()
    assert schema["properties"].keys() == METHODS.keys()
    assert schema["$defs"]["QueryParams"]["required"] == ["pattern"]
    assert schema["$defs"]["QueryMethod"]["properties"]["result"] == {"$ref": "#/$defs/QueryResult"}


def test_validating_a_story_imports_neither_the_evaluator_nor_a_library():
    script = """
import sys, trl_engine
workspace = trl_engine.Workspace()
workspace.set_story("story.trl", 'dialog(text="Hello")')
workspace.call("validate")
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"trl_engine.evaluation", "trl_engine.analyses", "pydantic", "yaml"} & set(modules)
