"""The composition root's list of extensions, and what happens if one is missing from it."""

import pytest

from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_protocol.errors import AppError
from troperoom_relay.extension import Extension
from troperoom_relay.extensions.call_log import CallLogExtension
from troperoom_relay.room.hub import Hub
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings
from troperoom_relay.storage.files.base import Account

HOST = Account(id="host", name="Host")


@pytest.fixture
async def hub(tmp_path):
    (tmp_path / "story.trl").write_text("char ida\n")
    settings = Settings(data_dir=tmp_path / ".data")
    hub = Hub(Services(settings, tmp_path, get_starter_corpus_directory(), get_examples_directory()))
    async with hub.running():
        yield hub


async def test_a_shared_file_does_not_open_without_an_extension_that_checks_sharing(hub, monkeypatch):
    monkeypatch.setattr(hub.services.store, "shares_files", True)
    with pytest.raises(AppError) as raised:
        async with hub.open_room(await hub.get_document_id(HOST, "story.trl"), HOST):
            pass
    assert raised.value.code == "unavailable"


async def test_a_shared_file_denies_even_its_host_until_the_sharing_check_is_installed(hub, monkeypatch):
    class IncompleteExtension(Extension):
        checks_sharing = True

    monkeypatch.setattr(hub.services.store, "shares_files", True)
    hub.install_extensions([IncompleteExtension(hub)])
    async with hub.open_room(await hub.get_document_id(HOST, "story.trl"), HOST) as room:
        assert room.rules.get_access_error(HOST.id).code == "unavailable"


async def test_importing_an_extension_registers_nothing(hub):
    assert "note_calls" not in hub.extensions.methods
    hub.install_extensions([CallLogExtension(hub)])
    assert "note_calls" in hub.extensions.methods


async def test_a_method_cannot_be_listed_twice(hub):
    with pytest.raises(ValueError, match="'note_calls' is listed twice"):
        hub.install_extensions([CallLogExtension(hub), CallLogExtension(hub)])
