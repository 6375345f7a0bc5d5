"""Drive a relay of commit 06916d2, and write its stored data to `fixture/` beside this file.

It imports that commit's packages and test helpers, so run it from an installed checkout of that commit:

    PYTHONPATH=. .venv/bin/python PATH/TO/record_fixture.py
"""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.deployment.servers import Postgres, program
from tests.mcp.assistants import assistant
from tests.review.stories import delete, revert, settled, type_after, workspace_for
from troperoom_protocol.anchors import Anchors

from tests.support.peer import Peer
from tests.support.relay import Relay
from tests.support.waiting import until

FIXTURE_DIRECTORY = Path(__file__).with_name("fixture")
SECRETS = {"owner-token": "fixture-owner-token", "signing-key": "fixture-signing-key"}
STORY = """char ida [+Protagonist]
char zoe // Zoë 🎭

scene quay {
  beat 1 {
    ida @ harbour
  }
  beat 2 {
    zoe @ market
  }
}
// The tide is out.
// A gull lands.
// The bell rings.
// Nobody waves.
// Cut this line.
// Mira:
// Tomas:
"""
FILES = {
    "story.trl": STORY.encode(),
    "acts/unsaved.trl": b"char ferryman\n",
    "windows.trl": "// Zoë’s café\r\nchar zoe\r\n".encode("cp1252"),
}


async def open_story(relay, file):
    host = await Peer(relay.open(file)).connect()
    await until(lambda: list_items(host, "versions"))
    return host


async def list_items(peer, kind, **params):
    return (await peer.request(f"list_{kind}", **params))[kind]


def get_span(peer, text):
    start = peer.text.index(text)
    return Anchors(peer.doc).span(start, start + len(text)).model_dump()


async def type_concurrently(peers_by_label, keystroke_count):
    """Each peer types `keystroke_count` characters at the end of the line that starts with its label."""
    characters = " naïve 物語 🌊 sea 𝔘"
    for index in range(keystroke_count):
        for label, peer in peers_by_label.items():
            line_end = peer.text.index("\n", peer.text.index(label))
            await peer.type(characters[index % len(characters)], at=line_end)
            if index % 50 == 49:
                await peer.type("", at=line_end, delete=1)
        if index % 20 == 0:
            await settled(*peers_by_label.values())
    await settled(*peers_by_label.values())


async def record_main_story(relay):
    host = await open_story(relay, "story.trl")
    workspace = workspace_for("")

    def call_engine(call):
        workspace.set_story("story.trl", host.text)
        return workspace.call(call["method"], call["args"])

    host.engine = call_engine
    await host.request("serve")
    session = await host.request("start_session")
    links = {invite["access"]: invite["link"] for invite in host.state["host"]["invites"]}
    guests = {
        name: await Peer(relay.join(links["edit"], name, device=f"device-secret-of-{name}")).connect()
        for name in ("Mira", "Tomas", "Removed")
    }
    mira, tomas, removed = guests.values()
    agents = {name: relay.post("/api/agents", name=name) for name in ("Muse", "Quill")}
    await host.request("connect_agent", agent=agents["Quill"]["id"], access="suggest")
    await host.request("connect_agent", agent=agents["Muse"]["id"], access="edit")

    thread = await mira.request("add_comment", span=get_span(mira, "market"), text="Which market? 🐟")
    await host.request("add_comment", thread=thread["id"], text="The old one.")
    thread = await tomas.request("add_comment", span=get_span(tomas, "Zoë 🎭"), text="Two dots?")
    await host.request("resolve_thread", thread=thread["id"])
    await host.request("add_comment", span=get_span(host, "Cut this"), text="On deleted text.")
    await host.request("keep_version", name="First draft ✍")
    await delete(host, "// Cut this line.\n")

    async with assistant(agents["Muse"]["url"]) as muse, assistant(agents["Quill"]["url"]) as quill:
        # These two edits precede the compaction of the log.
        await muse.json("trl_edit", old="harbour", new="sea_wall", reason="Higher.", request_key="move-ida")
        await revert(host, await muse.json("trl_edit", old="The tide is out.", new="Fog 🌫 rolls in."))
        await quill.json("trl_edit", old="The bell rings.", new="The bell is silent 🔕.", reason="Quieter.")
        await type_concurrently({"// Mira:": mira, "// Tomas:": tomas}, 1020)
        await host.request("keep_version")

        accepted = await quill.json("trl_edit", old="A gull lands.", new="Two terns dive.")
        await host.request("decide_proposals", ids=[accepted["proposal"]], decision="accept")
        rejected = await quill.json("trl_edit", old="Nobody waves.", new="All wave.")
        await host.request("decide_proposals", ids=[rejected["proposal"]], decision="reject", note="No.")

        task = await host.request("ask_agent", agent=agents["Muse"]["id"], instruction="Add an ending.")
        await muse.json("trl_wait_for_request")
        await muse.json("trl_insert", text="// Fin, 終わり\n")
        await muse.json("trl_reply", request_id=task["id"], text="Added.")

    await type_after(mira, "char ida [+Protagonist]\n", "// Cast 🧑‍🤝‍🧑\n")
    await settled(host, mira)
    span = get_span(host, "Nobody waves.")
    await host.request("ask_agent", agent=agents["Muse"]["id"], instruction="Who waves?", span=span)
    await host.request("mute", participant=tomas.id, on=True)
    await host.request("decide", participant=removed.id, decision="remove")
    await host.request("keep_version", name="Second draft")
    await host.request("save")

    versions = await list_items(host, "versions")
    for version in versions:
        version |= await host.request("read_version", id=version["id"])
    return {
        "text": await settled(host),
        "session": session["id"],
        "links": links,
        "entries": {"Host": host.entry} | {name: guest.entry for name, guest in guests.items()},
        "agents": agents,
        "versions": versions,
        "threads": (await host.request("list_comments", placed=True))["threads"],
        "proposals": await list_items(host, "proposals"),
        "asks": await list_items(host, "asks"),
        "tasks": (await host.request("list_activity"))["tasks"],
        "authors": await host.request("list_authors"),
    }


