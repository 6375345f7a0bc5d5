"""The sample of the standard corpus, unchanged."""

import re

import pytest

from tests.engine.stories import read_corpus_files
from trl_engine import Workspace
from trl_engine.syntax import tree
from trl_engine.syntax.source import Source


@pytest.fixture
def files(standard_corpus):
    return {file["path"]: file["source"] for file in read_corpus_files(standard_corpus)}


@pytest.fixture
def workspace(standard_corpus):
    workspace = Workspace()
    assert workspace.load_corpus(read_corpus_files(standard_corpus))["count"] == 98
    return workspace


def list_confirmed(workspace, text):
    workspace.set_story("story.trl", text)
    return workspace.call("suggest", {"status": "confirmed"})["tropes"]


def test_no_file_has_an_error_and_each_survives_formatting(workspace, files):
    for path, text in files.items():
        workspace.set_story(path, text)
        checks = {check["name"]: check["problems"] for check in workspace.call("gate")["checks"]}
        assert (path, checks["validation"], checks["round-trip"]) == (path, [], [])


def test_selfcheck_confirms_nearly_all_with_few_other_tropes(workspace):
    result = workspace.call("selfcheck")
    assert result["confirmed"] >= 95
    assert result["others_mean"] < 0.2
    assert all("Missing: " in entry["reason"] for entry in result["tropes"] if not entry["confirmed"])


def test_a_rule_no_longer_confirms_once_its_deciding_verb_is_unknown(workspace, files):
    tried = 0
    for path, text in files.items():
        rules = {rule.name.text: rule for _, rule in Source(path, text).rules}
        for entry in list_confirmed(workspace, text) if path.startswith("trl/tropes/") else ():
            nodes = (
                [node for node in rules[entry["rule"]].when if isinstance(node, tree.Node)]
                if entry["path"] == path
                else []
            )
            events = [entry["bindings"][n.name.text[1:]] for n in nodes if n.kind == "evt" and n.tags]
            if events:
                changed = re.sub(rf"(evt\s+{events[-1]}\s[^&]*&)\w+", r"\1Zzyzx", text)
                after = [(item["rule"], item["bindings"]) for item in list_confirmed(workspace, changed)]
                assert (entry["rule"], entry["bindings"]) not in after
                tried += 1
    assert tried > 80


def test_a_real_story_confirms_the_call_and_then_a_planted_gun(workspace, files):
    story = files["narratives/bill_and_ted.trl"]
    names = [entry["name"].lower() for entry in list_confirmed(workspace, story)]
    assert "call to adventure" in names
    assert "chekhov's gun" not in names
    story += "obj wrench [+Conspicuous]\nscene shed { beat 1 { evt seen [&Introduces(object=wrench)] }\n"
    story += "beat 2 { evt swung [&Uses(agent=ted, object=wrench)] } }"
    guns = [entry for entry in list_confirmed(workspace, story) if "chekhov" in entry["trope"]]
    assert {(entry["name"], entry["bindings"]["item"]) for entry in guns} == {("Chekhov's Gun", "wrench")}
