"""The file tools, and renaming across files."""

from tests.relay.local.apps import (
    get_status,
    local_assistant,
    read_files,
    set_permissions,
    undo_latest,
    write_files,
)
from tests.support.relay import STORY
from tests.support.waiting import wait_until

SAGA = {
    "story.trl": 'import "cast.trl"\n\n// ida 🌊 again\nscene quay {\n  ida @ harbour\n  ida @ harbour\n'
    '  evt hail [&Warns(agent=ida)] dialog(src="lines.yml#hail")\n}\n',
    "cast.trl": "char ida [+Protagonist]\nset harbour\n",
    "everyone.trl": 'import "cast.trl"\n',
    "books/two.trl": '// @retcons story.trl\r\nimport "../everyone.trl"\r\n'
    "scene sea {\r\n  ida @ harbour\r\n}\r\n",
    "books/three.trl": 'ref ida from "cast.trl"\n// import "cast.trl"\nida [+Old]\n',
    "stranger.trl": "char ida\n",
    "prose/lines.yml": "hail: Ahoy\n",
}


async def test_create_open_edit_save_delete_and_undo(app, open_tab):
    await open_tab(app)
    async with local_assistant() as quill:
        await quill.call_json("trl_create_file", file="prose/zoë.yml", text="hail: Ahoy\n")
        assert await quill.call_error_code("trl_create_file", file="story.trl") == "file_exists"
        assert (await quill.call_text("trl_list_files")).split("\n")[1:] == ["prose/zoë.yml", "story.trl"]
        await quill.call_json("trl_open_file", file="prose/zoë.yml")
        assert (await quill.call_json("trl_edit", old="Ahoy", new="Avast"))["file"] == "prose/zoë.yml"
        await quill.call_json("trl_save")
        assert read_files(app)["prose/zoë.yml"] == "hail: Avast\n"
        await quill.call_json("trl_delete_file", file="prose/zoë.yml")
        assert read_files(app) == {"story.trl": STORY}
        assert (await quill.call_json("trl_validate"))["file"] == "story.trl"
    assert [change["action"] for change in get_status(app)["changes"]] == ["deleted", "edited", "created"]
    assert get_status(app)["changed_files"] == ["prose/zoë.yml"]
    assert undo_latest(app).json()["changes"][0]["undone"]
    assert read_files(app)["prose/zoë.yml"] == "hail: Avast\n"


async def test_what_is_always_refused(app, open_tab):
    outside = app.directory.parent / "outside.trl"
    outside.write_text("char secret\n")
    write_files(app, {".troperoom/mine.yml": "a: b\n", "notes.txt": "x"})
    (app.directory / "link.trl").symlink_to(outside)
    (app.directory / "up").symlink_to(app.directory.parent)
    tab = await open_tab(app)
    async with local_assistant() as quill:
        names = ["../outside.trl", str(outside), "link.trl", "up/outside.trl", ".troperoom/mine.yml"]
        for name, code in {
            **dict.fromkeys(names, "forbidden"),
            "notes.txt": "bad_file",
            "a\0.trl": "bad_request",
        }.items():
            for tool in ("trl_open_file", "trl_create_file", "trl_delete_file"):
                assert await quill.call_error_code(tool, file=name) == code, (tool, name)
            assert await quill.call_error_code("trl_move_file", file=name, to="in.trl") == code
            assert await quill.call_error_code("trl_move_file", file="story.trl", to=name) == code
        assert (await quill.call_text("trl_list_files")).split("\n")[1:] == ["story.trl"]
        assert await quill.call_error_code("trl_move_file", file="story.trl", to="story.yml") == "bad_file"
        for name in ("x" * 300 + ".trl", "two\nlines.trl"):
            assert await quill.call_error_code("trl_create_file", file=name) == "bad_request"

        app.story.chmod(0o444)  # Keeps the typing unsaved.
        await tab.type_text("mine", at=5, delete=3)
        await tab.request("flush")
        assert await quill.call_error_code("trl_delete_file", file="story.trl") == "unsaved_edits"
        (theirs := app.directory / ".theirs").write_text(STORY.replace("char ida", "char theirs"))
        theirs.replace(app.story)
        assert await quill.call_error_code("trl_save") == "conflict"
        assert await quill.call_error_code("trl_save", choice="mine") == "bad_request"
        assert await quill.call_error_code("trl_edit", old="mine", new="theirs") == "conflict"
        assert await quill.call_error_code("trl_delete_file", file="story.trl") == "unsaved_edits"
    assert "theirs" in app.story.read_text() and "mine" in tab.text
    assert outside.read_text() == "char secret\n" and not get_status(app)["changes"]