async def record_stories(relay):
    """Return what the relay reports about the data that it has stored."""
    expected = await record_main_story(relay)
    windows = await open_story(relay, "windows.trl")
    await windows.type("// 5 €\n")
    await windows.request("flush")
    await windows.request("save")
    (relay.folder / "acts/unsaved.trl").chmod(0o444)
    unsaved = await open_story(relay, "acts/unsaved.trl")
    await unsaved.type("// Only in the log 🌊\n")
    await unsaved.request("flush")
    permissions = {"reach": True, "write": True, "proposals_only": True}
    relay.http.put("/api/settings/agents", json=permissions).raise_for_status()
    return expected | {"local_agent_permissions": permissions, "secrets": SECRETS}


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT max(snapshot_position) FROM documents").fetchone()[0] >= 2000
        return "\n".join(database.iterdump()) + "\n"


def dump_postgresql(url):
    dump = subprocess.check_output([program("pg_dump"), "--inserts", "--no-owner", url], text=True)
    # Comments and psql's meta-commands are dropped, so that a driver can execute the dump.
    return "".join(f"{line}\n" for line in dump.splitlines() if line and not line.startswith(("--", "\\")))


def record_fixture(name, home, database_url=None):
    relay = Relay(home, env={"TROPEROOM_DATABASE_URL": database_url} if database_url else None)
    (relay.folder / "acts").mkdir()
    relay.data_dir.mkdir(0o700)
    for file, data in FILES.items():
        (relay.folder / file).write_bytes(data)
    for file, secret in SECRETS.items():
        (relay.data_dir / file).write_text(secret)
    with closing(relay.start()):
        outputs = {
            "expected.json": json.dumps(asyncio.run(record_stories(relay)), ensure_ascii=False, indent=1)
        }
        relay.stop()
    if database_url:
        outputs["database.sql"] = dump_postgresql(database_url)
    else:
        outputs["database.sql"] = dump_sqlite(relay.data_dir / "troperoom.sqlite")
        arguments = ["backup", home / "backup", "--data-dir", relay.data_dir]
        subprocess.run([sys.executable, "-m", "troperoom", *arguments], check=True)
        # One dump therefore stands for both the database and its backup.
        assert dump_sqlite(home / "backup") == outputs["database.sql"]

    output_directory = FIXTURE_DIRECTORY / name
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(relay.folder, output_directory / "stories", copy_function=shutil.copyfile)
    for file, text in outputs.items():
        text = text.replace(str(relay.folder), "@STORIES@").replace(f"127.0.0.1:{relay.port}", "@HOST@")
        assert str(home) not in text
        (output_directory / file).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, closing(Postgres().start()) as postgres:
        record_fixture("sqlite", Path(directory, "sqlite").resolve())
        record_fixture("postgresql", Path(directory, "postgresql").resolve(), postgres.new_database())
