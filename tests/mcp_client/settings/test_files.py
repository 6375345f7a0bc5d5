import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from troperoom_mcp.settings.merged import MergedSettings, update_settings
from troperoom_mcp.settings.schema import ModelEntry, ToolPolicy
from troperoom_mcp.settings.variables import expand_variables
from troperoom_protocol.errors import AppError

DOCS = Path(__file__).parents[3] / "docs/reference"
MODEL = {"baseURL": "${URL:-https://models.test/v1}", "apiKey": "$KEY", "temperature": 0.7}


def test_project_settings_override_user_settings_per_key(settings_paths, run_config):
    settings_paths.write_settings(
        {"models": {"m": MODEL}, "toolPolicy": {"toolSearchLimit": 3, "approvals": {"trl_eval": "ask"}}},
        {"models": {"m": {"temperature": 0}}, "toolPolicy": {"approvals": {"trl_edit": "deny"}}},
    )
    values = json.loads(run_config("show", "--json"))["values"]
    assert values["models.m.temperature"] == {"value": 0, "source": str(settings_paths.project)}
    assert values["models.m.apiKey"] == {"value": "$KEY", "source": str(settings_paths.user)}
    assert values["toolPolicy.toolSearch"] == {"value": False, "source": None}
    assert MergedSettings().resolve_policy().approvals == {"trl_eval": "ask", "trl_edit": "deny"}
    assert (
        run_config("show", "toolPolicy.toolSearchLimit")
        == f"toolPolicy.toolSearchLimit = 3  ({settings_paths.user})\n"
    )
    assert run_config() == run_config("show")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$A/${A}b", "1/1b"),
        ("${NONE:-http://h:1/v1}", "http://h:1/v1"),
        ("${EMPTY:-x}${A:-x}$EMPTY", "x1"),
        ("$$A costs 5$ or $5", "$A costs 5$ or $5"),
        ("$NESTED", "$A"),
    ],
)
def test_variables_expand_as_in_a_shell(monkeypatch, text, expected):
    for name, value in {"A": "1", "EMPTY": "", "NESTED": "$A"}.items():
        monkeypatch.setenv(name, value)
    assert expand_variables(text) == expected


