from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from mcp_types import Implementation

from tests.browser.conftest import chromium, driver, studio  # noqa: F401 - fixtures
from tests.mcp_client.assistants import connect_assistant
from tests.relay.deployment.conftest import postgres, redis  # noqa: F401 - fixtures
from tests.relay.drive.google.server import running_google
from tests.relay.drive.google.state import File
from tests.relay.drive.people import Person, build_client_environment
from tests.support.peer import Peer
from tests.support.relay import SHARED_LIMITS, STORY, Relay
from troperoom_mcp.connectors.drive.socket_factory import DriveSocketFactory
from troperoom_mcp.connectors.websocket.connector import WebSocketConnector
from troperoom_mcp.server.core import build_server

SHORT_INTERVALS = {
    "check_seconds": 0.4,
    "poll_seconds": 0.3,
    "quiet_seconds": 0.1,
    "save_seconds": 0.1,
    "absence_seconds": 0,
}


def start_in_drive_mode(relay, google, **settings):
    relay.target = None
    relay.env |= google.build_environment(**SHORT_INTERVALS | settings)
    google.redirect_uris.add(f"{relay.url}/auth/callback")
    return relay.start()


@pytest.fixture(scope="session")
def google():
    with running_google() as google:
        yield google


@pytest.fixture(scope="session")
def drive_relay(google, tmp_path_factory):
    relay = start_in_drive_mode(Relay(tmp_path_factory.mktemp("drive_relay"), limits=SHARED_LIMITS), google)
    yield relay
    relay.close()
    assert "Traceback" not in relay.log, relay.log
    assert not [token for token, _ in google.issued if token in relay.log]


@pytest.fixture
def own_relay(google, make_relay):
    return lambda *args, **settings: start_in_drive_mode(make_relay(*args), google, **settings)


@pytest.fixture
def person(google, drive_relay):
    """`person(name)` returns a new Google account that is signed in to the relay."""
    people = []

    def person(name, relay=drive_relay, signed_in=True):
        people.append(new_person := Person(relay, google.add_user(name)))
        if signed_in:
            assert new_person.sign_in() == "/"
        return new_person

    yield person
    for new_person in people:
        new_person.http.close()


@dataclass
class Hosted:
    owner: Person
    file: File
    host: Peer
    id: str
    invite: str
    person: object
    connect: object

    def add_collaborator(self, name, role, picked=True):
        """A signed-in person who has `role` in the file, if any."""
        new_person = self.person(name, self.owner.relay)
        if role:
            self.file.share_with(new_person.user, role, picked)
        return new_person

    async def connect_guest(self, name, role):
        new_person = self.add_collaborator(name, role)
        return new_person, await self.connect(new_person.join_session(self.file))


@pytest.fixture
def host_story(google, drive_relay, person, connect):
    """`await host_story()` returns Olga's live story."""

    async def host_story(relay=drive_relay, content=STORY, **fields):
        owner = person("Olga", relay)
        file = google.add_file(owner.user, content, **fields)
        host = await connect(owner.open_document(file))
        await host.request("serve")
        session = await host.request("start_session")
        return Hosted(owner, file, host, session["id"], session["invite"], person, connect)

    return host_story


@pytest.fixture
async def hosted(host_story):
    return await host_story()


@pytest.fixture
def assistant_of(google, drive_relay, tmp_path, monkeypatch):
    """What `troperoom mcp --file` runs on the user's computer, but in this process."""

    @asynccontextmanager
    async def assistant_of(user, file, relay=drive_relay.url, name="Quill"):
        for variable, value in build_client_environment(google, tmp_path / user.sub, user).items():
            monkeypatch.setenv(variable, value)
        connector = WebSocketConnector(DriveSocketFactory(file, relay))
        server = build_server("stdio", lambda context: connector)
        try:
            async with connect_assistant(server, client_info=Implementation(name=name, version="1")) as quill:
                yield quill
        finally:
            await connector.close()

    return assistant_of
