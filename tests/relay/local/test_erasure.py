"""Erasing a story whose file a local agent deleted."""

from tests.relay.local.apps import get_status, local_assistant, write_files
from tests.relay.test_erasure import SECRET, erase_story, find_files_containing


async def test_the_backup_and_the_journal_entry_are_erased(app, open_tab):
    write_files(app, {"notes.trl": f"// {SECRET}\n"})
    await open_tab(app)
    document = app.open_document("notes.trl")["document"]
    async with local_assistant() as quill:
        await quill.call_json("trl_delete_file", file="notes.trl")
    assert "notes.trl" in find_files_containing(app, SECRET)
    [change] = get_status(app)["changes"]
    assert erase_story(app, document, discard_unsaved=True).status_code == 204
    assert find_files_containing(app, SECRET) == []
    assert get_status(app)["changes"] == []
    response = app.http.post(f"/api/settings/agents/changes/{change['id']}/undo")
    assert response.is_client_error
    assert get_status(app.restart())["changes"] == []
