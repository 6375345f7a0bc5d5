"""File operations undo in any order, and after a restart: consistently, or not at all."""

import signal
from itertools import permutations

import pytest

from tests.relay.local.apps import SETTINGS, get_status, local_assistant, read_files, write_files

PROJECT = {
    "story.trl": 'import "cast.trl"\n\nscene quay {\n  ida @ harbour\n}\n',
    "cast.trl": "char ida\nset harbour\n",
}


@pytest.fixture
async def tab(app, open_tab):
    write_files(app, PROJECT)
    return await open_tab(app)


@pytest.fixture
async def quill(tab):
    """Calls one tool through a client of its own."""

    async def call_tool(name, **arguments):
        async with local_assistant() as client:
            return await client.call_json(f"trl_{name}", **arguments)

    return call_tool


def undo_change(app, index):
    """Undo the change at `index`, counted from the oldest. Return the error message, if any."""
    before = read_files(app), get_states(app)
    change = get_status(app)["changes"][::-1][index]
    response = app.http.post(f"{SETTINGS}/changes/{change['id']}/undo")
    if response.is_success:
        assert get_states(app)[index] == "undone"
        return None
    assert (read_files(app), get_states(app)) == before
    return response.json()["error"]["message"]


def get_states(app):
    return [
        "undone" if change["undone"] else "partly" if change["partly_undone"] else "applied"
        for change in reversed(get_status(app)["changes"])
    ]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_move_waits_for_the_undo_of_a_later_move(app, quill, restart):
    await quill("move_file", file="cast.trl", to="people.trl")
    await quill("move_file", file="people.trl", to="folk.trl")
    if restart:
        app.restart(signal.SIGKILL)
    assert [change["before_start"] for change in get_status(app)["changes"]] == [restart] * 2
    assert "Moved people.trl to folk.trl" in undo_change(app, 0)
    assert (undo_change(app, 1), undo_change(app, 0), undo_change(app, 0)) == (None, None, None)
    assert read_files(app) == PROJECT
    app.restart()
    assert get_states(app) == ["undone", "undone"]


async def test_a_create_is_not_undone_under_a_new_name(app, quill, open_tab):
    await quill("create_file", file="draft.trl", text="char tom\n")
    await quill("move_file", file="draft.trl", to="final.trl")
    assert "Moved draft.trl to final.trl" in undo_change(app, 0)
    assert undo_change(app, 1) is None
    draft_tab = await open_tab(app, "draft.trl")
    await draft_tab.request("rename", name="mine.trl")
    assert "renamed to mine.trl" in undo_change(app, 0)


async def test_a_path_that_is_taken_names_the_change_that_took_it(app, quill):
    await quill("delete_file", file="cast.trl")
    await quill("create_file", file="cast.trl", text="char tom\n")
    app.restart()
    assert "Created cast.trl" in undo_change(app, 0)
    assert (undo_change(app, 1), undo_change(app, 0)) == (None, None)
    assert read_files(app) == PROJECT


async def test_an_edit_of_a_deleted_file_is_undone_once_the_file_is_back(app, quill):
    async with local_assistant() as client:
        await client.call_json("trl_open_file", file="cast.trl")
        await client.call_json("trl_insert", text="char tom\n")
        await client.call_json("trl_save")
        await client.call_json("trl_delete_file", file="cast.trl")
    assert "Deleted cast.trl" in undo_change(app, 0)
    assert (undo_change(app, 1), undo_change(app, 0)) == (None, None)
    assert read_files(app) == PROJECT


async def test_a_later_reference_keeps_a_file_where_it_is(app, quill, tab):
    await quill("move_file", file="cast.trl", to="people.trl")
    await quill("create_file", file="books/two.trl", text='import "../people.trl"\n')
    assert "Created books/two.trl" in undo_change(app, 0)
    await tab.type_text('import "books/two.trl"\n', at=0)
    await tab.request("save")
    assert "story.trl would lose its reference to books/two.trl" in undo_change(app, 1)
    await tab.type_text("// ", at=0)
    assert (undo_change(app, 1), undo_change(app, 0)) == (None, None)
    assert read_files(app) == PROJECT | {"story.trl": '// import "books/two.trl"\n' + PROJECT["story.trl"]}


async def test_a_move_that_repaired_a_reference_can_be_undone(app, quill):
    write_files(app, {"two.trl": 'import "extras.trl"\n', "books/extras.trl": "char tom\n"})
    before = read_files(app)
    for file, target in (("two.trl", "books/two.trl"), ("books/extras.trl", "extras.trl")):
        await quill("move_file", file=file, to=target)
        assert (undo_change(app, -1), read_files(app)) == (None, before)


async def test_a_rename_waits_for_later_uses_of_its_names(app, quill):
    await quill("rename", symbol="ida", new_name="ines")
    await quill("create_file", file="two.trl", text='import "cast.trl"\nines [+Old]\n')
    await quill("create_file", file="unrelated.trl", text="char ines\n")
    assert "Created two.trl" in undo_change(app, 0)
    assert undo_change(app, 1) is None
    await quill("rename", symbol="ines", new_name="inga")
    assert "Renamed ines to inga" in undo_change(app, 0)
    assert (undo_change(app, 3), undo_change(app, 0)) == (None, None)
    assert read_files(app) == PROJECT | {"unrelated.trl": "char ines\n"}


