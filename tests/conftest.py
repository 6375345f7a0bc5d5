import asyncio
import warnings
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from tests.support.forked import ForkedProcess, start_fork_server
from tests.support.peer import Peer
from tests.support.relay import SHARED_LIMITS, STANDARD_CORPUS, Relay

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


# In these directories under tests/, a warning fails its test. Elsewhere pytest lists it in the summary.
_STRICT_DIRECTORIES = ("cli/", "docs/", "engine/", "project/", "relay/upgrade/")
_current_test = ContextVar("current_test")


def pytest_collection_modifyitems(items):
    # One test's unclosed object or failed thread can be reported during any later test, so those
    # warnings must not be errors until every directory is strict.
    marker = pytest.mark.filterwarnings(
        "error",
        "default::ResourceWarning",
        "default::pytest.PytestUnraisableExceptionWarning",
        "default::pytest.PytestUnhandledThreadExceptionWarning",
    )
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(_STRICT_DIRECTORIES):
            item.add_marker(marker, append=False)


@pytest.fixture(autouse=True)
async def check_for_leaked_tasks(request):
    """Cancel the tasks that a test leaves running, and warn. All tests share Playwright's event loop."""
    earlier_tasks = asyncio.all_tasks()
    _current_test.set(request.node.nodeid)
    yield
    new_tasks = asyncio.all_tasks() - earlier_tasks - {asyncio.current_task()}
    # A timer from an earlier test can start a task during this one. That task has the earlier context.
    leaked = [
        repr(task) for task in new_tasks if task.get_context().get(_current_test) == request.node.nodeid
    ]
    for task in new_tasks:
        task.cancel()
    await asyncio.gather(*new_tasks, return_exceptions=True)
    if leaked:
        warnings.warn(f"the test left tasks running: {', '.join(leaked)}", RuntimeWarning, stacklevel=1)


@pytest.fixture(scope="session")
def standard_corpus():
    if not STANDARD_CORPUS.is_dir():
        pytest.skip("the sample of the standard corpus is not at ../shared/trl-standard")
    return STANDARD_CORPUS


@pytest.fixture(scope="session")
def fork_server():
    start_fork_server()


@pytest.fixture
def make_relay(tmp_path, fork_server):
    """Create a Relay for this test, without starting it. A traceback in its log fails the test."""
    relays = []

    def create_relay(*args, launch=ForkedProcess, **options):
        relays.append(Relay(tmp_path / f"relay{len(relays)}", *args, launch=launch, **options))
        return relays[-1]

    yield create_relay
    for relay in relays:
        relay.close()
    for relay in relays:
        assert not relay.log_path.exists() or "Traceback" not in relay.log, relay.log


@pytest.fixture
def relay(make_relay):
    """A running relay that only this test uses."""
    return make_relay().start()


@pytest.fixture(scope="session")
def shared_relay(tmp_path_factory):
    """For tests that neither restart the relay nor change relay-wide state."""
    relay = Relay(tmp_path_factory.mktemp("shared_relay"), limits=SHARED_LIMITS).start()
    yield relay
    relay.close()
    assert "Traceback" not in relay.log, relay.log


_numbers = count()


@pytest.fixture
def story(shared_relay):
    """A new file in the shared relay's directory; its name is its key."""
    path = shared_relay.directory / f"story{next(_numbers)}.trl"
    path.write_bytes(shared_relay.story.read_bytes())
    return path


@pytest.fixture
async def connect():
    """`await connect(entry)` returns a Peer that has synchronised the document."""
    peers = []

    async def connect_peer(entry, wait=True, control=True):
        peers.append(peer := Peer(entry, control))
        return await peer.connect(wait)

    yield connect_peer
    for peer in peers:
        await peer.abort_connection()


@dataclass
class LiveSession:
    relay: Relay
    path: object
    host: Peer
    id: str
    invite: str
    connect: object

    def get_invite_link(self, access):
        return next(i["link"] for i in self.host.state["host"]["invites"] if i["access"] == access)

    async def connect_guest(self, name="Guest", access="edit", wait=True, control=True, **fields):
        return await self.connect(
            self.relay.join_session(self.get_invite_link(access), name, **fields), wait, control
        )


@pytest.fixture
def start_live_session(connect):
    """The function returns a LiveSession whose host is a Peer that serves engine calls."""

    async def start_live_session(relay, file="story.trl"):
        host = await connect(relay.open_document(file))
        await host.request("serve")
        session = await host.request("start_session")
        return LiveSession(relay, relay.directory / file, host, session["id"], session["invite"], connect)

    return start_live_session


@pytest.fixture
async def live(shared_relay, story, start_live_session):
    return await start_live_session(shared_relay, story.name)
