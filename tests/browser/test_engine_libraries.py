"""The worker fetches PyYAML from the relay, and only for a story that has YAML."""

import re

from tests.support.waiting import wait_until

YAML_ARCHIVE = re.compile(r"/assets/yaml-\w+\.zip$")
DIALOG = 'dialog(inline="""text: [no, 1:30, "x\\x41"]""")\n'
LIST_FETCHED_URLS = "performance.getEntriesByType('resource').map(entry => entry.name)"


async def test_pyyaml_is_fetched_from_the_relay_when_a_story_first_needs_it(
    studio, shared_relay, story, connect
):
    story.write_text('dialog(text="Hello")\n')
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.wait_until_analysed()
    caller = await connect(
        shared_relay.join_session(shared_relay.start_session(story.name)["invite"], "Caller", kind="mcp")
    )
    [worker] = host.page.workers

    async def list_spoken_texts():
        result = await caller.request("engine", name="eval", args={})
        return [text for output in result["outputs"] for text in (output["text"], *output["options"])]

    async def has_second_dialog():
        return len(await list_spoken_texts()) > 1

    assert await list_spoken_texts() == ["Hello"]
    assert not any(map(YAML_ARCHIVE.search, await worker.evaluate(LIST_FETCHED_URLS)))
    story.write_text('dialog(text="Hello")\n' + DIALOG)
    await wait_until(has_second_dialog)
    assert await list_spoken_texts() == ["Hello", "no", "1:30", "xA"]
    [url] = filter(YAML_ARCHIVE.search, await worker.evaluate(LIST_FETCHED_URLS))
    assert url.startswith(await host.page.evaluate("location.origin"))


async def test_a_failed_download_fails_one_call_and_is_retried(studio, shared_relay, story, connect):
    story.write_text("char ida\n")
    host = await studio.open_host_tab(shared_relay, story.name)
    await host.wait_until_analysed()
    caller = await connect(
        shared_relay.join_session(shared_relay.start_session(story.name)["invite"], "Caller", kind="mcp")
    )
    [worker] = host.page.workers
    args = {"edits": [{"old": "", "new": DIALOG}]}
    await worker.evaluate(
        "() => { self.realFetch = fetch; self.fetch = () => Promise.reject(new TypeError()); }"
    )
    assert await caller.request_error_code("engine", name="preview", args=args) == "internal"
    await worker.evaluate("() => { self.fetch = realFetch; }")
    assert (await caller.request("engine", name="preview", args=args))["errors_added"] == []
