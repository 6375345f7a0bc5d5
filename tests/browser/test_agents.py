import asyncio
import re
import shutil

from playwright.async_api import expect

from tests.mcp_client.assistants import build_mcp_parameters, connect_assistant
from tests.support.waiting import wait_until
from trl_engine.data import get_examples_directory
from troperoom_mcp.tools.catalogue import get_transport_tools


def create_connected_agent(relay, file, name):
    agent = relay.post("/api/agents", name=name)
    session = relay.start_session(file)
    relay.http.put(f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "edit"})
    return agent["url"], session["invite"]


async def test_each_agents_command_has_its_own_server_name(studio, relay):
    host = await studio.open_host_tab(relay, engine=False)
    await host.choose_menu_item("Web agents…")
    commands = host.dialog.get_by_role("textbox", name="command")
    for count in (1, 2):
        await host.dialog.get_by_label("Name").fill("Muse; $(x)")
        await host.click_button("Create agent")
        await expect(commands).to_have_count(count)
    names = {(await command.input_value()).split()[5] for command in await commands.all()}
    assert len(names) == 2
    assert all(re.fullmatch(r"troperoom-muse-x-\w+", name) for name in names)


async def test_creating_connecting_and_deleting_an_agent(studio, shared_relay, story):
    name = "<b>Muse"
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.choose_menu_item("Web agents…")
    await host.dialog.get_by_label("Name").fill(name)
    await host.click_button("Create agent")
    url = await host.copy_with_button("Copy agent URL")
    assert await host.find_accessibility_violations() == []
    await host.click_button("Close")
    invite = await host.go_live()

    row = host.page.get_by_role("listitem", name=name)
    edit_switch = row.get_by_role("switch", name="Allow this agent to edit")
    async with connect_assistant(url) as muse:
        await host.click_button(f"Connect {name}")
        await expect(row).to_contain_text("read only")
        await expect(edit_switch).not_to_be_checked()
        assert await host.find_accessibility_violations() == []
        guest = await studio.open_guest_tab(invite)
        await expect((await guest.open_panel("Live")).get_by_role("region", name="Web agents")).to_have_count(
            0
        )
        assert await muse.call_error_code("trl_insert", text="x") == "read_only"
        await edit_switch.click()
        await expect(row).to_contain_text("can edit")

        async def is_shown_as_active():
            await muse.call_text("trl_read_document")
            return "active" in await row.inner_text()

        await wait_until(is_shown_as_active)
        await host.wait_until_analysed()
        answer = await muse.call_json("trl_edit", old="ida @ harbour", new="ida [+")
        assert {error["line"] for error in answer["new_errors"]} <= {5, 6}
        assert answer["new_errors"]
        await expect(guest.cursors.filter(has_text=name)).to_have_count(1)
        await host.click_button(f"Revoke {name}")
        await expect(host.get_button(f"Connect {name}")).to_be_visible()
        assert await muse.call_error_code("trl_read_document") == "not_connected"

    await host.choose_menu_item("Web agents…")
    await host.click_button(f"Delete {name}")
    assert url not in await host.page.content()
    await host.click_button("Delete")
    await expect(row).to_have_count(0)
    assert shared_relay.anonymous.post(url).status_code == 404


async def test_asking_an_agent(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name, engine=False)
    url, _ = create_connected_agent(shared_relay, story.name, "Scribe")
    await host.type_text(" 🌊", after="harbour")
    await host.select_text("ida @ harbour 🌊")
    await host.click_button("Ask agent")
    await host.dialog.get_by_label("Instruction").fill("Is this clear?")
    assert await host.find_accessibility_violations() == []
    await host.click_button("Send")
    panel = host.page.get_by_role("tabpanel", name="Requests")
    newest = panel.get_by_role("listitem").first
    await expect(newest).to_contain_text("queued")
    await expect(panel).to_contain_text("Scribe is not listening")
    assert "trl_wait_for_request" in await host.copy_with_button("Copy sentence")
    await host.type_text("\n// 物語 🎭", after="[+Protagonist]")
    await host.wait_until_saved()

    async with connect_assistant(url) as scribe:
        request = (await scribe.call_json("trl_wait_for_request"))["request"]
        assert (request["selection"]["text"], request["selection"]["line"]) == ("ida @ harbour 🌊", 6)
        await expect(newest).to_contain_text("working")
        await expect(panel).not_to_contain_text("not listening")
        await scribe.call_json("trl_reply", request_id=request["request_id"], text="Yes, <i>quite</i>.")
    await expect(newest).to_contain_text(re.compile("done.*Yes, <i>quite</i>"))
    await newest.get_by_title("Show in the story").click()
    assert await host.get_selected_text() == "ida @ harbour 🌊"

    await host.page.keyboard.press("ControlOrMeta+j")
    await host.dialog.get_by_label("Instruction").fill("Never mind")
    await host.page.keyboard.press("Enter")
    await expect(newest).to_contain_text("Never mind")
    await expect(host.dialog).to_have_count(0)
    await host.click_button("Cancel")
    await expect(newest).to_contain_text("cancelled")
    assert await host.find_accessibility_violations() == []


