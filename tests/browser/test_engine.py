"""The engine in the page: diagnostics, calls from others, imports and failures of the worker."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from bench.engine_stories import build_large_corpus
from tests.support.relay import STORY
from tests.support.waiting import wait_until
from trl_engine.api import bridge
from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_project.corpus import load_corpus
from troperoom_protocol.errors import AppError

# No story can make the engine hang or crash on demand, so the worker is made to.
ON_MARKED_CALL = """action => {
    const answer = self.onmessage;
    self.onmessage = event => {
        if (event.data.args?.term !== "marked") return answer(event);
        console.log("marked");
        self[action]();
    };
    self.hang = () => { for (;;); };
    self.crash = () => { throw Error("out of memory"); };
}"""
SNAPSHOT_IS_STORED = """new Promise(done => {
    indexedDB.open("troperoom-engine").onsuccess = ({target: {result: database}}) => {
        const count = database.transaction("snapshots").objectStore("snapshots").count();
        count.onsuccess = () => done(count.result);
    };
})"""
# A restored worker returns the stored corpus reply, so a flag in that reply proves that it was restored.
MARK_SNAPSHOT = """new Promise(done => {
    indexedDB.open("troperoom-engine").onsuccess = ({target: {result: database}}) => {
        const store = database.transaction("snapshots", "readwrite").objectStore("snapshots");
        store.openCursor().onsuccess = ({target: {result: cursor}}) => {
            const snapshot = cursor.value;
            const reply = JSON.stringify({...JSON.parse(snapshot.reply), marked: true});
            cursor.update({...snapshot, reply});
            store.transaction.oncomplete = () => done(snapshot.memory.size);
        };
    };
})"""
WATCH_FOR_MARK = """window.Worker = class extends Worker {
    constructor(...given) {
        super(...given);
        this.addEventListener("message", ({data}) => { window.restored ||= JSON.parse(data.json).marked; });
    }
}"""
# Pyodide starts with 30 MiB, and a snapshot adds a small header. Only a larger one needs the memory grown.
DEFAULT_HEAP_BYTES = 31 * 1024 * 1024
STOP_TIMERS = "for (const name of ['setTimeout', 'requestAnimationFrame']) window[name] = () => 1"
CAPTURE_TIMERS = "window.timers = []; window.setTimeout = (...timer) => timers.push(timer) && 0; null"
# Python gets a query only on `release`, so a cancel reaches it however quickly it would have answered.
DELAY_QUERY = """window.Worker = class extends Worker {
    postMessage(message) {
        window.interrupt ??= message.interrupt;
        if (message.method !== "query") return super.postMessage(message);
        window.release = () => new Promise(done => {
            this.addEventListener("message", ({data}) => done(data.json), {once: true});
            super.postMessage(message);
        });
    }
}"""
RECORD_OPERATIONS = """() => {
    const answer = self.onmessage;
    self.seen = [];
    self.held = [];
    self.release = () => { const waiting = held; held = null; waiting.forEach(answer); };
    self.onmessage = event => {
        if (event.data.op === "call" && event.data.method !== "needs") {
            seen.push(event.data.args?.term ?? event.data.method);
        }
        if (held && event.data.args?.term) held.push(event); else answer(event);
    };
}"""


async def open_host_and_caller(studio, relay, file, connect, **options):
    """The host's tab, live and with its engine ready, and a caller."""
    host = await studio.open_host_tab(relay, file, **options)
    await host.wait_until_analysed()
    return host, await connect(relay.join_session(relay.start_session(file)["invite"], "Caller", kind="mcp"))


def call_engine(peer, name, **args):
    return peer.request("engine", name=name, args=args)


