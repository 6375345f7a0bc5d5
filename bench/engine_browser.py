"""The engine in Studio's own worker in Chromium, with a corpus of 300 tropes. Build Studio first.

Each figure is the least elapsed time of several runs, taken inside the worker.
"""

import shutil
import tempfile
from base64 import b64encode
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page, Worker, sync_playwright

from bench.engine import ANALYSES, Operation, build_operations, generate_stories, print_timings, send_natively
from bench.engine_stories import SIZES, build_large_corpus
from tests.browser.test_engine import SNAPSHOT_IS_STORED
from tests.support.browsers import find_chromium
from tests.support.relay import Relay
from tests.support.waiting import wait_until_blocking
from troperoom_relay.http_helpers import STATIC

STORE_CORPUS = """{
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (message) {
        if (message.op === "corpus") window.corpus = message;
        post.call(this, message);
    };
}"""
SECOND_VISIT = """async json => {
    const corpus = JSON.parse(json);
    let reply;
    self.postMessage = message => { reply = message; };
    const start = performance.now();
    await self.onmessage({data: {interrupt: null}});
    self.onmessage({data: corpus});
    return [performance.now() - start, JSON.parse(reply.json).result.count];
}"""
# Studio serves a compiled library, so Pyodide's own is handed over from memory.
STOCK_LIBRARY = Path(__file__).parents[1] / "web/node_modules/pyodide/python_stdlib.zip"
BARE = """async ([indexURL, base64]) => {
    const library = Uint8Array.from(atob(base64), letter => letter.charCodeAt(0)), get = fetch;
    self.fetch = async (url, options) =>
        String(url).endsWith("python_stdlib.zip") ? new Response(library) : get(url, options);
    const start = performance.now();
    await (await import(`${indexURL}pyodide.mjs`)).loadPyodide({indexURL});
    return performance.now() - start;
}"""
SEND = """operations => {
    const replies = [];
    self.postMessage = reply => replies.push(reply.json);
    const start = performance.now();
    for (const data of operations) self.onmessage({data});
    return [performance.now() - start, replies];
}"""


def start_worker(page: Page, address: str) -> Worker:
    with page.expect_worker() as started:
        page.evaluate(
            "url => { window.last?.terminate(); window.last = new Worker(url, {type: 'module'}); }", address
        )
    started.value.evaluate("async () => { while (!self.onmessage) await new Promise(go => setTimeout(go)); }")
    return started.value


def time_second_visit(page: Page) -> Worker:
    """Time a start from the snapshot, and return the worker."""
    page.get_by_text("No problems").first.wait_for()
    address, corpus = page.workers[0].url, page.evaluate("JSON.stringify(corpus)")
    wait_until_blocking(lambda: page.evaluate(SNAPSHOT_IS_STORED))
    directory = max((STATIC / "assets").glob("pyodide-*")).name
    library = b64encode(STOCK_LIBRARY.read_bytes()).decode()
    # Studio's build replaces this file with a faster one.
    shutil.copy(
        Path(__file__).parents[1] / "web/node_modules/pyodide/python_stdlib.zip",
        STATIC / "assets" / directory,
    )
    bare, ours = [], []
    for _ in range(3):
        bare.append(start_worker(page, address).evaluate(BARE, [f"/assets/{directory}/", library]))
        worker = start_worker(page, address)
        elapsed, tropes = worker.evaluate(SECOND_VISIT, corpus)
        ours.append(elapsed)
    print("| Tropes | Second visit, ms | Bare loadPyodide(), ms | Ratio |\n|---|---|---|---|")
    print(f"| {tropes} | {min(ours):.0f} | {min(bare):.0f} | {min(bare) / min(ours):.1f} |\n", flush=True)
    return worker


def main() -> None:
    files = build_large_corpus()
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        for file in files:
            path = Path(home, "corpus", file["path"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(file["source"], "utf-8")
        with (
            closing(Relay(Path(home), "--corpus", Path(home, "corpus")).start()) as relay,
            playwright.chromium.launch_persistent_context(
                Path(home, "profile"), executable_path=find_chromium()
            ) as browser,
        ):
            relay.story.write_text("char ida [+Protagonist]\n")
            browser.add_init_script(STORE_CORPUS)
            browser.set_default_timeout(120_000)
            page = browser.new_page()
            page.goto(f"{relay.url}/?token={relay.token}&file=story.trl")
            worker = time_second_visit(page)

            def send_operations(operations: list[Operation]) -> tuple[float, list[str]]:
                elapsed, replies = worker.evaluate(SEND, operations)
                return elapsed, replies

            texts = generate_stories(files)
            print_timings(send_operations, texts)
            send_natively([{"op": "corpus", "files": files}])
            for (name, lines), text in texts.items():
                operations = build_operations(text, "validate", *ANALYSES)
                if lines < max(SIZES) and send_operations(operations)[1] != send_natively(operations)[1]:
                    raise SystemExit(f"Pyodide and CPython disagree on the {name} of {lines} lines.")


if __name__ == "__main__":
    main()