@pytest.mark.parametrize(
    ("tool", "arguments", "description"),
    [
        ("rename", {"symbol": "ida", "new_name": "ines"}, "Renamed ida to ines"),
        ("move_file", {"file": "cast.trl", "to": "people.trl"}, "Moved cast.trl to people.trl"),
    ],
)
async def test_restored_text_uses_no_replaced_name_or_path(app, quill, tool, arguments, description):
    line = 'ref ida from "cast.trl"\n'
    write_files(app, {"two.trl": line, "story.trl": PROJECT["story.trl"]})
    await quill("insert", text=line)
    await quill("edit", old=line, new="")
    await quill("delete_file", file="two.trl")
    await quill(tool, **arguments)
    assert description in undo_change(app, 1)
    assert description in undo_change(app, 2)
    assert [undo_change(app, index) for index in (3, 2, 1, 0)] == [None] * 4
    assert read_files(app) == PROJECT | {"two.trl": line}


async def test_an_overlapping_edit_in_one_file_leaves_every_file_unchanged(app, quill):
    await quill("rename", symbol="ida", new_name="ines")
    await quill("edit", old="ines @", new="tom @")
    await quill("save")
    assert "Edited story.trl" in undo_change(app, 0)


async def test_a_file_that_cannot_be_saved_leaves_every_file_unchanged(app, quill):
    await quill("rename", symbol="ida", new_name="ines")
    for file in PROJECT:
        (app.directory / file).chmod(0o444)
        assert file in undo_change(app, 0)
        (app.directory / file).chmod(0o644)
    assert (undo_change(app, 0), read_files(app)) == (None, PROJECT)


async def list_edits(tab):
    return [task["edits"][0] for task in reversed((await tab.request("list_activity"))["tasks"])]


async def test_both_lists_show_a_revert_made_in_either(app, quill, tab):
    await quill("insert", text="// note\n")
    await quill("move_file", file="cast.trl", to="people.trl")
    positions = [edit["position"] for edit in await list_edits(tab)]
    assert await tab.request_error_code("revert", positions=positions) == "forbidden"
    await tab.request("revert", positions=positions[:1])
    assert get_states(app) == ["undone", "applied"]
    await tab.request("revert", positions=positions[:1], undo=True)
    assert get_states(app) == ["applied", "applied"]
    await tab.request("save")
    assert (undo_change(app, 1), undo_change(app, 0), read_files(app)) == (None, None, PROJECT)
    assert all(edit["reverted_by"] for edit in await list_edits(tab))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("rename", {"symbol": "ida", "new_name": "ines"}),
        ("move_file", {"file": "cast.trl", "to": "folk.trl"}),
    ],
)
async def test_the_review_panel_reverts_a_write_in_every_file_or_in_none(
    app, quill, tab, connect, tool, arguments
):
    guest = await connect(app.join_session((await tab.request("start_session"))["invite"]))
    await list_edits(guest)
    await quill(tool, **arguments)
    changed_project, positions = read_files(app), [edit["position"] for edit in await list_edits(tab)]
    assert await guest.request_error_code("revert", positions=positions) == "host_only"
    assert read_files(app) == changed_project
    assert (await tab.request("revert", positions=positions))["changed"]
    assert (read_files(app), get_states(app)) == (PROJECT, ["undone"])
    assert await tab.request_error_code("revert", positions=positions, undo=True) == "forbidden"
    assert tab.text == PROJECT["story.trl"]


async def test_another_directory_with_the_same_data_has_its_own_list(app, quill):
    await quill("delete_file", file="cast.trl")
    app.stop()
    app.target = app.directory.with_name("other")
    app.target.mkdir()
    assert get_status(app.start())["changes"] == []


async def test_the_list_follows_a_moved_directory(app, quill):
    await quill("move_file", file="cast.trl", to="people.trl")
    app.stop()
    app.target = app.directory = app.directory.rename(app.directory.with_name("moved"))
    app.start().open_document()
    assert (undo_change(app, 0), read_files(app)) == (None, PROJECT)


@pytest.mark.parametrize("order", list(permutations(range(4)))[::3], ids=str)
async def test_every_order_leaves_a_valid_project_and_ends_at_the_start(app, quill, order):
    await quill("move_file", file="cast.trl", to="people/cast.trl")
    await quill("rename", symbol="ida", new_name="ines")
    await quill("create_file", file="two.trl", text='import "people/cast.trl"\nines [+Old]\n')
    await quill("move_file", file="story.trl", to="people/one.trl")
    for _ in order:
        for index in order:
            undo_change(app, index)
            files = read_files(app)
            [cast] = [file for file in files if file.endswith("cast.trl")]
            name = files[cast].split()[1]
            for text in (text for file, text in files.items() if file != cast):
                assert text.startswith(f'import "{cast}"\n') and f"{name} " in text
    assert read_files(app) == PROJECT