async def test_errors_are_underlined_where_they_are_as_you_type(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.type_text('evt 漢字 [&Says(text="😀😀")] ¤\n')
    await expect(host.page.locator(".cm-lintRange-error").last).to_have_text("¤")
    panel = await host.open_panel("Problems")
    await panel.get_by_role("button").filter(has_text="¤").click()
    assert await host.get_selected_text() == "¤"
    assert not await host.find_accessibility_violations()
    await host.page.keyboard.press("ControlOrMeta+z")
    await expect(host.page.locator(".cm-lintRange-error")).to_have_count(0)


async def test_answers_are_the_same_natively_in_pyodide_and_from_its_snapshot(
    studio, shared_relay, story, connect
):
    text = (get_examples_directory() / "the_last_ferry.trl").read_text() + "// 😀\nchar 漢字 [+Wize]\n"
    story.write_text(text)
    corpus = load_corpus(str(get_starter_corpus_directory()))

    def run_native(**operation):
        reply = json.loads(bridge.handle_request(json.dumps(operation)))
        assert "result" in reply, reply
        return reply["result"]

    run_native(op="corpus", files=json.loads(corpus.serialize_bundle()), manifest=corpus.manifest)
    run_native(op="story", path=story.name, text=text)
    methods = ["validate", "suggest", "eval", "drams", "format", "symbols", "links", "corpus", "syntax"]
    expected = {method: run_native(op="call", method=method, page=1) for method in methods}

    host, caller = await open_host_and_caller(studio, shared_relay, story.name, connect, first_visit=True)
    assert {method: await call_engine(caller, method) for method in methods} == expected
    await wait_until(lambda: host.page.evaluate(SNAPSHOT_IS_STORED))
    await host.page.reload()
    await host.wait_until_analysed()
    assert {method: await call_engine(caller, method) for method in methods} == expected
    assert await caller.request_error_code("engine", name="no_such_method") == "unknown_method"


async def test_a_second_visit_restores_the_snapshot_of_a_large_corpus(studio, make_relay, connect, tmp_path):
    for file in build_large_corpus(600):
        path = tmp_path / "corpus" / file["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file["source"], "utf-8")
    relay = make_relay("--corpus", tmp_path / "corpus").start()
    host, caller = await open_host_and_caller(studio, relay, "story.trl", connect, first_visit=True)
    suggested = await call_engine(caller, "suggest")
    await wait_until(lambda: host.page.evaluate(SNAPSHOT_IS_STORED))
    assert await host.page.evaluate(MARK_SNAPSHOT) > DEFAULT_HEAP_BYTES
    await host.page.add_init_script(WATCH_FOR_MARK)
    await host.page.reload()
    await host.wait_until_analysed()
    assert await host.page.evaluate("window.restored")
    assert (await call_engine(caller, "engine_version"))["tropes"] == 600
    assert await call_engine(caller, "suggest") == suggested


async def test_calls_see_the_last_edit_with_the_tabs_timers_and_frames_stopped(
    studio, shared_relay, story, connect
):
    host, caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    await host.page.evaluate(STOP_TIMERS)
    writer = await connect(shared_relay.open_document(story.name))
    await writer.type_text("char newcomer\n")
    await writer.request("flush")
    assert "newcomer" in [symbol["name"] for symbol in (await call_engine(caller, "symbols"))["symbols"]]


async def test_scheduler_prioritises_the_host_rotates_callers_and_skips_cancelled_calls(
    studio, shared_relay, story, connect
):
    host, first_caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    second_caller = await connect(
        shared_relay.join_session(shared_relay.start_session(story.name)["invite"], "Patient")
    )
    [worker] = host.page.workers
    await worker.evaluate(RECORD_OPERATIONS)
    replies = {}
    for peer, term in (
        (first_caller, "a1"),
        (first_caller, "a2"),
        (first_caller, "a3"),
        (first_caller, "a4"),
        (second_caller, "b1"),
    ):
        replies[term] = await peer.start_request("engine", name="define", args={"term": term})
        await peer.request("flush")
    await first_caller.send_control(type="cancel", id=replies.pop("a3")[0])
    await first_caller.request("flush")
    await wait_until(lambda: worker.evaluate("held.length"))
    await host.type_text("// typing goes on\n")
    await host.wait_until_saved()
    await worker.evaluate("release()")
    await asyncio.gather(*(reply for _, reply in replies.values()))
    order = await worker.evaluate("seen")
    assert order[order.index("a1") + 1] == "validate"
    assert [term for term in order if term in (*replies, "a3")] == ["a1", "b1", "a2", "a4"]


@pytest.mark.parametrize("first_signal", ["seen", "lost"])
async def test_cancelling_interrupts_python_and_keeps_the_worker(
    studio, shared_relay, story, connect, first_signal
):
    host, caller = await open_host_and_caller(studio, shared_relay, story.name, connect, engine=DELAY_QUERY)
    [worker] = host.page.workers
    await host.page.evaluate(CAPTURE_TIMERS)
    request, _ = await caller.start_request(
        "engine", name="query", args={"pattern": "char $c [+Protagonist]"}
    )
    await wait_until(lambda: host.page.evaluate("Boolean(window.release)"))
    await host.page.evaluate("timers.length = 0")
    await caller.send_control(type="cancel", id=request)
    await wait_until(lambda: host.page.evaluate("interrupt[0]"))
    if first_signal == "lost":
        # Run the timers that fire before the worker would be terminated.
        await host.page.evaluate(
            "interrupt[0] = 0; for (const [run, ms] of [...timers]) if (ms < 1500) run()"
        )
    assert await host.page.evaluate("release()") == "{}"
    assert "diagnostics" in await call_engine(caller, "validate")
    assert host.page.workers == [worker]


async def test_the_pages_of_a_long_answer_add_up_to_the_whole(studio, shared_relay, story, connect):
    names = [f"物語{number}" for number in range(3000)]
    story.write_text("".join(f"char {name}\n" for name in names), "utf-8")
    _, caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    assert await caller.request_error_code("engine", name="symbols", page=None) == "answer_too_large"
    count = (await call_engine(caller, "symbols"))["pages"]
    pages = [await caller.request("engine", name="symbols", page=n) for n in range(1, count + 1)]
    assert count > 5
    assert [symbol["name"] for page in pages for symbol in page["symbols"]] == names
    assert await caller.request_error_code("engine", name="symbols", page=count + 1) == "bad_page"


@pytest.mark.parametrize(("failure_mode", "code"), [("hang", "call_timeout"), ("crash", "engine_failed")])
async def test_a_call_that_hangs_or_kills_the_worker_fails_and_the_next_works(
    studio, shared_relay, story, connect, failure_mode, code
):
    host, caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    [worker] = host.page.workers
    studio.expected_errors.append("out of memory")
    await worker.evaluate(ON_MARKED_CALL, failure_mode)
    await host.page.clock.install()
    async with host.page.expect_console_message(lambda message: message.text == "marked"):
        _, reply = await caller.start_request("engine", name="define", args={"term": "marked"})
    await host.type_text("char still_typing\n")
    await host.wait_until_saved()
    await host.page.clock.run_for(35_000 if failure_mode == "hang" else 0)
    assert (await reply)["error"]["code"] == code

    async def call_if_connected():
        """The page may take the advanced clock for 30 s of silence on its socket, and reconnect."""
        try:
            return await call_engine(caller, "symbols")
        except AppError as error:
            if error.code != "host_away":
                raise
            return None

    assert "still_typing" in json.dumps(await wait_until(call_if_connected))
    await wait_until(lambda: worker not in host.page.workers)


async def test_five_thousand_calls_leave_the_workers_memory_flat(studio, shared_relay, story):
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.wait_until_analysed()
    [worker] = host.page.workers
    sizes = await worker.evaluate(
        """text => {
            let grown = 0, answered = 0;
            const {grow} = WebAssembly.Memory.prototype;
            WebAssembly.Memory.prototype.grow = function (pages) {
                grown += pages;
                return grow.call(this, pages);
            };
            self.postMessage = reply => { answered += reply.json.includes("diagnostics"); };
            const send = data => self.onmessage({data});
            const calls = (from, to) => {
                for (let number = from; number < to; number++) {
                    // Were any request kept, this padding alone would come to 50 MB.
                    const padding = "x".repeat(10_000);
                    if (number % 5 === 0) send({op: "story", path: "a.trl", text: `${text}char c${number}`});
                    send({op: "call", method: "validate", padding});
                }
                return grown;
            };
            return {warm: calls(0, 500), after: calls(500, 5500), answered};
        }""",
        STORY,
    )
    assert (sizes["after"], sizes["answered"]) == (sizes["warm"], 5500)


async def test_the_tab_last_focused_serves_and_the_other_takes_over(studio, shared_relay, story, connect):
    first, caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    # This one's engine never answers.
    second = await studio.open_host_tab(shared_relay, story.name, engine=False, beside=first)
    await second.wait_until_saved()
    _, unanswered = await caller.start_request("engine", name="validate")
    await caller.request("flush")
    await first.page.evaluate("dispatchEvent(new Event('focus'))")
    await first.type_text("// back here\n")
    await first.wait_until_saved()
    assert "diagnostics" in await call_engine(caller, "validate")
    assert not unanswered.done()
    await second.page.close()
    assert (await unanswered)["error"]["code"] == "host_away"


async def test_imports_are_followed_refreshed_and_shared_only_by_consent(
    studio, shared_relay, story, connect
):
    cast, extras, diary = (story.with_stem(f"{story.stem}_{name}") for name in ("cast", "extras", "diary"))
    cast.write_text(f'import "{extras.name}"\nchar ida\n')
    extras.write_text("set harbour\n")
    diary.write_text("char secret_admirer\n")
    story.write_text(f'import "{cast.name}"\nida @ harbour\n')
    host, caller = await open_host_and_caller(studio, shared_relay, story.name, connect)
    await expect(host.problems).to_have_text("No problems")
    guest = await studio.open_guest_tab(await host.go_live(), engine=True)
    await expect(guest.problems).to_have_text("No problems")

    assert await call_engine(caller, "describe", token="harbour")

    await guest.type_text(f'import "{diary.name}"\n')
    await expect(host.get_banner("Share this file?")).to_contain_text(diary.name)
    await expect(guest.problems).to_have_text("1 warning")
    assert await caller.request_error_code("engine", name="describe", args={"token": "secret_admirer"})
    await host.click_button("Share it")
    await expect(guest.problems).to_have_text("No problems")
    assert await call_engine(caller, "describe", token="secret_admirer")

    extras.unlink()
    for tab in host, guest:
        await expect(tab.problems).to_have_text("1 warning")


async def test_another_corpus_reaches_the_engine(studio, relay, connect, tmp_path):
    prelude = tmp_path / "tiny/trl/prelude.trl"
    prelude.parent.mkdir(parents=True)
    prelude.write_text("concept Protagonist\n")
    host, caller = await open_host_and_caller(studio, relay, "story.trl", connect)
    assert (await call_engine(caller, "engine_version"))["tropes"] > 50
    await (await connect(relay.open_document())).request("choose_corpus", source=str(tmp_path / "tiny"))

    async def has_new_corpus():
        return (await call_engine(caller, "engine_version"))["tropes"] == 0

    await wait_until(has_new_corpus)
    await host.page.reload()
    await host.wait_until_analysed()
    assert await has_new_corpus()
