"""An agent rewrites several lines, a person moves or re-indents lines, and the edit is reverted."""

import re

import pytest

from tests.relay.review.test_revert_properties import AGENT, PERSON, Model
from troperoom_project.text.matching import minimize_splices
from troperoom_project.text.splices import Splice, diff_text, split_lines
from troperoom_relay.crdt.revert_draft import RevertDraft
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.updates import Item, Update

NAMES = ["ida", "nessa", "rufus", "ted", "bill", "joan", "freud", "billy"]
WORDS = re.findall(
    r"\w+", "booth paint clerk harbour lantern ferry bell rope tide gull mast oar net fog quay star"
)


class Scene(Model):
    """Lines share their indentation, punctuation and some words, as those of a real story do."""

    def __init__(self, seed):
        super().__init__(seed)
        self.original = "".join(["scene quay {\n", *(self.create_line() for _ in range(8)), "}\n"])
        self.apply_splices(PERSON, Splice(0, 0, self.original))

    def create_line(self):
        first, second = self.random.sample(WORDS, 2)
        return f'    {self.random.choice(NAMES)}: "The {first}{next(self.numbers)} and the {second}."\n'

    def rewrite_lines(self):
        lines = split_lines(self.document.text)
        rewritten = []
        for line in lines[2:6]:
            reworded = re.sub(r"\w+\.", f"{self.random.choice(WORDS)}s.", line)
            added = self.create_line()
            rewritten += self.random.choice([[reworded], [added, reworded], [line, added], [added], []])
        start, end = len("".join(lines[:2])), len("".join(lines[:6]))
        self.apply_splices(
            AGENT, *minimize_splices(self.document.text, [Splice(start, end, "".join(rewritten))])
        )
        return self.position

    def select_lines(self):
        lines = list(re.finditer(r".+", self.document.text))[1:-1]
        index = self.random.randrange(len(lines) - 1)
        return lines[index], lines[index + 1]

    def move_line_up(self):
        """Make the changes that Alt+Up makes in CodeMirror."""
        upper, lower = self.select_lines()
        insertion = Splice(lower.end(), lower.end(), f"\n{upper[0]}")
        self.apply_splices(PERSON, Splice(upper.start(), lower.start(), ""), insertion)

    def move_line_down(self):
        upper, lower = self.select_lines()
        insertion = Splice(upper.start(), upper.start(), f"{lower[0]}\n")
        self.apply_splices(PERSON, insertion, Splice(upper.end(), lower.end(), ""))

    def cut_and_paste_line(self):
        line, _ = self.select_lines()
        self.apply_splices(PERSON, Splice(line.start(), line.end() + 1, ""))
        offset = self.select_lines()[0].start()
        self.apply_splices(PERSON, Splice(offset, offset, f"{line[0]}\n"))

    def indent_lines(self):
        starts = [line.start() for line in re.finditer(r".+", self.document.text)]
        self.apply_splices(PERSON, *(Splice(start, start, "  ") for start in starts))

    def format_lines(self):
        text = self.document.text
        self.apply_splices(PERSON, *diff_text(text, re.sub(r"(?m)^ +", "\t", text)))

    def restore_original(self):
        self.apply_splices(PERSON, *diff_text(self.document.text, self.original))


def sort_lines(text):
    return sorted(line.strip() for line in split_lines(text))


@pytest.mark.parametrize(
    "action",
    [
        "move_line_up",
        "move_line_down",
        "cut_and_paste_line",
        "indent_lines",
        "format_lines",
        "restore_original",
    ],
)
def test_a_revert_gives_the_original_lines_without_a_choice(action):
    failures = []
    for seed in range(130):
        scene = Scene(seed)
        position = scene.rewrite_lines()
        getattr(scene, action)()
        draft = scene.create_draft([position], "replace_later")
        if (sort_lines(draft.document.text), draft.has_overlap) != (sort_lines(scene.original), False):
            failures.append(seed)
    assert failures == []


def test_text_that_is_cut_before_a_snapshot_keeps_its_identity_when_pasted_after_it():
    scene = Scene(0)
    line = scene.create_line()
    scene.apply_splices(AGENT, Splice(13, 13, line))
    position = scene.position
    scene.apply_splices(PERSON, Splice(13, 13 + len(line), ""))
    scene.reload_snapshot()
    scene.apply_splices(PERSON, Splice(len(scene.original) - 2, len(scene.original) - 2, line))
    assert scene.create_draft([position], "replace_later").document.text == scene.original


def test_restored_passages_that_touch_stay_separate_words():
    model = Model(0)
    model.apply_splices(PERSON, Splice(0, 0, "clerk and the fog\n"))
    model.apply_splices(AGENT, Splice(0, 5, "quay"), Splice(14, 17, "mast"))
    model.apply_splices(PERSON, Splice(0, len(model.document.text), ""))
    assert model.create_draft([2], "replace_later").document.text == "clerk fog"


def test_a_draft_gives_links_for_all_the_text_that_it_brings_back():
    model = Model(0)
    model.apply_splices(PERSON, Splice(0, 0, "ida rows\nted waits\n"))
    model.apply_splices(AGENT, Splice(0, 3, "joan"), Splice(13, 18, "hums"))
    draft = model.create_draft([2], "replace_later")
    linked = {ids.clock + index for ids, _ in draft.links for index in range(ids.length)}
    assert linked == {*range(3), *range(13, 18)}


def test_a_revert_works_in_a_story_whose_first_update_was_rejected():
    model = Model(0)
    document = model.document
    document.reject_update(
        document.accept_update(Update([Item(9, 0, 1, None, None, "x")], []), WorkBudget(10))
    )
    model.apply_splices(AGENT, Splice(0, 0, "char ida\n"))
    draft = RevertDraft(document.fork(), {AGENT: 100}.__getitem__, "replace_later")
    draft.revert_passages(document.get_passages(model.position))
    assert draft.document.text == ""
