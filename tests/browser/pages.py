"""Page objects that drive Studio through Playwright."""

import re
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.async_api import Error, expect

from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}
_DESKTOP = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"}
# Booting Python takes seconds. Where a test does not need it, the worker is one that never finishes booting.
_NO_ENGINE = "window.Worker = class { postMessage() {} terminate() {} }"
_NETWORK_ERROR = re.compile("Failed to load resource|WebSocket connection to")
# What EditorView.findFromDOM does.
_VIEW = "document.querySelector('.editor .cm-content').cmTile.root.view"
_WAIT_FOR_INDEXEDDB_WRITES = """async () => {
    for (const {name} of await indexedDB.databases()) await new Promise(done => {
        indexedDB.open(name).onsuccess = ({target: {result: database}}) => {
            database.transaction(database.objectStoreNames, "readwrite").oncomplete = done;
            database.close();
        };
    });
}"""


class Studio:
    def __init__(self, browser):
        self.browser = browser
        self.errors = []
        self.other_origins = set()
        """Origins that this test may visit besides each tab's first."""
        self.network_may_fail = False
        """Set it if a test causes an HTTP error or an outage, which the browser logs as errors."""
        self.expected_errors = []
        """Substrings of the errors that a test causes on purpose."""
        self._contexts = []
        self._persistent_context = browser.contexts[0]

    async def open_tab(self, url, engine=False, beside=None, **options):
        """A tab in a new browser profile, or in that of the tab `beside`. `options` are Playwright's.

        `engine` may be a script, which then runs before the page's own.
        """
        if beside:
            return await _open_tab(await beside.page.context.new_page(), url, engine)
        context = await self.browser.new_context(**_DESKTOP | options)
        await self._watch_context(context, url)
        return await _open_tab(await context.new_page(), url, engine)

    async def open_host_tab(self, relay, file="story.trl", engine=True, first_visit=False, **options):
        """The owner's tab, with `file` open.

        Unless it is a `first_visit` or has `options`, a test's first host with an engine gets a profile that
        persists between tests, with localStorage cleared. Its engine then starts from the snapshot.
        """
        url = f"{relay.url}/?{urlencode({'token': relay.token, 'file': file})}"
        if engine and not first_visit and not options and self._persistent_context not in self._contexts:
            tab = await _open_tab(await self._create_persistent_page(relay.url), url, engine)
        else:
            tab = await self.open_tab(url, engine, **options)
        await expect(tab.editor).to_be_visible()
        return tab

    async def open_guest_tab(self, invite, name="Guest", wait=True, **options):
        """Open `invite` and join as `name`. Pass `engine=True` if the guest's own engine matters."""
        tab = await self.open_tab(invite, **options)
        await tab.page.get_by_label("Your name").fill(name)
        await tab.click_button("Join")
        if wait:
            await expect(tab.editor).to_be_visible()
        return tab

    async def close_tabs(self):
        for context in self._contexts:
            for closable in context.pages if context is self._persistent_context else [context]:
                await closable.close()

    async def _create_persistent_page(self, origin):
        await self._watch_context(self._persistent_context, origin)
        page = await self._persistent_context.new_page()
        await page.set_viewport_size(_DESKTOP["viewport"])
        await page.emulate_media(reduced_motion="reduce")
        cdp_session = await self._persistent_context.new_cdp_session(page)
        await cdp_session.send(
            "Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"}
        )
        return page

    async def _watch_context(self, context, url):
        self._contexts.append(context)
        await context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_timeout(WAIT_TIMEOUT_SECONDS * 1000)
        context.on("console", self._check_console_message)
        context.on("weberror", lambda error: self.errors.append(error.error.stack or error.error.message))
        context.on("request", lambda request: self._check_request(request.url, _get_origin(url)))

    def _check_console_message(self, message):
        if message.type == "error" and not (self.network_may_fail and _NETWORK_ERROR.match(message.text)):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def _check_request(self, url, home_origin):
        allowed_origins = {home_origin, *self.other_origins}
        if not url.startswith(("data:", "blob:")) and _get_origin(url) not in allowed_origins:
            self.errors.append(f"a request to {url}")