async def test_200_edits_while_two_browsers_type_beside_them(studio, shared_relay, story):
    story.write_text("// A: ⟦0⟧ B:\n")
    host = await studio.open_host_tab(shared_relay, story.name)
    url, invite = create_connected_agent(shared_relay, story.name, "Tireless")
    guest = await studio.open_guest_tab(invite)
    await host.wait_until_analysed()
    await host.select_text("A:", collapse=True)
    await guest.select_text("B:", collapse=True)
    by_host, by_guest = ["é", "物", "🎭", "ß"] * 50, ["ж", "👩‍🚀", "e\u0301", "語"] * 50
    async with connect_assistant(url) as agent:
        for n in range(200):
            await asyncio.gather(
                agent.call_json("trl_edit", old=f"⟦{n}⟧", new=f"ü{n}🌊⟦{n + 1}⟧"),
                host.page.keyboard.insert_text(by_host[n]),
                guest.page.keyboard.insert_text(by_guest[n]),
            )
        edits = "".join(f"ü{n}🌊" for n in range(200))
        expected = f"// A:{''.join(by_host)} {edits}⟦200⟧ B:{''.join(by_guest)}\n"
        await host.wait_for_text(expected)
        await guest.wait_for_text(expected)
        assert await agent.call_text("trl_read_document") == expected
    await wait_until(lambda: story.read_text() == expected)


async def test_every_read_tool_on_the_real_engine(studio, shared_relay, story, tmp_path):
    shutil.copy(get_examples_directory() / "the_last_ferry.trl", story)
    host = await studio.open_host_tab(shared_relay, story.name)
    invite = await host.go_live()
    calls = {
        "trl_read_document": ({"scene": "the_bell"}, "scene the_bell"),
        "trl_session_info": ({}, story.name),
        "trl_validate": ({}, '"diagnostics"'),
        "trl_suggest": ({"status": "confirmed"}, "Chekhov"),
        "trl_explain": ({"trope": "ChekhovsGun"}, "fog_bell"),
        "trl_eval": ({}, '"derived"'),
        "trl_query": ({"pattern": "char $c [+Protagonist]", "as_of": "end"}, "nessa"),
        "trl_drams": ({}, '"coverage"'),
        "trl_symbols": ({}, "fog_bell"),
        "trl_links": ({}, "fog_bell"),
        "trl_describe": ({"token": "nessa"}, "char"),
        "trl_format": ({}, "scene the_bell"),
        "trl_syntax": ({}, "scene"),
        "trl_corpus": ({"query": "gun"}, "Chekhov"),
        "trl_corpus_source": ({"trope": "ChekhovsGun"}, "rule ChekhovsGun"),
        "trl_define": ({"term": "Protagonist"}, "Protagonist"),
        "trl_engine_version": ({}, "version"),
    }
    assert set(calls) <= set(get_transport_tools("stdio"))
    await host.wait_until_analysed()
    async with connect_assistant(build_mcp_parameters(invite, tmp_path, "--name", "Quill")) as quill:
        answers = await asyncio.gather(
            *(quill.call_text(tool, **arguments) for tool, (arguments, _) in calls.items())
        )
        for (tool, (_, expected)), answer in zip(calls.items(), answers, strict=True):
            assert expected in answer, tool
        assert "chekhovs_gun" in await quill.call_error("trl_explain", trope="ChekovsGun")
        await expect(host.chips).to_have_text(["Quill · MCP"])
