"""Follows docs/guide/tutorial.md in Studio. `scripts/screenshots` runs this test to capture its images."""

import os
import re
from pathlib import Path

from playwright.async_api import expect

from tests.mcp_client.assistants import connect_assistant

TUTORIAL_PATH = Path(__file__).parents[2] / "docs/guide/tutorial.md"
SCREENSHOT_DIRECTORY = os.environ.get("SCREENSHOT_DIRECTORY")
VIEWPORT = {"width": 1000, "height": 680}
DEFAULT_PORT = 8737


async def capture_screenshot(page, name, element=None, **options):
    if SCREENSHOT_DIRECTORY:
        await expect(page.get_by_role("log", name="Messages", include_hidden=True)).to_be_empty()
        path = Path(SCREENSHOT_DIRECTORY, f"{name}.png")
        await (element or page).screenshot(path=path, animations="disabled", **options)


async def test_each_step_of_the_tutorial_has_the_described_result(make_relay, studio):
    first_scene, second_scene = re.findall(r"```trl\n(.*?)```", TUTORIAL_PATH.read_text(), re.DOTALL)

    # 1. Open Studio. The screenshots show invite links, so they use the port that a reader sees.
    relay = make_relay(port=DEFAULT_PORT if SCREENSHOT_DIRECTORY else 0)
    relay.target = None
    host = await studio.open_tab(relay.start().link, engine=True, viewport=VIEWPORT)
    page = host.page
    await expect(host.editor).to_contain_text("The Last Ferry")
    await expect(host.problems).to_have_text("No problems")
    await host.wait_until_saved()
    await capture_screenshot(page, "tutorial-example")

    # 2. Write a scene
    await host.choose_menu_item("New story…", menu="story menu")
    await host.dialog.get_by_label("Name").fill("lighthouse")
    await host.click_button("Create")
    await host.wait_for_text("")
    await host.type_text(first_scene)
    await host.wait_for_text(first_scene)

    # 3. Fix a mistake
    assert first_scene.splitlines()[7].strip() == "mara @ lighthouse"
    await host.select_text("mara @")
    await host.paste_text("marra @")
    await expect(host.problems).to_have_text("1 warning")
    await host.wait_until_saved()
    await page.locator(".cm-lintRange-warning").hover()
    fix_button = page.locator(".cm-diagnosticAction")
    await expect(fix_button).to_be_visible()
    await capture_screenshot(page, "tutorial-problem", clip={"x": 0, "y": 50, "width": 720, "height": 350})
    await fix_button.click()
    await host.wait_for_text(first_scene)
    await expect(host.problems).to_have_text("No problems")

    # 4. See the story's tropes
    tropes_panel = await host.open_panel("Tropes")
    confirmed = tropes_panel.get_by_role("region", name="Confirmed")
    await expect(confirmed).to_contain_text("Call to Adventure")
    in_flight = tropes_panel.get_by_role("region", name="In flight")
    await in_flight.get_by_role("button", name="Chekhov's Gun").click()
    await expect(in_flight.locator(".missing")).to_contain_text("&Uses")
    await host.wait_until_saved()
    await capture_screenshot(page, "tutorial-tropes")
    await host.type_text(f"\n{second_scene}")
    await expect(confirmed).to_contain_text("Chekhov's Gun")

    # 5. Invite a co-writer
    guest = await studio.open_guest_tab(await host.go_live(), "Sam")
    await guest.type_text(" [#Afraid]", after=first_scene.splitlines()[0])
    await expect(host.editor).to_contain_text("[#Afraid]")
    await expect(host.cursors).to_have_text("Sam")
    await host.wait_until_saved()
    await capture_screenshot(page, "tutorial-live")

    # 6. Connect an assistant
    await host.choose_menu_item("Web agents…")
    await host.dialog.get_by_label("Name").fill("Muse")
    await host.click_button("Create agent")
    agent_url = await host.copy_with_button("Copy agent URL")
    await host.click_button("Close")
    await host.click_button("Connect Muse")
    agents_section = page.get_by_role("region", name="Web agents")
    await expect(agents_section).to_contain_text("read only")
    await agents_section.get_by_role("switch", name="Allow this agent to suggest").click()
    await expect(agents_section).to_contain_text("can suggest")
    await capture_screenshot(page, "tutorial-agent", agents_section)

    # 7. Review the assistant's change
    original_text = await host.get_text()
    async with connect_assistant(agent_url) as muse:
        await muse.call_json(
            "trl_insert",
            text="  beat 2 {\n    evt excuse [&Refuses(agent=mara)]\n  }\n",
            before="}\n\nscene midnight",
            reason="Mara is afraid, so she says no at first.",
        )
    review_panel = await host.open_panel("Review")
    proposal = review_panel.get_by_role("article", name="Proposal by Muse")
    await expect(proposal).to_contain_text("Refusal of the Call")
    await capture_screenshot(page, "tutorial-proposal")
    await proposal.get_by_role("button", name="Accept").click()
    await expect(guest.editor).to_contain_text("evt excuse")
    await host.click_button("Revert")
    await host.wait_for_text(original_text)

    # 8. Finish
    await host.open_panel("Live")
    await host.click_button("End session")
    await host.click_button("End session")
    await expect(guest.get_heading("ended")).to_be_visible()
    await host.wait_until_saved()
    story_directory = relay.data_dir / "stories"
    assert (story_directory / "lighthouse.trl").read_text() == original_text
    await page.get_by_role("link", name="Troperoom: all stories").click()
    await expect(page.get_by_text(f"In {story_directory}")).to_be_visible()

    # The README's screenshot
    if SCREENSHOT_DIRECTORY:
        await page.set_viewport_size({"width": 1200, "height": 640})
        await page.get_by_role("link", name="the_last_ferry.trl").click()
        await studio.open_guest_tab(await host.go_live(), "Sam")
        await host.click_button("Connect Muse")
        tropes_panel = await host.open_panel("Tropes")
        await tropes_panel.get_by_role("button", name="Chekhov's Gun").click()
        async with connect_assistant(agent_url) as muse:
            await muse.call_json("trl_suggest")
        await expect(host.pill).to_contain_text("Muse")
        await capture_screenshot(page, "studio")
