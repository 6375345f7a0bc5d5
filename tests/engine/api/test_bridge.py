import gc
import json
import sys
import weakref
from inspect import CO_GENERATOR
from itertools import count

import pytest

from tests.engine.stories import EVERYTHING, build_rule, build_scene, open_story
from trl_engine import limits
from trl_engine.api import bridge
from trl_engine.api.garbage_collection import run_without_gc
from trl_engine.api.paging import split_into_pages
from trl_engine.evaluation.chainer import Chainer
from trl_engine.evaluation.run import run_story
from trl_engine.json_codec import dump_json


def send_request(**request):
    return json.loads(bridge.handle_request(json.dumps(request)))


def call_method(method, page=None, **args):
    return send_request(op="call", method=method, args=args, page=page)


@pytest.fixture(autouse=True)
def fresh_workspace(monkeypatch):
    monkeypatch.setattr(bridge, "_workspace", open_story(""))


@pytest.mark.parametrize(
    ("request_json", "code"),
    [
        ("{", "bad_request"),
        ("[]", "bad_request"),
        ('{"op": "story", "path": 1}', "bad_request"),
        ('{"op": "call", "method": "evl"}', "unknown_method"),
        ('{"op": "call", "method": "explain"}', "bad_argument"),
        ('{"op": "call", "method": "explain", "args": {"trope": 1}}', "bad_argument"),
        ('{"op": "call", "method": "eval", "args": {"x": 1}}', "bad_argument"),
        ('{"op": "call", "method": "eval", "page": 2}', "bad_page"),
    ],
)
def test_a_bad_request_gets_an_error_reply(request_json, code):
    assert json.loads(bridge.handle_request(request_json))["error"]["code"] == code


def test_a_reply_can_always_be_encoded():
    send_request(op="story", path="a.trl", text='a -- b : "\ud83d"')
    assert "\ufffd".encode() in bridge.handle_request('{"op": "call", "method": "format"}').encode()


@pytest.mark.parametrize(("method", "key"), [("eval", "derived"), ("format", "text"), ("symbols", "symbols")])
def test_pages_are_small_and_add_up_to_the_whole(method, key):
    cast = "".join(f'char c{number} [+Says(text="é\t🦊")]\n' for number in range(3000))
    send_request(op="story", path="a.trl", text=cast + build_rule("char $c", "$c [+Seen]"))
    pages = [
        call_method(method, page)["result"]
        for page in range(1, call_method(method, 1)["result"]["pages"] + 1)
    ]
    assert max(len(dump_json(page)) for page in pages) < limits.PAGE_CHARACTERS
    assert [item for page in pages for item in page[key]] == list(call_method(method)["result"][key])


def test_an_item_larger_than_a_page_is_truncated_and_marked():
    [page] = split_into_pages({"items": [{"text": "\n" * 100_000, "lines": list(range(50_000))}]})
    assert len(dump_json(page)) < limits.PAGE_CHARACTERS
    assert page["items"][0]["truncated"]


def run_with_interrupt(function, event_index):
    """Run `function`, raising KeyboardInterrupt at profile event `event_index`. Return whether it was."""
    events = count()

    def raise_interrupt(frame, event, _):
        # Python discards what is raised while it closes a generator, and no signal is handled just
        # before a built-in is called.
        closing = frame.f_code.co_flags & CO_GENERATOR and event != "c_return"
        is_engine_frame = event != "c_call" and not closing and "trl_engine" in frame.f_code.co_filename
        if is_engine_frame and next(events) == event_index:
            raise KeyboardInterrupt

    sys.setprofile(raise_interrupt)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def test_a_call_cancelled_at_any_point_leaves_every_cache_valid():
    methods = ("validate", "eval", "suggest", "drams")
    texts = [EVERYTHING, EVERYTHING.replace("zoë !@ dune", "zoë !@ dune\n      evt added [&Waves]")]
    expected = [list(map(open_story(text).call, methods)) for text in texts]
    story = open_story("")
    for iteration in count():
        story.set_story("story.trl", texts[iteration % 2])
        cancelled = run_with_interrupt(lambda: list(map(story.call, methods)), event_index=3 * iteration**2)
        assert gc.isenabled()
        assert list(map(story.call, methods)) == expected[iteration % 2]
        if not cancelled:
            break
    assert iteration > 30


def test_the_collector_is_left_as_it_was_wherever_a_call_is_cancelled():
    for event_index in count():
        cancelled = run_with_interrupt(lambda: run_without_gc(list), event_index)
        assert gc.isenabled()
        assert not gc.get_freeze_count()
        if not cancelled:
            break
    assert event_index > 5


def test_an_evaluation_is_freed_without_the_collector():
    story = open_story(EVERYTHING)
    for method in ("validate", "eval", "suggest", "drams", "facts", "timeline"):
        story.call(method)
    store = story.get_story().get_cached(run_story).world.store
    parts = [weakref.ref(part) for part in (store, store.table, story.get_story().source)]
    del store
    story.set_story("story.trl", EVERYTHING + "\nchar late")
    story.call("eval")
    assert [part() for part in parts] == [None, None, None]


def test_analyses_share_one_evaluation_and_an_edit_reuses_the_other_blocks(monkeypatch):
    started = []
    start = Chainer.__init__
    monkeypatch.setattr(Chainer, "__init__", lambda *args: started.append(start(*args)))
    story = open_story(EVERYTHING)
    for method in ("suggest", "eval", "drams", "eval"):
        story.call(method)
    assert len(started) == 1
    before = {block.parsed for block in story.get_story().source.blocks}
    story.set_story("story.trl", EVERYTHING.replace("zoë !@ dune", "zoë !@ dune\n      oren @ dune"))
    assert len({block.parsed for block in story.get_story().source.blocks} - before) == 1


def test_memory_stays_flat_over_five_thousand_calls():
    def count_objects_after(edits):
        for number in edits:
            text = (
                f"char c{number}"
                + build_scene(f"c{number} [+T{number}]")
                + build_rule(f"$c [+T{number}]", "$c [+Seen]")
            )
            send_request(op="story", path="a.trl", text=text)
            for method in ("validate", "eval", "suggest", "drams", "format"):
                assert "result" in call_method(method, 1)
        gc.collect()
        return len(gc.get_objects())

    baseline = count_objects_after(range(50))
    assert count_objects_after(range(50, 1050)) - baseline < 200


def test_a_failed_evaluation_is_not_run_again(monkeypatch):
    started = []
    start = Chainer.__init__
    monkeypatch.setattr(Chainer, "__init__", lambda *args: started.append(start(*args)))
    monkeypatch.setattr(limits, "FIRINGS", 1)
    send_request(
        op="story", path="refused.trl", text="a > b  b > c  rule R { when: $x > $y then: $x [+Holds] }"
    )
    assert {call_method(method)["error"]["code"] for method in ("suggest", "eval", "drams")} == {
        "limit_exceeded"
    }
    assert len(started) == 1
