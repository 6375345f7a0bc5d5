"""Helpers for a running app, a Peer that simulates a tab with the real engine, and local assistants."""

import sys
from contextlib import asynccontextmanager

from mcp import StdioServerParameters
from mcp_types import Implementation

from tests.mcp_client.assistants import connect_assistant
from trl_engine.api.paging import split_into_pages
from trl_engine.api.workspace import Workspace
from trl_engine.data import get_starter_corpus_directory
from trl_engine.errors import EngineError
from troperoom_mcp.server.local import LocalServer
from troperoom_project.corpus import load_corpus

SETTINGS = "/api/settings/agents"
QUILL = Implementation(name="Quill", version="1.2")


def set_permissions(relay, **permissions):
    response = relay.http.put(SETTINGS, json=permissions)
    assert response.status_code == 200, response.text
    return response.json()


def get_status(relay):
    return relay.http.get(SETTINGS).json()


def undo_latest(relay):
    return relay.http.post(f"{SETTINGS}/changes/{get_status(relay)['changes'][0]['id']}/undo")


def write_files(relay, files):
    for name, text in files.items():
        (relay.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (relay.directory / name).write_bytes(text.encode())


def read_files(relay):
    paths = (path for path in relay.directory.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(relay.directory).as_posix(): path.read_bytes().decode() for path in paths}


def local_process(relay, home):
    """Run `troperoom mcp` without arguments, in the minimal environment that MCP clients provide."""
    env = {"HOME": str(home), "TROPEROOM_RUNTIME_DIR": relay.env["TROPEROOM_RUNTIME_DIR"]}
    return StdioServerParameters(command=sys.executable, args=["-m", "troperoom", "mcp"], env=env)


@asynccontextmanager
async def local_assistant(**options):
    """What bare `troperoom mcp` runs, but in this process."""
    local = LocalServer()
    try:
        async with connect_assistant(local.server, **{"client_info": QUILL} | options) as client:
            yield client
    finally:
        await local.channel.close()


def create_starter_workspace():
    corpus, workspace = load_corpus(str(get_starter_corpus_directory())), Workspace()
    workspace.load_corpus(corpus.files, corpus.manifest)
    return workspace


async def serve_engine(tab, relay, workspace):
    """Makes a Peer answer engine calls as Studio does."""
    record_message = tab._handle_control

    async def handle_control(reader):
        await record_message(reader)
        if (call := tab.messages[-1])["type"] != "call":
            return
        workspace.set_story(tab.state["path"], tab.text)
        known = {}
        while missing := set(workspace.call("needs")["paths"]) - known.keys():
            known |= {name: read_files(relay).get(name) for name in missing}
            workspace.set_files(known)
        try:
            result = split_into_pages(workspace.call(call["method"], call["args"]))[call["page"] - 1]
            await tab.send_control(type="reply", id=call["id"], result=result)
        except EngineError as error:
            await tab.send_control(
                type="reply", id=call["id"], error={"code": error.code, "message": error.message}
            )

    tab._handle_control = handle_control
    await tab.request("serve")
