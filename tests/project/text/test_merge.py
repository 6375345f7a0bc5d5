import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycrdt import Doc

from tests.support.splices import apply_splices
from troperoom_project.text.merge import merge_texts
from troperoom_project.text.splices import Splice, diff_text, get_story_text

texts = st.text("ab \n😀é物\u0301", max_size=40)


@given(texts, texts)
def test_a_diff_applied_to_a_crdt_gives_the_new_text(old, new):
    doc = Doc()
    get_story_text(doc).insert(0, old)
    apply_splices(doc, diff_text(old, new))
    assert str(get_story_text(doc)) == new


def test_a_diff_leaves_the_rest_of_the_line_alone():
    assert diff_text("ida [+Calm] [+Wise]\n", "ada [+Calm] [+Wiser]\n") == [
        Splice(0, 1, "a"),
        Splice(18, 18, "r"),
    ]


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged"),
    [
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\nb\nc\n", "a\nx\nb\nC\n", "a\nx\nb\nc\n", "a\nx\nb\nC\n"),
        ("a\n", "a\nmine\n", "a\ntheirs\n", "a\nmine\ntheirs\n"),
        ("a", "a\nmine", "a\ntheirs", "a\nmine\ntheirs"),
        ("a\nb\n", "a\nnew\nb\n", "a\nB\n", "a\nnew\nB\n"),
        ("a\nb\nc\n", "a\nc\n", "a\nb\nc\nd\n", "a\nc\nd\n"),
    ],
)
def test_changes_that_are_compatible_are_both_applied(base, mine, theirs, merged):
    assert merge_texts(base, mine, theirs) == (merged, [])


@pytest.mark.parametrize(
    ("base", "mine", "theirs"),
    [
        ("a\n", "b\n", "c\n"),
        ("a\nb\n", "a\n", "a\nB\n"),
        ("a\n", "a\nx\ny\n", "a\nx\nz\n"),
        ("a\n", "a\nchar to", "a\nchar tomas\n"),
    ],
)
def test_changes_that_contradict_or_would_double_are_a_conflict(base, mine, theirs):
    assert len(merge_texts(base, mine, theirs).conflicts) == 1


@given(st.lists(st.tuples(*[st.sampled_from(["keep", "keep", "drop", "change", "add"])] * 2), max_size=10))
def test_no_new_line_is_lost_or_doubled(fates):
    def build_version(side):
        shapes = {"keep": "{n}\n", "drop": "", "change": "{side}-{n}\n", "add": "{n}\n{side}-{n}\n"}
        return "".join(shapes[fate[side]].format(n=n, side=side) for n, fate in enumerate(fates))

    base = "".join(f"{n}\n" for n in range(len(fates)))
    merged = merge_texts(base, build_version(0), build_version(1)).text.splitlines()
    new = [line for side in (0, 1) for line in build_version(side).splitlines() if "-" in line]
    assert sorted(line for line in merged if "-" in line) == sorted(new)
