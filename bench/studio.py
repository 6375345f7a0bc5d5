"""Studio in Chromium: loading, autoplay, the story diff, revert and typing. Arguments: lengths in lines."""

import asyncio
from collections.abc import Awaitable, Sequence
from statistics import median, quantiles

from playwright.async_api import Request, expect

from bench.harness import generate_story, get_story_sizes, launch_studio, print_heading, print_row, run_relay
from tests.browser.pages import Studio, Tab
from tests.mcp_client.assistants import connect_assistant
from tests.support.relay import Relay

RUNS = 3
PANELS = ("Outline", "Tropes", "Facts", "Coverage", "Graph", "Timeline")
TYPED = '\nperson_1 [#Afraid] dialog(text="Reef the sail!")'
KEY_INTERVAL_MS = 90
# A message posted in an animation frame arrives once that frame has been drawn.
WATCH_KEYS = """addEventListener("keydown", ({timeStamp}) => requestAnimationFrame(() => {
    const {port1, port2} = new MessageChannel();
    port1.onmessage = () => window.delays.push(performance.now() - timeStamp);
    port2.postMessage(0);
}), true)"""
WATCH_LOADING = r"""window.marks = {};
new MutationObserver(() => {
    if (document.querySelector(".cm-line")) marks.text ??= performance.now();
    if (/No problems|\d+ (error|warning)/.test(document.querySelector(".problem-summary")?.textContent))
        marks.analysed ??= performance.now();
}).observe(document, {childList: true, subtree: true, characterData: true})"""
# Playwright's own waiting polls, and so rounds a time up by as much as a second.
CLICK_UNTIL = """(button, [selector, text]) => new Promise((resolve) => {
    const start = performance.now();
    const observer = new MutationObserver(() => {
        if (![...document.querySelectorAll(selector)].some((part) => part.textContent.includes(text))) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - start));
    });
    observer.observe(document, {childList: true, subtree: true, characterData: true});
    button.click();
})"""


def click_until(tab: Tab, button: str, selector: str, text: str) -> Awaitable[float]:
    """Milliseconds from the click to the frame that shows `text`."""
    return tab.get_button(button).first.evaluate(CLICK_UNTIL, [selector, text])


async def time_page_load(tab: Tab, address: str) -> tuple[float, float]:
    await tab.page.goto(address)
    await tab.wait_until_analysed()
    marks = await tab.page.evaluate("marks")
    return marks["text"], marks["analysed"]


async def time_loading(studio: Studio, relay: Relay, lines: int) -> tuple[Tab, dict[str, str]]:
    tab = await studio.open_tab(f"{relay.url}/healthz", engine=True)
    await tab.page.add_init_script(WATCH_LOADING)
    requests: list[Request] = []
    tab.page.context.on("requestfinished", lambda request: requests.append(request))
    first = await time_page_load(tab, f"{relay.link}&file={lines}.trl")
    sent = sum([(await request.sizes())["responseBodySize"] for request in list(requests)])
    again = min([await time_page_load(tab, f"{relay.url}/?file={lines}.trl") for _ in range(RUNS - 1)])
    return tab, {
        "First visit: MB over HTTP": f"{sent / 1e6:.1f}",
        "First visit: text shown, ms": f"{first[0]:.0f}",
        "First visit: problems shown, ms": f"{first[1]:.0f}",
        "Next visit: text shown, ms": f"{again[0]:.0f}",
        "Next visit: problems shown, ms": f"{again[1]:.0f}",
    }


async def time_typed_line(tab: Tab, line: str) -> str:
    page = tab.page
    await tab.select_text(line, collapse=True)
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def get_task_seconds() -> float:
        metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    await page.evaluate("window.delays = []")
    before = await get_task_seconds()
    await page.keyboard.type(TYPED, delay=KEY_INTERVAL_MS)
    work = 1000 * (await get_task_seconds() - before) / len(TYPED)
    delays = await page.evaluate("window.delays")
    return f"{median(delays):.0f} / {quantiles(delays, n=20)[-1]:.0f} / {work:.1f}"


async def time_typing(tab: Tab, text: str, panels: Sequence[str]) -> dict[str, str]:
    middle = next(line for line in text.splitlines()[text.count("\n") // 2 :] if line.startswith("scene"))
    await tab.page.evaluate(WATCH_KEYS)
    figures = {"Key to frame, ms: median / 95th percentile / page's CPU": await time_typed_line(tab, middle)}
    for panel in panels:
        await expect((await tab.open_panel(panel)).locator(".rows, table").first).to_be_attached()
        figures[f"The same with {panel} open"] = await time_typed_line(tab, middle)
    return figures


async def time_autoplay(tab: Tab) -> dict[str, str]:
    await expect((await tab.open_panel("Play")).get_by_role("button", name="Open the door")).to_be_visible()
    return {"Autoplay, ms": f"{await click_until(tab, 'Autoplay', '.endings', 'endings on'):.0f}"}


async def time_review(tab: Tab, relay: Relay, file: str) -> dict[str, str]:
    session, agent = relay.start_session(file), relay.post("/api/agents", name="Muse")
    relay.http.put(f"/api/sessions/{session['id']}/agents/{agent['id']}", json={"access": "edit"})
    async with connect_assistant(agent["url"]) as muse:
        await muse.call_text("trl_edit", old="odile @ signal_box", new="odile @ viaduct")
    await tab.select_text("odile @ viaduct")
    await tab.open_panel("Review")
    diff = await click_until(tab, "Effect…", "dialog .story-diff", "changed")
    await tab.click_button("Close")
    reverts = []
    for _ in range(RUNS):
        reverts.append(await click_until(tab, "Revert", ".editor .cm-line", "odile @ signal_box"))
        await click_until(tab, "Undo revert", ".editor .cm-line", "odile @ viaduct")
    await tab.page.get_by_role("tab", name="Review", exact=True).click()
    return {"Story diff of an edit, ms": f"{diff:.0f}", "Revert, ms": f"{min(reverts):.0f}"}


async def main(relay: Relay) -> None:
    columns = []
    async with launch_studio() as studio:
        for lines in get_story_sizes():
            file, text = f"{lines}.trl", generate_story(lines)
            (relay.directory / file).write_text(text, "utf-8")
            tab, figures = await time_loading(studio, relay, lines)
            figures |= await time_autoplay(tab) | await time_review(tab, relay, file)
            columns.append(
                figures | await time_typing(tab, text, PANELS if lines == get_story_sizes()[-1] else ())
            )
            await tab.page.context.close()
    print_heading("Studio", *(f"{lines:,} lines" for lines in get_story_sizes()))
    for title in columns[-1]:
        print_row(title, *(column.get(title, "") for column in columns))


if __name__ == "__main__":
    with run_relay() as running:
        asyncio.run(main(running))
