import json
import re

import pytest

from tests.engine.stories import open_story, read_corpus_files
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from trl_engine.errors import EngineError

FERRY = (get_examples_directory() / "the_last_ferry.trl").read_text(encoding="utf-8")
THE_BELL = re.search(r"scene the_bell \{.*?\n\}\n", FERRY, re.DOTALL)[0]
CORPUS = {file["path"]: file["source"] for file in read_corpus_files(get_starter_corpus_directory())}


@pytest.fixture(scope="module")
def ferry():
    return open_story(FERRY, CORPUS)


def preview_edit(workspace, old, new, **more):
    return workspace.call("preview", {"edits": [{"old": old, "new": new, **more}]})


def list_trope_changes(result, trope="chekhovs_gun"):
    return [(change["change"], change["casts"]) for change in result["tropes"] if change["trope"] == trope]


def test_deleting_the_pay_off_leaves_the_trope_unpaid(ferry):
    result = preview_edit(ferry, THE_BELL, "")
    assert list_trope_changes(result) == [("unpaid", [["fog_bell"]])]
    assert "Chekhov's Gun (fog_bell) loses its pay-off." in result["summary"]
    removed = [
        fact["fact"] for fact in result["facts"] if fact["change"] == "removed" and not fact["derived"]
    ]
    assert removed == ["ringing [&Uses(agent=nessa, object=fog_bell)]"]
    assert result["errors_added"] == result["errors_fixed"] == []


def test_the_reverse_change_pays_it_off(ferry):
    result = ferry.call("diff", {"before": FERRY.replace(THE_BELL, "")})
    assert list_trope_changes(result) == [("paid_off", [["fog_bell"]])]


def test_a_trope_is_lost_with_its_set_up_and_gained_with_both(ferry):
    without = FERRY.replace("[&Introduces(agent=bram, object=fog_bell)]", "").replace(" [+Conspicuous]", "")
    assert [kind for kind, _ in list_trope_changes(ferry.call("diff", {"after": without}))] == ["lost"]
    assert [kind for kind, _ in list_trope_changes(ferry.call("diff", {"before": without}))] == ["gained"]


def test_one_of_two_planted_objects_can_lose_its_pay_off(ferry):
    planted = FERRY + "obj oar [+Conspicuous]\nscene a {\n  evt e1 [&Introduces(agent=bram, object=oar)]\n}\n"
    used = planted + "scene b {\n  evt e2 [&Uses(agent=pim, object=oar)]\n}\n"
    assert list_trope_changes(ferry.call("diff", {"after": planted})) == [("set_up", [["oar"]])]
    assert list_trope_changes(ferry.call("diff", {"before": used, "after": planted})) == [
        ("unpaid", [["oar"]])
    ]


def test_errors_are_added_and_fixed_but_not_by_moving(ferry):
    broken = FERRY.replace("nessa @ landing", "nessa @ )")
    [error] = ferry.call("diff", {"after": broken})["errors_added"]
    assert broken.split("\n")[error["line"] - 1].strip() == "nessa @ )"
    assert ferry.call("diff", {"before": broken})["errors_fixed"] == [error]
    moved = ferry.call("diff", {"before": broken, "after": "// A note\n\n" + broken})
    assert moved["summary"] == "No error, trope or fact changes."


def test_of_two_errors_with_the_same_message_the_new_one_is_reported(ferry):
    one = FERRY.replace("islanders @ ferry", "islanders @ )")
    both = one.replace("nessa @ landing", "nessa @ )")
    [error] = ferry.call("diff", {"before": one, "after": both})["errors_added"]
    assert both.split("\n")[error["line"] - 1].strip() == "nessa @ )"


def test_a_fact_that_is_no_longer_removed_is_prolonged(ferry):
    result = preview_edit(ferry, "    nessa [-Afraid]\n", "")
    assert ("nessa [#Afraid]", "prolonged") in [(fact["fact"], fact["change"]) for fact in result["facts"]]


def test_coverage_is_what_drams_gives_for_each_text(ferry):
    added = "char gull [+Noisy] [+Grey] [+Hungry]\n"
    coverage = preview_edit(ferry, "", added)["coverage"]
    assert coverage["before"] == ferry.call("drams")["coverage"]
    assert coverage["after"] == open_story(FERRY + added, CORPUS).call("drams")["coverage"]
    assert coverage["change"] < 0


def test_a_preview_leaves_the_real_story_alone(ferry):
    story, suggestions = ferry.get_story(), json.dumps(ferry.call("suggest"))
    preview_edit(ferry, "nessa", "vera", all=True)
    assert ferry.get_story() is story
    assert story.source.text == FERRY
    assert json.dumps(ferry.call("suggest")) == suggestions


def test_an_import_that_is_not_loaded_is_named(ferry):
    assert preview_edit(ferry, "", 'import "cast.trl"\n')["unread_imports"] == ["cast.trl"]


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"old": "no such text", "new": ""}, "no_match"),
        ({"old": "nessa", "new": ""}, "ambiguous_match"),
        ({"old": "e", "new": "e" * 100_000, "all": True}, "too_large"),
        ({"old": 3}, "bad_argument"),
    ],
)
def test_a_bad_edit_is_refused(ferry, edit, code):
    with pytest.raises(EngineError) as raised:
        ferry.call("preview", {"edits": [edit]})
    assert raised.value.code == code
