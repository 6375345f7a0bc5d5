"""Agent edits, typing, moves and reverts in random order, on a document without a relay."""

import math
import random
import re
from itertools import count

import pytest

from troperoom_project.text.matching import minimize_splices
from troperoom_project.text.splices import Splice, splice_text
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.revert_draft import RevertDraft
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.snapshot import read_snapshot, write_snapshot
from troperoom_relay.crdt.update_builder import Replacement, build_update

PERSON, AGENT = 1, 2


def find_words(text):
    return set(re.findall(r"\w+", text))


class Model:
    """Words share their starts and ends, so the smallest splices fall inside them."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.document, self.position = TextDocument(), 0
        self.words, self.typed_words, self.edits = set(), set(), []

    def create_phrase(self):
        prefixes = self.random.choices(["un", "é", "𝒜", "物"], k=self.random.randint(1, 4))
        return " ".join(f"{prefix}{next(self.numbers)}ful" for prefix in prefixes)

    def apply_update(self, update, is_revertible, links=()):
        self.position += 1
        accepted = self.document.accept_update(update, WorkBudget(math.inf))
        self.document.apply_update(accepted, self.position, is_revertible=is_revertible, links=links)

    def apply_splices(self, client, *splices):
        expected = splice_text(self.document.text, splices)
        replacements = [Replacement(start, end, [(client, text)]) for start, end, text in splices]
        self.apply_update(build_update(self.document, replacements), client == AGENT)
        assert self.document.text == expected
        self.words |= find_words(expected)

    def create_splice(self):
        text, phrase = self.document.text, self.create_phrase()
        words, line = list(re.finditer(r"\w+", text)), self.random.choice(list(re.finditer(r".*\n|$", text)))
        if not words or self.random.random() < 0.3:
            lines = "".join(f"  {self.create_phrase()}.\n" for _ in range(self.random.randint(1, 3)))
            return Splice(line.start(), line.start(), lines)
        first = self.random.randrange(len(words))
        start, end = words[first].start(), words[min(first + self.random.randrange(4), len(words) - 1)].end()
        choices = [Splice(start, end, phrase), Splice(start, end, ""), Splice(end, end, f" {phrase}")]
        return self.random.choice([*choices, Splice(*line.span(), "")])

    def edit_as_agent(self):
        if splices := minimize_splices(self.document.text, [self.create_splice()]):
            self.apply_splices(AGENT, *splices)
            self.edits.append(self.position)

    def type_as_person(self):
        splice = self.create_splice()
        if self.random.random() < 0.2:
            offset = self.random.randint(0, len(self.document.text))
            splice = Splice(offset, min(offset + self.random.randrange(2), len(self.document.text)), "x")
        else:
            self.typed_words |= find_words(splice.text)
        self.apply_splices(PERSON, splice)

    def move_line(self):
        line = self.random.choice(list(re.finditer(r".*\n|$", self.document.text)))
        self.apply_splices(PERSON, Splice(*line.span(), ""))
        offset = self.random.choice(list(re.finditer(r".*\n|$", self.document.text))).start()
        self.apply_splices(PERSON, Splice(offset, offset, line[0]))

    def create_draft(self, positions, choice):
        client = 100 + self.position
        draft = RevertDraft(self.document.fork(), lambda _: client, choice)
        for position in sorted(positions, reverse=True):
            draft.revert_passages(self.document.get_passages(position))
        return draft

    def commit_draft(self, draft):
        self.apply_update(draft.get_update(), True, draft.links)
        assert self.document.text == draft.document.text

    def revert_edits(self):
        before = self.document.text
        positions = self.random.sample(self.edits, min(len(self.edits), self.random.randint(1, 3)))
        drafts = [self.create_draft(positions, kind) for kind in ("keep_later", "keep_both", "replace_later")]
        for draft in drafts:
            assert find_words(draft.document.text) <= self.words
        if len(positions) == 1 and not drafts[-1].has_overlap:
            passages = self.document.get_passages(*positions)
            edit_words = find_words(" ".join(self.document.read_text(one.after) for one in passages))
            assert (find_words(before) & self.typed_words) - edit_words <= find_words(
                drafts[-1].document.text
            )
        self.edits = [position for position in self.edits if position not in positions]
        self.commit_draft(self.random.choice(drafts))
        if self.random.random() < 0.3:
            self.commit_draft(undo := self.create_draft([self.position], "replace_later"))
            assert (self.document.text, undo.has_overlap) == (before, False)
            self.edits += positions

    def reload_snapshot(self):
        self.document = read_snapshot(write_snapshot(self.document))


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_no_revert_makes_a_word_or_silently_removes_a_typed_one(first_seed):
    for seed in range(first_seed, first_seed + 100):
        model = Model(seed)
        actions = [
            model.edit_as_agent,
            model.type_as_person,
            model.move_line,
            model.revert_edits,
            model.reload_snapshot,
        ]
        for action in model.random.choices(actions, [6, 4, 2, 3, 1], k=40):
            action()


def test_reverting_every_edit_in_turn_or_at_once_gives_the_first_text():
    for seed in range(200):
        model = Model(seed)
        for _ in range(5):
            model.type_as_person()
        expected = model.document.text
        for _ in range(8):
            model.edit_as_agent()
        at_once = model.create_draft(model.edits, "keep_later")
        assert (at_once.document.text, at_once.has_overlap) == (expected, False), seed
        for position in reversed(model.edits):
            model.commit_draft(model.create_draft([position], "keep_later"))
        assert model.document.text == expected, seed
