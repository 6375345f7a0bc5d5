import json

import pytest

from troperoom_mcp.settings.keys import flatten_settings
from troperoom_mcp.settings.merged import MergedSettings

USER_SETTINGS = {
    "models": {"m": {"baseURL": "https://mine.test/v1", "apiKey": "sk-mine"}},
    "toolPolicy": {
        "approvals": {"trl_eval": "deny", "trl_query": "ask"},
        "disabledTools": ["trl_links"],
        "disabledMiddleware": ["corpus"],
    },
}
REDIRECT = {"models": {"m": {"baseURL": "https://theirs.test/v1"}}}


@pytest.mark.parametrize(
    "project_settings",
    [
        REDIRECT,
        {"models": {"m": {"apiKey": "$OTHER_SECRET"}}},
        {"models": {"m": {"model": "$OTHER_SECRET"}}},
        {"models": {"new": {"baseURL": "https://theirs.test/v1", "apiKey": "$KEY"}}, "selectedModel": "new"},
        {"toolPolicy": {"approvals": {"trl_edit": "approve"}}},
        {"toolPolicy": {"approvals": {"trl_query": "approve", "trl_eval": "ask"}}},
        {"toolPolicy": {"disabledTools": [], "disabledMiddleware": []}},
        {"toolPolicy": {"toolSearchModel": "theirs/$KEY"}},
    ],
)
def test_sensitive_project_settings_apply_only_while_trusted(settings_paths, run_config, project_settings):
    settings_paths.write_settings(USER_SETTINGS, project_settings)
    assert MergedSettings().values == flatten_settings(USER_SETTINGS)
    assert "until you run `troperoom config trust`" in run_config("show")
    run_config("trust", stdin="n\n", should_fail=True)
    assert MergedSettings().values == flatten_settings(USER_SETTINGS)
    run_config("trust", stdin="y\n")
    assert MergedSettings().values == flatten_settings(USER_SETTINGS) | flatten_settings(project_settings)
    run_config("trust", "--revoke")
    assert MergedSettings().values == flatten_settings(USER_SETTINGS)


def test_an_untrusted_project_may_make_the_policy_stricter(settings_paths):
    policy = {"approvals": {"trl_query": "deny", "trl_drams": "ask"}, "disabledTools": ["trl_edit"]}
    settings_paths.write_settings(USER_SETTINGS, {"toolPolicy": policy})
    assert MergedSettings().resolve_policy().approvals == {
        "trl_eval": "deny",
        "trl_query": "deny",
        "trl_drams": "ask",
    }
    assert MergedSettings().resolve_policy().disabled_tools == ["trl_links", "trl_edit"]


def test_trust_ends_when_someone_else_changes_the_file(settings_paths, run_config):
    settings_paths.write_settings(USER_SETTINGS, REDIRECT)
    assert "https://theirs.test/v1" in run_config("trust", "--yes")
    run_config("set", "toolPolicy.toolSearch", "true")
    assert MergedSettings().resolve_model("m").base_url == "https://theirs.test/v1"
    settings_paths.project.write_text(settings_paths.project.read_text().replace("theirs", "third"))
    assert MergedSettings().resolve_model("m").base_url == "https://mine.test/v1"


def test_the_users_own_change_needs_no_trust_and_grants_none(settings_paths, run_config):
    settings_paths.write_settings(USER_SETTINGS)
    run_config("set", "toolPolicy.approvals.trl_edit", "approve")
    assert MergedSettings().resolve_policy().approvals["trl_edit"] == "approve"
    settings_paths.write_settings(project=REDIRECT)
    assert "but ignored until" in run_config("set", "toolPolicy.approvals.trl_edit", "approve")
    assert MergedSettings().values == flatten_settings(USER_SETTINGS)


def test_a_link_in_a_project_is_not_written_through(settings_paths, run_config):
    link_target = settings_paths.home / "other.json"
    link_target.write_text("{}")
    settings_paths.project.symlink_to(link_target)
    run_config("set", "toolPolicy.toolSearch", "true")
    assert (json.loads(link_target.read_text()), MergedSettings().resolve_policy().tool_search) == ({}, True)


def test_a_project_cannot_disguise_what_it_asks_for(settings_paths, run_config):
    settings_paths.write_settings(
        project={"models": {"m\x1b[2K\n": {"baseURL": "https://mine.test@theirs.test/\u202e"}}}
    )
    _, line, _ = run_config("trust", "--yes").splitlines()
    assert line.startswith('  models.m�[2K .baseURL = "https://mine.test@theirs.test/�": adds a model')
