import re

from playwright.async_api import expect

from tests.agent.scripted import ScriptedModel, run_agent_process, stream_call, stream_text
from tests.mcp_client.settings.paths import SettingsPaths
from tests.support.relay import STORY


async def test_ask_agent_is_read_edited_validated_and_answered(studio, shared_relay, story, tmp_path):
    host = await studio.open_host_tab(shared_relay, story.name)
    agent, session = (
        shared_relay.post("/api/agents", name="Own model"),
        shared_relay.start_session(story.name),
    )
    shared_relay.http.put(f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "edit"})
    settings_paths = SettingsPaths(tmp_path)
    with ScriptedModel() as model:
        settings_paths.write_settings({"models": {"scripted": {"baseURL": model.url}}})
        model.script += [
            stream_call("trl_read_document"),
            (429, "slow down"),
            stream_call("trl_edit", old="ida @ harbour", new="ida [+Brave"),
            stream_call("trl_edit", old="[+Brave", new="[+Brave] // 勇気"),
            stream_text("Ida is brave now."),
        ]
        async with run_agent_process(settings_paths, agent["url"], "--serve") as serving:
            await host.wait_until_analysed()
            await host.select_text("ida @ harbour")
            await host.click_button("Ask agent")
            await host.dialog.get_by_label("Instruction").fill("Make her brave")
            await host.click_button("Send")
            request = host.page.get_by_role("tabpanel", name="Requests").get_by_role("listitem").first
            await serving.wait_for_output("Approve trl_edit?")
            await expect(request).to_contain_text("working")
            assert await host.get_text() == STORY
            serving.send_line("always")
            await expect(request).to_contain_text(re.compile("done.*Ida is brave now"))
    await host.wait_for_text(STORY.replace("@ harbour", "[+Brave] // 勇気"))
    assert re.match("Make her brave.*<selection>\nida @ harbour\n", model.get_last_message(0), re.DOTALL)
    assert model.get_last_message(1) == STORY
    assert re.search("trl_validate after this change: Line [56]: ", model.get_last_message(3))
    assert model.get_last_message(4).endswith("trl_validate after this change: no errors")