def test_a_variable_is_expanded_when_used_and_never_written_or_shown(settings_paths, run_config, monkeypatch):
    settings_paths.write_settings(
        {"models": {"m": MODEL, "plain": {"apiKey": "sk-plain"}, "or": {"apiKey": "${X:-sk-or}"}}}
    )
    with pytest.raises(AppError, match=f"{settings_paths.user}: models.m.apiKey: .* variable KEY is not set"):
        MergedSettings().resolve_model("m")
    monkeypatch.setenv("KEY", "sk-secret")
    entry = MergedSettings().resolve_model("m")
    assert (entry.base_url, entry.api_key, entry.model) == ("https://models.test/v1", "sk-secret", "m")
    run_config("set", "models.m.topP", "0.5")
    assert json.loads(settings_paths.user.read_text())["models"]["m"] == MODEL | {"topP": 0.5}
    assert settings_paths.user.stat().st_mode & 0o077 == 0
    assert "sk-" not in run_config("show") + run_config("show", "--json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"models": {"m": {"baseUrl": "x"}}}',
            "models.m: there is no key 'baseUrl'. Did you mean 'baseURL'?",
        ),
        ('{"models": {"m": {"baseURL": "localhost:80"}}}', "models.m.baseURL: the address must start with"),
        ('{"models": []}', "models: Input should be an object"),
        ('{"models": {"m": {"temperature": NaN}}}', "models.m.temperature: Input should be a finite"),
        ('{"toolPolicy": {"toolSearch": "no"}}', "toolPolicy.toolSearch: Input should be a valid boolean"),
        ('{"toolPolicy": {"disabledTools": ["trl_edt"]}}', "toolPolicy.disabledTools.0: there is no tool"),
        ('{"toolPolicy": {"disabledMiddleware": ["git"]}}', "toolPolicy.disabledMiddleware.0: there is no"),
        ('{"toolPolicy": {"approvals": {"trl_edit": "no"}}}', "toolPolicy.approvals.trl_edit: Input should"),
        ('{"toolPolicy": {"approvals": {"edit": "deny"}}}', "toolPolicy.approvals.edit: there is no tool"),
        ('{"toolPolicy": {"sandbox": "off"}}', "toolPolicy: remove the key 'sandbox': there is no shell"),
        ('{"toolPolicy": {}, "toolPolicy": {}}', "the key 'toolPolicy' appears twice"),
        ("{\n  // mine\n}", "line 2, column 3"),
        ("[]", "the file must hold one JSON object"),
        pytest.param("[" * 100_000, "the file is nested too deeply", id="deep"),
        pytest.param(" " * 1_000_001, "the file is larger than 1 MB", id="large"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(settings_paths, run_config, text, cause):
    settings_paths.project.write_text(text)
    assert f"{settings_paths.project}: {cause}" in run_config("show", should_fail=True)
    run_config("set", "toolPolicy.toolSearchLimit", "2", should_fail=True)
    assert settings_paths.project.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_read(settings_paths, encoding):
    settings_paths.user.write_bytes('{\r\n\t"selectedModel": "Zoë"\r\n}\r\n'.encode(encoding))
    settings_paths.project.write_text("\n")
    assert MergedSettings().settings.selected_model == "Zoë"


def test_output_escapes_characters_that_the_terminal_cannot_encode(settings_paths, monkeypatch):
    settings_paths.write_settings({"selectedModel": "Zoë"})
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert b'"Zo\\xeb"' in subprocess.check_output([sys.executable, "-m", "troperoom", "config", "show"])


def test_setting_and_unsetting(settings_paths, run_config):
    name = "open-ai/gpt-5.4"
    run_config("set", f"models.{name}.baseURL", "http://127.0.0.1:1/v1")
    run_config("set", f"models.{name}.model", "4")
    run_config("set", "toolPolicy.disabledTools", "trl_eval, trl_edit")
    run_config("set", "toolPolicy.approvals", '{"trl_insert": "deny"}')
    run_config("set", "toolPolicy.toolSearch", "true", "--user")
    assert json.loads(settings_paths.user.read_text()) == {
        "models": {name: {"baseURL": "http://127.0.0.1:1/v1", "model": "4"}},
        "toolPolicy": {"toolSearch": True},
    }
    assert json.loads(settings_paths.project.read_text()) == {
        "toolPolicy": {"disabledTools": ["trl_eval", "trl_edit"], "approvals": {"trl_insert": "deny"}}
    }
    assert f"the value in {settings_paths.project} applies" in run_config(
        "set", "toolPolicy.disabledTools", "", "--user"
    )
    assert "greater than or equal to 1" in run_config(
        "set", "toolPolicy.toolSearchLimit", "-1", should_fail=True
    )
    assert "gets shared" in run_config("set", f"models.{name}.apiKey", "sk-1", "--project", should_fail=True)
    run_config("unset", f"models.{name}")
    assert MergedSettings().settings.models == {}
    assert "is not set" in run_config("unset", "selectedModel", should_fail=True)


def test_unset_removes_a_misspelt_key(settings_paths, run_config):
    settings_paths.write_settings(project={"toolPolicy": {"toolsearch": True, "toolSearchLimit": 2}})
    run_config("unset", "toolPolicy.toolsearch")
    assert MergedSettings().resolve_policy().tool_search_limit == 2


def test_concurrent_updates_are_all_saved():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: update_settings("user", {("models", f"m{n}", "model"): "x"}), range(12)))
    assert len(MergedSettings().settings.models) == 12


def test_the_home_directory_has_no_project_settings(settings_paths, run_config, monkeypatch):
    monkeypatch.chdir(settings_paths.home)
    run_config("set", "models.m.apiKey", "sk-1", "--project")
    run_config("set", "toolPolicy.approvals.trl_edit", "approve")
    merged = MergedSettings()
    assert (merged.untrusted_keys, merged.resolve_policy().approvals) == ({}, {"trl_edit": "approve"})


def test_the_published_schema_and_the_manual_are_current(settings_paths, run_config):
    published = (DOCS / "settings.schema.json").read_text()
    assert published == run_config("schema"), (
        "Run: troperoom config schema > docs/reference/settings.schema.json"
    )
    manual = (DOCS / "settings.md").read_text()
    keys = ModelEntry.get_fields_by_key() | ToolPolicy.get_fields_by_key()
    assert [key for key in keys if f"`{key}`" not in manual] == []
    example = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    jsonschema.validate(example, json.loads(published))
    settings_paths.write_settings(example)
    assert MergedSettings().choose_model_name() == example["selectedModel"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"toolPolicy": {"approvals": {"trl_edit": "yes"}}}, json.loads(published))