class Tab:
    def __init__(self, page):
        self.page = page
        self.editor = page.get_by_role("textbox", name="Story", exact=True)
        self.status = page.locator(".sync-status")
        self.problems = page.locator(".problem-summary")
        self.chips = page.get_by_role("list", name="Participants").locator(".chip-name")
        self.cursors = page.locator(".cm-peer-name")
        self.pill = page.locator(".call-pill")
        self.dialog = page.get_by_role("dialog")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def get_banner(self, text):
        return self.page.locator(".banner", has_text=text)

    def get_heading(self, text):
        return self.page.get_by_role("heading", name=text)

    async def click_button(self, name):
        """Presses a button, the open dialog's if there is one."""
        # One locator, since a dialog may open or close while the button is awaited.
        scope = self.page.locator("body:not(:has(dialog[open])), dialog[open]").last
        await scope.get_by_role("button", name=name, exact=True).click()

    async def get_text(self):
        """Return the editor's whole text, including lines outside the viewport."""
        return await self.page.evaluate(f"document.querySelector('.editor') && {_VIEW}.state.doc.toString()")

    async def wait_for_text(self, text):
        """Waits until the editor holds exactly `text`."""

        async def has_text():
            try:
                return await self.get_text() == text
            except Error as error:
                if "navigat" not in error.message:
                    raise

        try:
            await wait_until(has_text)
        except AssertionError:
            raise AssertionError(f"{await self.get_text()!r} never became {text!r}") from None

    async def get_selected_text(self):
        range_ = "state.selection.main.from, state.selection.main.to"
        return await self.page.evaluate(f"(({{state}}) => state.sliceDoc({range_}))({_VIEW})")

    async def select_text(self, text, collapse=False):
        """Selects the first `text`, or with `collapse` puts the cursor after it."""
        await self.page.evaluate(
            f"""([text, collapse]) => {{
                const view = {_VIEW};
                const from = view.state.doc.toString().indexOf(text), head = from + text.length;
                if (from < 0) throw Error("not in the story: " + text);
                view.dispatch({{selection: {{anchor: collapse ? head : from, head}}, scrollIntoView: true}});
                view.focus();
            }}""",
            [text, collapse],
        )

    async def type_text(self, text, after=None, keys=False):
        """Enters `text` after the first `after`, or at the end. With `keys`, one keystroke at a time."""
        if after is None:
            await self.editor.press("ControlOrMeta+End")
        else:
            await self.select_text(after, collapse=True)
        await (self.page.keyboard.type(text) if keys else self.paste_text(text))

    async def paste_text(self, text):
        """Replaces the selection."""
        await self.editor.evaluate(
            """(editor, text) => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                editor.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
            }""",
            text,
        )

    async def wait_until_saved(self):
        await expect(self.status).to_have_text("Saved")

    @asynccontextmanager
    async def expect_toast(self, text):
        """Waits for a toast with `text` to appear during the block, however briefly."""
        messages = await self.page.get_by_role("log", name="Messages", include_hidden=True).evaluate_handle(
            """log => {
                const messages = [];
                new MutationObserver(() => messages.push(log.innerText)).observe(log, {childList: true});
                return messages;
            }"""
        )
        yield
        await wait_until(
            lambda: messages.evaluate("(messages, text) => messages.join().includes(text)", text), text
        )

    async def wait_until_stored(self):
        """Waits until the browser has stored what was typed."""
        await self.page.evaluate(_WAIT_FOR_INDEXEDDB_WRITES)

    async def wait_until_analysed(self):
        """Waits for the engine's first diagnostics."""
        await expect(self.problems).to_have_text(re.compile(r"No problems|\d+ (error|warning)"))

    async def open_panel(self, title):
        """Opens a tab of the side panel, and returns its locator."""
        tab = self.page.get_by_role("tab", name=title, exact=True)
        if await tab.get_attribute("aria-selected") != "true":
            await tab.click()
        return self.page.get_by_role("tabpanel", name=title, exact=True)

    async def run_command(self, title):
        """Runs a command from the palette."""
        await self.page.keyboard.press("ControlOrMeta+k")
        await self.dialog.get_by_role("combobox").fill(title)
        await self.dialog.get_by_role("option", name=title, exact=True).click()
        await expect(self.page.get_by_role("dialog", name="Commands")).to_have_count(0)

    async def choose_menu_item(self, item, menu="Account menu"):
        """Chooses from the account menu, or from the "story menu"."""
        await self.page.get_by_role("button", name=menu).click()
        await self.page.get_by_role("menuitem", name=item, exact=True).click()

    async def go_live(self):
        """Presses Live, and returns the editing link."""
        await self.click_button("Live")
        return await self.get_invite_link("editing")

    async def get_invite_link(self, kind):
        panel = await self.open_panel("Live")
        return await panel.get_by_role("textbox", name=f"{kind} link").input_value()

    async def copy_with_button(self, button):
        """Presses a button, and returns what it put on the clipboard."""
        await self.page.evaluate("navigator.clipboard.writeText('')")
        await self.click_button(button)
        return await wait_until(lambda: self.page.evaluate("navigator.clipboard.readText()"))

    async def find_accessibility_violations(self):
        """Return the serious and critical axe-core violations in the current page."""
        await self.page.evaluate(f"window.axe || (() => {{ {AXE.read_text()} }})(); null")
        violations = await self.page.evaluate("axe.run({preload: false}).then(results => results.violations)")
        return [
            f"{violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]


async def _open_tab(page, url, engine):
    if not engine:
        await page.add_init_script(_NO_ENGINE)
    elif isinstance(engine, str):
        await page.add_init_script(engine)
    await page.goto(url)
    return Tab(page)


def _get_origin(url):
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
