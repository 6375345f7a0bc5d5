"""The wheel of `troperoom-mcp`, its address on the relay, and its command line."""

import ast
import hashlib
import io
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from starlette.applications import Starlette
from starlette.testclient import TestClient
from typer.main import get_command

from troperoom.cli import app
from troperoom_mcp.cli import build_parser
from troperoom_mcp.version import REQUIRES_PYTHON, VERSION
from troperoom_relay.extensions import client_wheel

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((directory / "pyproject.toml").read_text())["project"]
    for directory in (ROOT, ROOT / "mcp_client")
)
# `mcp`, pydantic and fastembed require these.
TRANSITIVE_IMPORTS = {"anyio", "mcp_types", "pydantic_core", "huggingface_hub"}


def list_requirements(project):
    return {
        *project["dependencies"],
        *(requirement for extra in project["optional-dependencies"].values() for requirement in extra),
    }


def list_imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_both_distributions_agree_on_versions():
    assert FULL["version"] == VERSION
    assert FULL["requires-python"] == LIGHT["requires-python"] == REQUIRES_PYTHON
    assert list_requirements(LIGHT) <= list_requirements(FULL)


def test_the_wheel_holds_the_client_and_requires_exactly_what_it_imports(shared_relay):
    wheel_info = shared_relay.anonymous.get("/api/client-wheel").json()
    content = shared_relay.anonymous.get(wheel_info["path"]).content
    assert hashlib.sha256(content).hexdigest() == wheel_info["sha256"]
    wheel = zipfile.ZipFile(io.BytesIO(content))
    names, own_packages = wheel.namelist(), {"troperoom_mcp", "troperoom_protocol"}
    assert {name.partition("/")[0] for name in names} == own_packages | {f"troperoom_mcp-{VERSION}.dist-info"}
    assert not [name for name in names if name.endswith(".pyc")]
    modules = {module for name in names if name.endswith(".py") for module in list_imports(wheel.read(name))}
    packages = {module.partition(".")[0] for module in modules}
    for module in modules:
        if module.partition(".")[0] in own_packages:
            assert {f"{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py")} & set(names), (
                module
            )
    distributions = packages_distributions()
    third_party = packages - own_packages - sys.stdlib_module_names - TRANSITIVE_IMPORTS
    assert {distributions.get(package, [package])[0].lower() for package in third_party} == {
        Requirement(requirement).name for requirement in list_requirements(LIGHT)
    }


def test_the_address_changes_with_the_content(tmp_path, monkeypatch):
    monkeypatch.setattr(client_wheel, "STATIC", tmp_path)
    wheel = tmp_path / "client" / client_wheel.WHEEL_NAME
    wheel.parent.mkdir()
    http, paths = TestClient(Starlette(routes=client_wheel.ClientWheelExtension(None).create_routes())), []
    for content in (b"first", b"second"):
        wheel.write_bytes(content)
        paths.append(http.get("/api/client-wheel").json()["path"])
        response = http.get(paths[-1], follow_redirects=False)
        assert (response.content, "immutable" in response.headers["cache-control"]) == (content, True)
    assert paths[0] != paths[1]
    assert http.get(paths[0], follow_redirects=False).headers["location"] == paths[1]


def test_another_releases_wheel_is_refused_with_advice(shared_relay):
    response = shared_relay.anonymous.get("/client/0123456789abcdef/troperoom_mcp-0.0.1-py3-none-any.whl")
    assert response.status_code == 404
    assert "Copy the command again" in response.json()["error"]["message"]


def test_both_commands_take_the_same_options():
    expected = {parameter.name for parameter in get_command(app).commands["mcp"].params}
    assert vars(build_parser().parse_args([])).keys() - {"subcommand"} == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--join", "story.trl"], "argument --join: That is not an invite link"),
        (["--join", "a", "--file", "b"], "Give either --join or --file"),
        (
            ["--file", "-starts_with_a_dash", "--relay", "http://stories.example.org"],
            "must start with https://",
        ),
        (["--join"], "expected one argument"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, cause):
    command = [sys.executable, "-c", "from troperoom_mcp.cli import main; main()", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
