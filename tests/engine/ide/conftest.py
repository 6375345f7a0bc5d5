import pytest

from tests.engine.stories import read_corpus_files
from trl_engine.api.workspace import Workspace
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from trl_engine.errors import EngineError

CURSOR = "‸"


class Editor:
    """A workspace with the starter corpus. A ‸ in the story is the cursor."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.files = {}
        self.cursor = {}

    def open_story(self, text, **files):
        before, marked, after = text.partition(CURSOR)
        position = {"line": before.count("\n") + 1, "column": len(before.rpartition("\n")[2]) + 1}
        self.cursor = position if marked else {}
        self.workspace.set_files(dict.fromkeys(self.files))
        self.files = {f"{name}.trl": source for name, source in files.items()}
        self.workspace.set_files(self.files)
        self.workspace.set_story("story.trl", before + after)
        self.files["story.trl"] = before + after
        return self

    def open_example(self, name="the_last_ferry"):
        return self.open_story((get_examples_directory() / f"{name}.trl").read_text())

    def call_method(self, method, **args):
        return self.workspace.call(method, self.cursor | args)

    def expect_error(self, method, **args):
        with pytest.raises(EngineError) as raised:
            self.call_method(method, **args)
        return raised.value

    def get_offsets(self, span, path="story.trl"):
        lines = self.files[path].split("\n")
        return [
            sum(len(line) + 1 for line in lines[: span[f"{end}line"] - 1]) + span[f"{end}column"] - 1
            for end in ("", "end_")
        ]

    def get_text(self, span):
        return self.files["story.trl"][slice(*self.get_offsets(span))]

    def apply_rename(self, new_name, **args):
        """The text of each file that changes."""
        changed = {}
        for file in self.call_method("rename", new_name=new_name, **args)["files"]:
            text = self.files[file["path"]]
            for edit in reversed(file["edits"]):
                start, end = self.get_offsets(edit, file["path"])
                text = text[:start] + edit["text"] + text[end:]
            changed[file["path"]] = text
        return changed


@pytest.fixture(scope="session")
def starter_editor():
    workspace = Workspace()
    assert workspace.load_corpus(read_corpus_files(get_starter_corpus_directory()))["ok"]
    return Editor(workspace)


@pytest.fixture
def editor(starter_editor):
    return starter_editor.open_story("")
