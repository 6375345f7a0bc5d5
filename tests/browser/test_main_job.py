"""A host goes live, a guest types, and an assistant analyses the story in the host's browser.

scripts/check-install runs this against installed copies, named by $RELAY_PYTHON and $MCP_COMMAND.
"""

import asyncio
import os
import shlex
import shutil

import pytest
from mcp import StdioServerParameters
from playwright.async_api import expect

from tests.mcp_client.assistants import build_home_environment, connect_assistant
from tests.support.relay import launch_subprocess
from tests.support.waiting import wait_until

PLANTED = """
obj harpoon [+Conspicuous]
scene the_harpoon {{
  beat 1 {{ evt shown [&Introduces(object=harpoon)] }}
  beat 2 {{ evt thrown [&Uses(object=harpoon, agent={hero})] }}
}}
"""


@pytest.fixture(params=["our example", "bill_and_ted"])
def first_run(request, make_relay):
    """The relay as `scripts/run` starts it, its story's path, and the story's hero."""
    if request.param == "our example":
        relay = make_relay(launch=launch_subprocess)
        relay.target = None
        return relay.start(), relay.data_dir / "stories" / "the_last_ferry.trl", "nessa"
    corpus = request.getfixturevalue("standard_corpus")
    relay = make_relay("--corpus", corpus, launch=launch_subprocess)
    relay.target = shutil.copyfile(
        corpus / "narratives" / "bill_and_ted.trl", relay.directory / "bill_and_ted.trl"
    )
    return relay.start(), relay.target, "bill"


async def list_confirmed_tropes(claude, rule_prefix):
    tropes = (await claude.call_json("trl_suggest", status="confirmed"))["tropes"]
    return [trope for trope in tropes if trope["rule"].startswith(rule_prefix)]


async def test_host_guest_and_assistant_share_a_live_story(studio, first_run, tmp_path):
    relay, path, hero = first_run
    original = path.read_text()
    host = await studio.open_tab(relay.link, engine=True)
    await host.wait_for_text(original)
    await host.type_text("char [+")
    await expect(host.page.locator(".cm-lintRange-error, .cm-lintPoint-error").first).to_be_attached()
    await host.page.keyboard.press("ControlOrMeta+z")
    await host.wait_for_text(original)

    invite = await host.go_live()
    await expect(await host.open_panel("Live")).to_contain_text("this computer")
    guest = await studio.open_guest_tab(invite, "Mira")
    await guest.wait_for_text(original)
    await guest.editor.press("ControlOrMeta+End")
    await host.editor.press("ControlOrMeta+End")
    await host.page.keyboard.press("ArrowUp")
    await host.page.keyboard.press("End")
    await asyncio.gather(
        host.page.keyboard.type(" // from the host"), guest.page.keyboard.type("// from Mira")
    )
    merged_text = original[:-1] + " // from the host\n// from Mira"
    for tab, other in ((host, "Mira"), (guest, "Host")):
        await tab.wait_for_text(merged_text)
        await expect(tab.cursors).to_have_text([other])

    line = shlex.split(await host.copy_with_button("Copy client configuration"))
    assert [*line[:3], line[4]] == ["claude", "mcp", "add", "--"]
    command, *args = (
        [*shlex.split(os.environ["MCP_COMMAND"]), *line[-2:]] if "MCP_COMMAND" in os.environ else line[5:]
    )
    server = StdioServerParameters(
        command=command, args=args, cwd=tmp_path, env=os.environ | build_home_environment(tmp_path)
    )
    async with connect_assistant(server) as claude:
        assert "// from Mira" in await claude.call_text("trl_read_document")
        await expect(host.chips.filter(has_text=" · MCP")).to_have_count(1)
        assert path.name in await claude.call_text("trl_session_info")
        assert await claude.call_json("trl_engine_version")
        assert "error" not in [d["severity"] for d in (await claude.call_json("trl_validate"))["diagnostics"]]
        assert "CallToAdventure" in [
            firing["rule"] for firing in (await claude.call_json("trl_eval"))["fired"]
        ]
        call, *_ = await list_confirmed_tropes(claude, "CallToAdventure")
        assert hero in call["bindings"].values()
        assert any("&Calls" in merged_text.splitlines()[span["line"] - 1] for span in call["spans"])
        await expect(host.pill).to_contain_text("⚙ 4")

        await guest.type_text(planted := PLANTED.format(hero=hero))
        await guest.wait_until_saved()
        guns = await list_confirmed_tropes(claude, "ChekhovsGun_Fired")
        assert any({"harpoon", "thrown"} <= set(gun["bindings"].values()) for gun in guns)
        await wait_until(lambda: path.read_text() == merged_text + planted)

        assert relay.http.delete(f"/api/sessions/{relay.start_session(path.name)['id']}").is_success
        assert "start the live session" in await claude.call_error("trl_suggest")
