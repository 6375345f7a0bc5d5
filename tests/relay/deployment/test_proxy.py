"""The shipped Caddyfile, with TLS, in front of real relays."""

import asyncio
import re
import socket
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client

from tests.relay.deployment.servers import Caddy
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_relay.server import KEEP_ALIVE_SECONDS


@pytest.fixture
def caddy(monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_public_name(host, *args, **options):
        return resolve("127.0.0.1" if host in (Caddy.host, Caddy.host.encode()) else host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_public_name)
    with closing(Caddy()) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
        yield server


async def test_links_sockets_and_long_polls_work_through_the_proxy(caddy, make_cluster, connect):
    nodes = make_cluster("--public-url", caddy.url)
    caddy.start_with_upstreams(nodes)
    headers = {"authorization": f"Bearer {nodes[0].token}", "origin": caddy.url}
    with httpx2.Client(base_url=caddy.url, headers=headers, timeout=WAIT_TIMEOUT_SECONDS) as http:

        def post(path, **body):
            return nodes[0].post(path, http, **body)

        host = await connect(post("/api/documents", file="story.trl"))
        session, agent = post("/api/sessions", file="story.trl"), post("/api/agents", name="Muse")
        guest = await connect(post("/api/join", invite=session["invite"], name="Ida"))
        assert session["invite"].startswith(f"{caddy.url}/join/")
        assert agent["url"].startswith(f"{caddy.url}/")
        assert guest.entry["socket"].startswith(f"wss://{caddy.host}:")
        assert not host.state["host"]["local_only"]
        assert "max-age" in http.get("/api/me").headers["strict-transport-security"]
        assert http.get("/api/me", headers={"origin": "https://other.example"}).status_code == 403
        assert http.put(
            f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "read"}
        ).is_success

    await guest.type_text("through TLS")
    await wait_until(lambda: host.text == STORY + "through TLS")
    async with Client(agent["url"]) as client:
        poll = asyncio.create_task(client.call_tool("trl_wait_for_request", {}))
        await host.request("ask_agent", agent=agent["id"], instruction="Name the ferry")
        assert "Name the ferry" in (await poll).content[0].text

    for node in nodes:
        node.stop()
    assert httpx2.post(agent["url"], timeout=WAIT_TIMEOUT_SECONDS).status_code in (502, 503)
    secrets = [
        nodes[0].token,
        guest.entry["ticket"],
        session["invite"][-20:],
        max(agent["url"].split("/")[3:], key=len),
    ]
    logs = caddy.log + "".join(node.log for node in nodes)
    assert [secret for secret in [*secrets, "through TLS", "Name the ferry"] if secret in logs] == []


async def copy_stream(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)


async def test_the_proxy_closes_an_idle_connection_before_the_relay_does(caddy, make_relay):
    """If the relay closed first, a POST that Caddy sent at that moment would fail with 502."""
    config = caddy.caddyfile.read_text()
    [keep_alive_seconds] = re.findall(r"keepalive (\d+)s", config)
    assert int(keep_alive_seconds) < KEEP_ALIVE_SECONDS
    # Shortened to just above uvicorn's default. Health checks would keep the connection from idling.
    config = re.sub(r"health_.*", "", config).replace(f"keepalive {keep_alive_seconds}s", "keepalive 6s")
    caddy.caddyfile.write_text(config)
    relay, closed_by = make_relay("--public-url", caddy.url).start(), []

    async def forward_connection(proxy_reader, proxy_writer):
        relay_reader, relay_writer = await asyncio.open_connection("127.0.0.1", relay.port)
        tasks = [
            asyncio.create_task(copy_stream(proxy_reader, relay_writer), name="proxy"),
            asyncio.create_task(copy_stream(relay_reader, proxy_writer), name="relay"),
        ]
        with closing(proxy_writer), closing(relay_writer):
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            closed_by.extend(task.get_name() for task in finished)

    with closing(await asyncio.start_server(forward_connection, "127.0.0.1", 0)) as forwarder:
        caddy.start_with_upstreams([SimpleNamespace(port=forwarder.sockets[0].getsockname()[1])])
        headers = {"authorization": f"Bearer {relay.token}"}
        async with httpx2.AsyncClient(
            base_url=caddy.url, headers=headers, timeout=WAIT_TIMEOUT_SECONDS
        ) as http:
            for _ in range(3):
                assert (await http.post("/api/documents", json={"file": "story.trl"})).status_code == 200
            assert await wait_until(lambda: closed_by) == ["proxy"]
            assert (await http.post("/api/documents", json={"file": "story.trl"})).status_code == 200
