"""Every role against every message and every HTTP route. A new one fails here until it is in a table."""

import re
import socket

import pytest
from starlette.routing import Mount
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.support.relay import STORY
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_protocol.errors import Close
from troperoom_relay.app import create_app, create_extensions
from troperoom_relay.extensions.drive import DriveExtension
from troperoom_relay.keys import Ticket, TicketSigner
from troperoom_relay.room.hub import Hub
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings

NEEDS = {
    "read": """keep_playthrough recall_playthrough end_playthrough
        flush read info engine files await_ask take_ask answer_ask list_activity list_authors
        list_proposals list_comments note_calls list_removals dismiss_removals""",
    "suggest": "edit withdraw_proposal add_comment resolve_thread delete_thread",
    "edit": "decide_proposals revert preview_revert compare_edits",
    "host": """serve save show_conflict rename choose_corpus start_session end_session require_approval
        replace_invite decide mute connect_agent revoke_agent ask_agent cancel_ask list_asks list_versions
        keep_version read_version delete_version preview_corpus focus""",
}
# What each role hears for a method that needs read, suggest, edit or host. None: it may.
ROLES = {
    "host": (None, None, None, None),
    "editor": (None, None, None, "host_only"),
    "suggesting agent": (None, None, "read_only", "host_only"),
    "viewer": (None, "read_only", "read_only", "host_only"),
    "local assistant": (None, "read_only", "read_only", "host_only"),
    "muted": (None, "muted", "muted", "host_only"),
    "knocking": ("waiting",) * 4,
}

OPEN_ROUTES = """GET / · GET /join/{invite} · GET /healthz · GET /readyz · GET /api/me · GET /manual ·
    GET /manual/{name:path} · GET /llms.txt · GET /llms-full.txt · GET /llms-small.txt ·
    GET /api/client-wheel"""
# These carry their own secret or digest, so no bearer opens them.
SECRET_ROUTES = "POST /api/join · GET /mcp · GET /mcp/{secret} · GET /client/{digest}/{name}"
TICKET_ROUTES = "GET /api/corpus"
OWNER_ROUTES = """GET /api/files · POST /api/files · POST /api/documents · DELETE /api/documents/{id} ·
    POST /api/sessions ·
    DELETE /api/sessions/{id} · GET /api/agents · POST /api/agents · DELETE /api/agents/{agent} ·
    PUT /api/sessions/{id}/agents/{agent} · DELETE /api/sessions/{id}/agents/{agent} ·
    POST /api/folder/stories · POST /api/folder/rename ·
    GET /api/settings/agents · PUT /api/settings/agents · POST /api/settings/agents/changes/{id:int}/undo"""


def parse_routes(routes):
    return [route.strip() for route in routes.split("·")]


def test_the_tables_are_complete(tmp_path):
    services = Services(
        Settings(data_dir=tmp_path), tmp_path, get_starter_corpus_directory(), get_examples_directory()
    )
    hub = Hub(services)
    routes = {
        f"{verb} {route.path}"
        for route in create_app(hub).routes
        if hasattr(route, "methods") and not isinstance(route, Mount)
        for verb in (route.methods or {"GET"}) - {"HEAD"}
    }
    services.database.close()
    assert routes == set(parse_routes(" · ".join([OPEN_ROUTES, SECRET_ROUTES, TICKET_ROUTES, OWNER_ROUTES])))
    # A relay has this one in Drive mode only.
    hub.install_extensions([*create_extensions(hub), DriveExtension(hub)])
    needs = {name: need for need, names in NEEDS.items() for name in names.split()}
    assert {name: method.need for name, method in hub.extensions.methods.items()} == needs | {
        "take_go_live_requests": "host"
    }


async def in_role(live, role):
    if role == "host":
        return live.host
    if role == "knocking":
        await live.host.request("require_approval", on=True)
    options = {"viewer": {"access": "read"}, "local assistant": {"kind": "mcp"}, "knocking": {"wait": False}}
    guest = await live.connect_guest(**options.get(role, {}))
    if role == "muted":
        await live.host.request("mute", participant=guest.id, on=True)
    return guest


@pytest.mark.parametrize("role", ROLES)
async def test_each_role_against_each_message(live, role):
    if role == "suggesting agent":
        agent = live.relay.post("/api/agents", name="Muse")
        await live.host.request("connect_agent", agent=agent["id"], access="suggest")
        peer = await live.connect(socket_of(live, agent["id"]))
    else:
        peer = await in_role(live, role)
    for (need, methods), error in zip(NEEDS.items(), ROLES[role], strict=True):
        for method in methods.split():
            # The parameters are checked after the right, so wrong ones show a right without using it.
            assert await peer.request_error_code(method, no_such_parameter=1) == (error or "bad_request"), (
                need,
                method,
            )

    await peer.send_presence({"cursor": 1})
    await peer.type_text("x")
    await peer.request_error_code("flush")
    may_type = ROLES[role][2] is None
    assert (await live.host.request("read"))["text"] == STORY + "x" * may_type
    watcher = await live.connect(live.host.entry)
    await watcher.request("flush")
    assert (peer.doc.client_id in watcher.presence) == (role != "knocking")


