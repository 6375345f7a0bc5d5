from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from troperoom_project.text.matching import describe_changed_lines, find_splices
from troperoom_project.text.splices import Splice, splice_text
from troperoom_protocol.edits import Change
from troperoom_protocol.errors import AppError
from troperoom_protocol.matching import MAX_MATCHES

STORY = 'char mara "Mara"\nchar ivo "Ivo"\n\nscene dock {\n  mara [+Wary]\n  ivo [+Wary]\n}\n'
PIECES = st.sampled_from(["a", "b", " ", "\n", "é", "e\u0301", "物", "🎭"])


def get_splices(text, *changes):
    return find_splices(text, [Change(**change) for change in changes])


def get_error(text, *changes):
    with pytest.raises(AppError) as raised:
        get_splices(text, *changes)
    return raised.value


def build_text_strategy(min_size, max_size):
    return st.lists(PIECES, min_size=min_size, max_size=max_size).map("".join)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(build_text_strategy(1, 30), st.data())
def test_a_batch_equals_str_replace_step_by_step(text, data):
    expected, changes = text, []
    for _ in range(data.draw(st.integers(1, 5))):
        start = data.draw(st.integers(0, len(expected)))
        old, new = (
            expected[start : start + data.draw(st.integers(1, 6))],
            data.draw(build_text_strategy(0, 3)),
        )
        if not old:
            changes.append({"text": "\n" + new})
            expected += "\n" + new
        elif new and expected.find(old) == expected.rfind(old) and data.draw(st.booleans()):
            changes.append({"text": new, "after": old})
            expected = expected.replace(old, old + new)
        else:
            changes.append({"old": old, "new": new, "all": True})
            expected = expected.replace(old, new)
    found = get_splices(text, *changes)
    assert splice_text(text, found) == expected
    assert all(left.end <= right.start for left, right in pairwise(found))
    lines = expected.split("\n")
    for run in describe_changed_lines(text, found)[0]:
        assert run.text == "\n".join(lines[run.line - 1 : run.end_line])


def test_only_what_differs_is_touched():
    at = STORY.index("Wary")
    assert get_splices(STORY, {"old": "dock {\n  mara [+Wary]", "new": "dock {\n  mara [+Bold]"}) == [
        Splice(at, at + 4, "Bold")
    ]


def test_a_change_applies_to_the_occurrence_that_matched():
    assert get_splices("x\nx\nx\nend\n", {"text": "x\n", "before": "end"}) == [Splice(6, 6, "x\n")]


@pytest.mark.parametrize(
    ("text", "change", "expected"),
    [
        ("a\n", {"text": "b\r\nc\r"}, "a\nb\nc\n"),
        ("a\nb\n", {"old": "a\r\nb", "new": "c"}, "c\n"),
        ("// note", {"text": "char x\n"}, "// note\nchar x\n"),
        ("", {"text": "char x\n"}, "char x\n"),
    ],
)
def test_line_ends(text, change, expected):
    assert splice_text(text, get_splices(text, change)) == expected


@pytest.mark.parametrize(
    ("old", "line", "nearest", "hint"),
    [
        ('char ivo "Ivan"', 2, 'char ivo "Ivo"', ""),
        ("dok {", 4, "scene dock {", ""),
        ("scene dock {\n\tmara [+Wary]", 4, "scene dock {\n  mara [+Wary]", "spaces or line breaks"),
        ("zoe\u0308", 8, "char zoë", "composed differently"),
    ],
)
def test_no_match_gives_the_nearest_text(old, line, nearest, hint):
    refused = get_error(STORY + "char zoë\n", {"old": old, "new": ""})
    assert refused.code == "no_match"
    assert refused.message.endswith(f"line {line}:\n{nearest}")
    assert hint in refused.message


def test_several_matches_give_their_lines():
    refused = get_error(STORY, {"old": "Mara", "new": "Mira"}, {"text": "!", "after": "[+Wary]"})
    assert refused.code == "ambiguous_match"
    assert "Edit 2 of 2" in refused.message
    assert "lines 5, 6." in refused.message


def test_overlapping_matches_are_ambiguous():
    assert get_error("aaa", {"old": "aa", "new": "b"}).code == "ambiguous_match"


def test_matches_are_limited():
    assert len(get_splices("a " * MAX_MATCHES, {"old": "a", "new": "b", "all": True})) == MAX_MATCHES
    assert (
        get_error("a " * (MAX_MATCHES + 1), {"old": "a", "new": "b", "all": True}).code == "too_many_matches"
    )


def test_an_edit_that_would_multiply_the_text_is_refused_before_it_is_built():
    assert get_error("a " * 4000, {"old": "a", "new": "b" * 10**6, "all": True}).code == "edit_too_large"


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"old": "a"},
        {"old": "", "new": "a"},
        {"old": "a", "new": "b", "text": "c"},
        {"after": "a"},
        {"text": "a", "after": "b", "before": "c"},
        {"text": "a\0"},
    ],
)
def test_an_inconsistent_change_is_rejected(change):
    with pytest.raises(ValidationError):
        Change(**change)
