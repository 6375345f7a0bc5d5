import copy

import pytest

from tests.engine.play.conftest import CROSSING
from trl_engine import EngineError
from trl_engine.data import get_examples_directory

TEXT = CROSSING.read_text()


def list_texts(result, kind):
    return [line["text"] for line in result["lines"] if line["kind"] == kind]


def build_coin_story(count):
    return "char a\n" + "".join(f"*(a [+Heads{n}] | a [+Tails{n}])* as toss{n}\n" for n in range(count))


def test_autoplay_finds_exactly_the_known_endings_and_the_dead_branch(call_engine):
    report = call_engine("autoplay")
    assert sorted(ending["choices"] for ending in report["endings"]) == [
        ["No"],
        ["Yes", "Steer"],
        ["Yes", "Time runs out"],
    ]
    unreached = [(entry["kind"], entry["name"], entry["line"]) for entry in report["unreached"]]
    assert unreached == [("rule", "TheThrone", 26), ("branch", "Abdicate", 30), ("rule", "Lucky", 33)]
    assert "Crowned" in report["unreached"][0]["reason"]
    assert [(pay_off["rule"], pay_off["paths"], pay_off["choices"]) for pay_off in report["owed"]] == [
        ("ChekhovsGun_Setup", 2, ["No"])
    ]
    assert (report["paths"], report["cut_short"]) == (3, False)
    assert all(call_engine("play", moves=ending["moves"])["finished"] for ending in report["endings"])
    assert "Lucky" not in [
        entry["name"] for entry in call_engine("autoplay", stats={"ida.Luck": 4})["unreached"]
    ]


def test_the_example_has_its_four_endings(call_engine):
    report = call_engine("autoplay", (get_examples_directory() / "the_night_signal.trl").read_text())
    assert {ending["name"]: ending["paths"] for ending in report["endings"]} == {
        "A debt repaid": 1,
        "The keeper's limp": 1,
        "A light left burning": 1,
        "The 11.52": 2,
    }
    assert report["unreached"] == report["owed"] == report["notes"] == []


def test_autoplay_reports_an_exceeded_budget_and_tries_new_branches_first(call_engine):
    report = call_engine("autoplay", build_coin_story(20), paths=21)
    assert (report["cut_short"], report["paths"], report["unreached"]) == (True, 21, [])
    assert "21 paths" in report["notes"][0]
    assert not call_engine("autoplay", build_coin_story(3), paths=8)["cut_short"]


def test_autoplay_abandons_an_endless_path(call_engine):
    text = """arc a [+Open]
    rule Again { when: arc $a [+Open] then: prompt(question="On?" choices={"Yes": {arc $b [+Open]}}) }"""
    report = call_engine("autoplay", text)
    assert report["cut_short"]
    assert "500 moves" in report["notes"][0]


def test_a_playthrough_fills_in_dialog_and_offers_the_timeout(call_engine):
    assert call_engine("play")["question"]["text"] == "Sail, ida?"
    state = call_engine("play", choices=["yes"])
    [dialog_lines] = [line for line in state["lines"] if line["kind"] == "dialog"]
    assert (dialog_lines["speaker"], dialog_lines["text"]) == ("ida", "ida boards the Tern.")
    assert state["question"]["options"] == ["Steer", "Time runs out"]
    assert (
        call_engine("play", moves=state["moves"], choices=["timeout"])["owed"][0]["bindings"]["thing"]
        == "flare"
    )
    assert call_engine("play", moves=state["moves"], choices=[1])["owed"] == []


def test_stats_can_be_set_at_the_start_at_a_question_and_at_the_end(call_engine):
    luck, ashore = {"ida.Luck": 4.0}, call_engine("play", choices=["No"])
    assert list_texts(ashore, "message") == []
    for args in ({"seen": "start", "choices": ["No"]}, {"choices": ["No"]}, {"moves": ashore["moves"]}):
        state = call_engine("play", stats=luck, **args)
        assert list_texts(state, "message") == ["ida finds a coin"]
        assert state["stats"] == [{"name": "ida.Luck", "value": 4, "min": 0, "max": 5}]
        assert call_engine("play", moves=state["moves"]) == state


def test_only_ambiguities_that_the_story_leaves_open_are_asked(call_engine):
    text = """char a
    *(a [+Loyal] | a [+False] | ...)* as loyalty
    *(a [+Rich] | a [+Poor])* as purse
    !(a [+Up] | a [+Down])! as fixed
    rule Doubt { when: char $c [+Loyal] then: *($c [+Sure] | $c [+Unsure])* as mood }
    scene s { beat 1 { resolve purse -> a [+Poor] } }"""
    report = call_engine("autoplay", text)
    assert sorted(ending["facts"] for ending in report["endings"]) == [
        [],
        ["a [+False]"],
        ["a [+Loyal]", "a [+Sure]"],
        ["a [+Loyal]", "a [+Unsure]"],
    ]
    assert report["unreached"] == []


def test_moves_are_replayed_on_an_edited_story(call_engine):
    moves = call_engine("play", choices=["Yes", "Steer"])["moves"]
    assert call_engine("play", "\n\n" + TEXT.replace("Sail, $c?", "Well?"), moves=moves)["finished"]
    state = call_engine("play", TEXT.replace('"Steer"', '"Row"'), moves=moves)
    assert (state["moves"], state["question"]["options"][0]) == (moves[:1], "Row")
    assert "Steer" in state["notes"][0]
    assert call_engine("play", TEXT.replace('"Steer"', '"Row"'), moves=moves, choices=["Row"])["notes"] == []


def test_the_trace_continues_in_pages_and_restarts_when_what_was_read_changes(call_engine):
    text = "char a\nscene s {\n" + "".join(f'beat {n} {{ print "line {n}" }}\n' for n in range(1500)) + "}"
    pages = [call_engine("play_trace", text)]
    while pages[-1]["remaining"]:
        pages.append(call_engine("play_trace", text, cursor=pages[-1]["cursor"]))
    assert len(pages) > 1
    assert [line for page in pages for line in list_texts(page, "message")] == [
        f"line {n}" for n in range(1500)
    ]
    assert call_engine("play_trace", text.replace("line 0", "new"), cursor=pages[0]["cursor"])["first"] == 1


def test_playing_leaves_the_shared_analysis_alone(call_engine, workspace):
    workspace.set_story("story.trl", "")
    before = copy.deepcopy(call_engine("eval"))
    workspace.set_story("story.trl", "")
    call_engine("autoplay")
    call_engine("play", choices=["Yes", "Steer"], stats={"ida.Luck": 5})
    assert call_engine("eval") == before


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ({"choices": [3]}, "bad_choice"),
        ({"choices": [""]}, "bad_choice"),
        ({"choices": ["No", "No"]}, "finished"),
        ({"choices": [1], "seen": "Rocks(ida)"}, "story_changed"),
        ({"stats": {"ida.Luk": 1}}, "not_found"),
        ({"stats": {"ida.Luck": float("nan")}}, "bad_argument"),
        ({"moves": [7]}, "bad_argument"),
    ],
)
def test_a_bad_move_is_refused(call_engine, args, code):
    with pytest.raises(EngineError) as raised:
        call_engine("play", **args)
    assert raised.value.code == code
