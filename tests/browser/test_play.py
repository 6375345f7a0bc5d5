import shutil

from playwright.async_api import expect

from tests.browser.test_agents import create_connected_agent
from tests.mcp_client.assistants import build_mcp_parameters, connect_assistant
from trl_engine.data import get_examples_directory

EXAMPLE = get_examples_directory() / "the_night_signal.trl"


async def test_the_play_panel(studio, shared_relay, story):
    shutil.copy(EXAMPLE, story)
    host = await studio.open_host_tab(shared_relay, story.name)
    panel = await host.open_panel("Play")
    await host.click_button("Open the door")
    await expect(host.get_button("Time runs out (15 s)")).to_be_visible()
    await panel.get_by_label("odile.Nerve").fill("1")
    await host.page.keyboard.press("Enter")
    await expect(panel).to_contain_text("It takes her three matches.")
    assert await host.find_accessibility_violations() == []
    await host.click_button("Give him the lamp")
    await expect(panel).to_contain_text("The end: A debt repaid")
    await host.click_button("Autoplay")
    await expect(host.get_heading("4 endings on 5 paths")).to_be_visible()
    assert await host.find_accessibility_violations() == []
    await panel.get_by_role("button", name="A light left burning").click()
    await expect(panel).to_contain_text("Then be it on your head, Miss Marsh.")
    assert await host.get_text() == story.read_text() == EXAMPLE.read_text()
    await host.type_text(" twice", after='"Shoot the bolt')
    await expect(panel).to_contain_text("no longer fits")
    await expect(host.get_button("Shoot the bolt twice")).to_be_visible()


async def test_assistants_play_side_by_side_and_outlive_the_worker(studio, shared_relay, story, tmp_path):
    shutil.copy(EXAMPLE, story)
    host = await studio.open_host_tab(shared_relay, story.name)
    url, invite = create_connected_agent(shared_relay, story.name, "Muse")
    await host.wait_until_analysed()
    async with (
        connect_assistant(url) as muse,
        connect_assistant(build_mcp_parameters(invite, tmp_path)) as quill,
    ):
        muse_playthrough = {"playthrough": (await muse.call_json("trl_play_start"))["playthrough"]}
        quill_state = await quill.call_json("trl_play_start", choices=["Shoot the bolt"])
        assert quill_state["question"]["options"][0] == "Hang the lamp in the window"
        assert await quill.call_error_code("trl_play_state", **muse_playthrough) == "no_playthrough"
        assert await quill.call_error_code("trl_play_end", **muse_playthrough) == "no_playthrough"
        first_trace = await muse.call_json("trl_play_trace", **muse_playthrough)
        await muse.call_json("trl_play_choose", choice=1, **muse_playthrough)

        await host.page.reload()
        await host.wait_until_analysed()
        second_trace = await muse.call_json("trl_play_trace", **muse_playthrough)
        assert (second_trace["first"], second_trace["lines"][1]["text"]) == (
            len(first_trace["lines"]) + 1,
            "Open the door",
        )
        await muse.call_text("trl_edit", old="rule WithHisHelp", new="rule Together")
        assert await muse.call_error_code("trl_play_choose", choice=1, **muse_playthrough) == "story_changed"
        await muse.call_json("trl_play_state", **muse_playthrough)
        assert (await muse.call_json("trl_play_choose", choice="timeout", **muse_playthrough))[
            "ending"
        ] == "The 11.52"
        assert (await muse.call_json("trl_play_end", **muse_playthrough))["choices"] == [
            "Open the door",
            "Time runs out",
        ]
        assert await muse.call_error_code("trl_play_state", **muse_playthrough) == "no_playthrough"
        assert len((await quill.call_json("trl_autoplay"))["endings"]) == 4
