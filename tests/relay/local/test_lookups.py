"""The engine's `find` and `trace`, and edits by position made into exact matches."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trl_engine.errors import EngineError
from troperoom_project.text.matching import find_splices
from troperoom_project.text.splices import splice_text
from troperoom_protocol.errors import AppError
from troperoom_protocol.rewriting import build_file_changes

STORY = """\
// The harbour pilot
char ida
char tom
char hermit
obj fog_bell
set quay
rule Heard { when: $a > fog_bell  then: $a -> quay }
scene night {
  evt gift [&Hands(agent=ida, to=tom)]
    dialog(text="Ring it when the tide turns.")
  tom > fog_bell
  ida @ quay
}
"""


@pytest.fixture
def call(workspace):
    workspace.set_story("story.trl", STORY)
    return lambda method, **args: workspace.call(method, args)


def test_find(call):
    def find_matches(query, **more):
        return [(m["kind"], m["name"], m["line"]) for m in call("find", query=query, **more)["matches"]]

    assert find_matches("Fog Bell") == [("obj", "fog_bell", 5), ("text", None, 7), ("text", None, 11)]
    assert find_matches("pilot", kind="char") == [("char", "ida", 2)]
    assert find_matches("tide ring") == [("text", None, 10)]
    assert find_matches("Chekhov's gun") == [("trope", "chekhovs_gun", 1)]
    assert find_matches("hands") == [("tag", "Hands", 9)]
    assert "hermit" in call("find", query="hermmit")["did_you_mean"]


def test_trace(call):
    def trace_routes(**args):
        return [" ".join(route["nodes"]) for route in call("trace", **args)["routes"]]

    assert trace_routes(source="ida", target="quay") == ["ida quay", "ida gift tom quay"]
    assert trace_routes(source="ida", target="quay", max_steps=2) == ["ida quay"]
    steps = call("trace", source="ida", target="quay")["routes"][1]["steps"]
    assert [(step["line"], step["rule"]) for step in steps] == [(9, None), (9, None), (None, "Heard")]
    assert trace_routes(target="fog_bell") == ["tom fog_bell", "gift tom fog_bell", "ida gift tom fog_bell"]
    assert trace_routes(source="fog_bell", target="tom", direction="forward") == []
    assert call("trace", source="fog_bell", target="tom")["direction"] == "any"
    assert trace_routes(source="hermit", target="ida") == []
    with pytest.raises(EngineError, match="Did you mean `quay`"):
        call("trace", target="quayy")


def test_trace_stops_in_a_dense_story_and_says_so(workspace):
    edges = "".join(f"c{a} -- c{b}\n" for a in range(40) for b in range(a))
    workspace.set_story("story.trl", "".join(f"char c{n}\n" for n in range(40)) + edges)
    find_matches = workspace.call("trace", {"source": "c0", "target": "c1", "max_steps": 50})
    assert [len(route["steps"]) for route in find_matches["routes"]] == [1] + [2] * 24
    assert not find_matches["complete"]


@given(
    st.lists(st.sampled_from(["a", "aa", "\n", " ", "🌊", "b"])).map("".join), st.sampled_from(["b", "aa"])
)
def test_edits_by_position_become_changes_with_the_same_result(text, new):
    edits = [
        {"line": number, "column": match.start() + 1, "old": "a", "text": new}
        for number, line in enumerate(text.split("\n"), 1)
        for match in re.finditer("a", line)
    ]
    assert splice_text(text, find_splices(text, build_changes(text, edits))) == text.replace("a", new)


def test_edits_for_another_text_are_refused():
    with pytest.raises(AppError, match="moved meanwhile"):
        build_changes("char tom\n", [{"line": 1, "column": 6, "old": "ida", "text": "ines"}])


def build_changes(text, edits):
    changes = build_file_changes([edit | {"path": "story.trl"} for edit in edits], {"story.trl": text})
    return changes.get("story.trl", [])