def socket_of(live, member):
    """Agents are given no socket. This signs them one, to ask the rules what they would allow."""
    tickets = TicketSigner((live.relay.data_dir / "signing-key").read_text() + live.relay.token)
    entry = live.host.entry
    ticket = tickets.sign_ticket(Ticket(entry["document"], member, live.id))
    return {"participant": member, "socket": entry["socket"].replace(entry["ticket"], ticket)}


async def test_each_role_against_each_route(live):
    guest, removed = await live.connect_guest(), await live.connect_guest()
    await live.host.request("decide", participant=removed.id, decision="remove")
    knocking = await live.connect_guest(wait=False)
    agent = live.relay.post("/api/agents", name="Muse")
    bearers = {
        "nobody": None,
        "a guess": "x" * 43,
        "an invite": live.invite.rpartition("/")[2],
        "an agent": agent["url"].rpartition("/")[2],
        "a guest": guest.entry["ticket"],
        "a removed guest": removed.entry["ticket"],
        "a knocking guest": knocking.entry["ticket"],
        "the host's tab": live.host.entry["ticket"],
        "the owner": live.relay.token,
    }

    def status(route, role):
        verb, path = route.split()
        path = re.sub(r"\{.*?\}", "none", path.replace("{name:path}", "tools").replace("{id:int}", "1"))
        headers = {"authorization": f"Bearer {bearers[role]}"} if bearers[role] else {}
        return live.relay.anonymous.request(verb, path, headers=headers, json={}).status_code

    for role in bearers:
        for route in parse_routes(OPEN_ROUTES):
            assert status(route, role) == 200, (route, role)
        for route in parse_routes(OWNER_ROUTES):
            assert (status(route, role) == 401) == (role != "the owner"), (route, role)
        for route in parse_routes(TICKET_ROUTES):
            assert (status(route, role) == 200) == (role in ("a guest", "the host's tab")), (route, role)
        for route in parse_routes(SECRET_ROUTES):
            assert 400 <= status(route, role) < 500, (route, role)
    assert live.relay.anonymous.get("/api/me").json()["mcp_command"] is None


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 421),
        ({"host": "127.0.0.1.rebound.example"}, 421),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(shared_relay, headers, status):
    assert shared_relay.http.get("/api/files", headers=headers).status_code == status


async def test_a_socket_needs_its_own_origin_and_a_valid_ticket(live):
    address = live.host.entry["socket"]
    with pytest.raises(InvalidStatus, match="403"):
        await connect(address, origin="https://other.example", proxy=None)
    forged = await live.connect({"participant": "", "socket": address[:-9] + "A" * 9}, wait=False)
    assert await forged.wait_for_close() == Close.unauthorized


async def test_a_new_owners_token_voids_the_old_one_and_its_tickets(relay, connect):
    entry, old = relay.open_document(), relay.token
    (relay.data_dir / "owner-token").unlink()
    relay.restart()
    assert relay.anonymous.get("/api/files", headers={"authorization": f"Bearer {old}"}).status_code == 401
    assert await (await connect(entry, wait=False)).wait_for_close() == Close.unauthorized


def test_responses_carry_the_security_headers_and_secrets_stay_private(shared_relay):
    for path in ("/", "/api/me", "/api/files", "/nowhere"):
        headers = shared_relay.anonymous.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert (headers["referrer-policy"], headers["x-content-type-options"]) == ("no-referrer", "nosniff")
        assert headers["cache-control"] == "no-store" and "set-cookie" not in headers
    for path in (shared_relay.data_dir, *shared_relay.data_dir.iterdir()):
        assert path.stat().st_mode & 0o077 == 0, path
    assert shared_relay.anonymous.get("/assets/%2e%2e/index.html").status_code == 404
    assert shared_relay.anonymous.post("/api/join", content=b" " * 100_000).status_code == 413


async def test_no_secret_and_no_story_text_reaches_the_log(relay, start_live_session):
    live = await start_live_session(relay)
    guest, agent = await live.connect_guest(), relay.post("/api/agents", name="Muse")
    relay.anonymous.get(relay.link)
    relay.anonymous.get(live.invite)
    relay.anonymous.post(agent["url"], content=b"whispered")
    with socket.create_connection(("127.0.0.1", relay.port)) as cut_short:
        cut_short.sendall(
            b"POST /api/join HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nwhispered"
        )
    await guest.type_text("whispered")
    await guest.request_error_code("whispered")
    await guest.type_text("whispered\r")
    await guest.wait_for_close()
    relay.stop()
    links = [link.rpartition("/")[2] for link in (live.invite, agent["url"])]
    for secret in (relay.token, guest.entry["ticket"], *links, "whispered", "harbour", "Traceback"):
        assert secret not in relay.log