async def test_a_move_updates_import_paths_and_is_one_undo_step(app, open_tab):
    write_files(app, SAGA)
    tab = await open_tab(app)
    async with local_assistant() as quill:
        moved = await quill.call_json("trl_move_file", file="cast.trl", to="people/crew.trl")
        assert moved["mended"] == ["books/three.trl", "everyone.trl", "story.trl"]
        assert read_files(app)["books/three.trl"] == SAGA["books/three.trl"].replace("cast", "people/crew", 1)
        await wait_until(lambda: tab.text.startswith('import "people/crew.trl"\n'))
        assert (await tab.request("list_activity"))["tasks"][0]["edits"][0]["reason"].startswith(
            "Moved cast.trl"
        )
        assert undo_latest(app).status_code == 200
        await wait_until(lambda: read_files(app) == SAGA)

        await quill.call_json("trl_move_file", file="prose/lines.yml", to="prose/talk.yml")
        await wait_until(lambda: 'src="prose/talk.yml#hail"' in tab.text)
        await quill.call_json("trl_move_file", file="books/two.trl", to="books/old/two.trl")
        await quill.call_json("trl_move_file", file="story.trl", to="one.trl")
        mended = SAGA["books/two.trl"].replace("../", "").replace("story.trl", "one.trl")
        assert read_files(app)["books/old/two.trl"] == mended
        await wait_until(lambda: tab.state["file"] == "one.trl")
        # A moved file must not capture an import that resolved to another file.
        await quill.call_json("trl_move_file", file="stranger.trl", to="books/cast.trl")
        assert read_files(app)["books/three.trl"].startswith('ref ida from "../cast.trl"')
        assert await quill.call_error_code("trl_move_file", file="cast.trl", to="one.trl") == "file_exists"


async def test_a_rename_reaches_every_file_that_shares_the_name(app, open_tab):
    write_files(app, SAGA)
    tab = await open_tab(app)
    async with local_assistant() as quill:
        write_files(app, {"late.trl": 'import "cast.trl"\nchar ines\nida -- ines\n'})
        assert "late.trl" in await quill.call_error("trl_rename", symbol="ida", new_name="ines")
        (app.directory / "late.trl").unlink()
        assert read_files(app) == SAGA
        uses = (await quill.call_json("trl_rename", symbol="ida", new_name="ines"))["uses"]
        assert uses == {"story.trl": 3, "cast.trl": 1, "books/two.trl": 1, "books/three.trl": 2}
        renamed = {f: text.replace("ida", "ines").replace("// ines", "// ida") for f, text in SAGA.items()}
        assert read_files(app) == renamed | {"stranger.trl": "char ida\n"}
        assert undo_latest(app).status_code == 200
        await wait_until(lambda: read_files(app) == SAGA)

        set_permissions(app, proposals_only=True)
        assert len((await quill.call_json("trl_rename", symbol="ida", new_name="ines"))["proposals"]) == 4
        await tab.request("flush")
        assert read_files(app) == SAGA and tab.text == SAGA["story.trl"]


async def test_a_rename_of_thousands_of_uses_is_one_edit(app, open_tab):
    text = "char ida\nset quay\n" + "".join(
        f"scene s{n} {{\n  ida @ quay\n  ida [+Wet]\n}}\n" for n in range(1500)
    )
    write_files(app, {"story.trl": text})
    tab = await open_tab(app)
    async with local_assistant() as quill:
        assert (await quill.call_json("trl_rename", symbol="ida", new_name="ines"))["uses"] == {
            "story.trl": 3001
        }
    await tab.request("flush")
    assert tab.text == text.replace("ida", "ines")
    assert [len(task["edits"]) for task in (await tab.request("list_activity"))["tasks"]] == [1]


async def test_a_rename_from_the_declaring_file_reaches_its_importers(app, open_tab):
    write_files(app, SAGA)
    await open_tab(app, "cast.trl")
    async with local_assistant() as quill:
        uses = (await quill.call_json("trl_rename", symbol="harbour", new_name="port"))["uses"]
    assert uses == {"cast.trl": 1, "story.trl": 2, "books/two.trl": 1}
    assert read_files(app) == {file: text.replace("harbour", "port") for file, text in SAGA.items()}
