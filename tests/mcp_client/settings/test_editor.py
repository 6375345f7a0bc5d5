import json

from tests.support.waiting import wait_until
from troperoom_mcp.settings.editor import SettingsEditor, TextPrompt
from troperoom_mcp.settings.editor_rows import TABS
from troperoom_mcp.settings.merged import MergedSettings


async def press_on_row(pilot, label, key="space"):
    labels = await wait_until(
        lambda: label in (labels := [row.label.strip() for row in pilot.app.rows]) and labels
    )
    pilot.app.query_one("OptionList").highlighted = labels.index(label)
    await pilot.press(key)


async def submit_prompt(pilot, question, text):
    def is_prompt_shown():
        screen = pilot.app.screen
        return (
            isinstance(screen, TextPrompt)
            and screen.focused
            and question in str(screen.query_one("Static").content)
        )

    await wait_until(is_prompt_shown)
    pilot.app.screen.focused.value = text
    await pilot.press("enter")


async def test_adding_changing_and_removing_a_model(settings_paths):
    async with SettingsEditor().run_test() as pilot:
        await press_on_row(pilot, "Add a model…")
        await submit_prompt(pilot, "id at its endpoint", "[b]smol")
        await submit_prompt(pilot, "baseURL", "http://127.0.0.1:8080/v1")
        await submit_prompt(pilot, "apiKey", "sk-secret")
        await press_on_row(pilot, "temperature")
        await submit_prompt(pilot, "temperature", "9")
        await wait_until(lambda: "less than or equal to 2" in str(pilot.app.query_one("#status").content))
        await press_on_row(pilot, "[b]smol")
        await wait_until(lambda: MergedSettings().settings.selected_model)
        assert json.loads(settings_paths.user.read_text()) == {
            "models": {"[b]smol": {"baseURL": "http://127.0.0.1:8080/v1", "apiKey": "sk-secret"}},
            "selectedModel": "[b]smol",
        }
        assert "sk-secret" not in pilot.app.export_screenshot()
        await press_on_row(pilot, "[b]smol", "delete")
        await submit_prompt(pilot, "remove", "yes")
        await wait_until(lambda: not MergedSettings().values)


async def test_each_tab_changes_the_projects_policy(settings_paths):
    settings_paths.write_settings(project={"toolPolicy": {"approvals": {"trl_insert": "approve"}}})
    async with SettingsEditor().run_test() as pilot:
        await pilot.press("left")
        await press_on_row(pilot, "This project's file")
        await submit_prompt(pilot, "trl_insert", "yes")
        await wait_until(lambda: MergedSettings().trusted)
        await pilot.press("right")
        for tab, label in zip(TABS[1:], ("corpus", "trl_edit", "toolSearch"), strict=False):
            before = MergedSettings().values
            await pilot.press("right")
            await wait_until(lambda tab=tab: pilot.app.query_one("#about").content == tab.about)
            assert all(row.explanation for row in pilot.app.rows)
            await press_on_row(pilot, label)
            await wait_until(lambda before=before: MergedSettings().values != before)
        await press_on_row(pilot, "editing")
        await wait_until(lambda: MergedSettings().resolve_policy().auxiliary_middleware)
    policy = MergedSettings().resolve_policy()
    assert (policy.disabled_middleware, policy.tool_search) == (["corpus"], True)
    assert policy.approvals == {"trl_insert": "approve", "trl_edit": "ask"}
    assert {"editing", "analysis"} & set(policy.auxiliary_middleware) == {"analysis"}
    assert not settings_paths.user.exists()
