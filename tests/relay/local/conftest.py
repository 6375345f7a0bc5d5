import pytest

from tests.relay.local.apps import create_starter_workspace, serve_engine, set_permissions


@pytest.fixture(scope="session")
def workspace():
    return create_starter_workspace()


@pytest.fixture
def fresh_app(relay, monkeypatch):
    """An app as it first starts, whose channel is the only one that this process can find."""
    monkeypatch.setenv("TROPEROOM_RUNTIME_DIR", relay.env["TROPEROOM_RUNTIME_DIR"])
    return relay


@pytest.fixture
def app(fresh_app):
    set_permissions(fresh_app, reach=True, write=True)
    return fresh_app


@pytest.fixture
def open_tab(connect, workspace):
    async def open_tab(relay, file="story.trl"):
        tab = await connect(relay.open_document(file))
        await serve_engine(tab, relay, workspace)
        await tab.request("focus")
        return tab

    return open_tab
