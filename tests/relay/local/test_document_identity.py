"""A file that a local agent deletes is the same document when it is restored."""

from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_relay.extensions.project_files.files import ProjectFiles
from troperoom_relay.room.hub import Hub
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings


async def test_a_restored_file_keeps_its_document_and_a_new_one_does_not_take_it(tmp_path):
    (path := tmp_path / "stories/cast.trl").parent.mkdir()
    path.write_text("char ida\n")
    path.chmod(0o600)
    hub = Hub(
        Services(
            Settings(data_dir=tmp_path / "data"),
            path.parent,
            get_starter_corpus_directory(),
            get_examples_directory(),
        )
    )
    async with hub.running():
        files = ProjectFiles(hub, hub.services.store)
        original = await files.get_document_id("cast.trl")
        file, backup = await files.delete_file(original)
        namesake = await files.get_document_id(await files.create_file("cast.trl", b"char ida\n"))
        assert namesake != original
        await files.delete_file(namesake)
        await files.restore_file(file, backup)
        assert await files.get_document_id("cast.trl") == original
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("char ida\n", 0o600)
