"""One Chromium and one Playwright for the whole run. Each test connects them afresh."""

import os
import signal
import subprocess

import pytest
from playwright.async_api import async_playwright, expect

from tests.browser.pages import Studio
from tests.support.browsers import FULL_BROWSER_NAMES, HEADLESS_SHELL_NAMES, find_chromium
from tests.support.relay import reserve_port
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until_blocking
from troperoom_relay.http_helpers import STATIC

expect.set_options(timeout=WAIT_TIMEOUT_SECONDS * 1000)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """Start Chromium and yield its DevTools WebSocket URL."""
    executable = find_chromium(HEADLESS_SHELL_NAMES + FULL_BROWSER_NAMES)
    assert (STATIC / "index.html").exists(), "Build Studio first: npm run build, in web/."
    profile = tmp_path_factory.mktemp("chromium")
    options = "headless no-sandbox no-first-run no-proxy-server disable-gpu disable-dev-shm-usage"
    options += " disable-background-networking disable-component-update no-startup-window"
    # Optimising Pyodide's WebAssembly takes longer than most tests run.
    options += " js-flags=--no-wasm-tier-up,--no-wasm-dynamic-tiering"
    command = [executable, *(f"--{option}" for option in options.split()), "--remote-debugging-port=0"]
    command.append(f"--user-data-dir={profile}")
    output_options = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    # A separate process group, since the program may be a script that starts the browser.
    with subprocess.Popen(command, process_group=0, **output_options) as browser:
        try:
            port_file = profile / "DevToolsActivePort"
            port, path = wait_until_blocking(
                lambda: port_file.exists() and "\n" in port_file.read_text() and port_file.read_text().split()
            )
            yield f"ws://127.0.0.1:{port}{path}"
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
async def driver():
    async with async_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="session")
def usual_port():
    reservation, port = reserve_port()
    with reservation:
        yield port


@pytest.fixture
def relay(make_relay, usual_port):
    """A new relay on a fixed port, so that the browser reuses the engine snapshot of its origin."""
    return make_relay(port=usual_port).start()


@pytest.fixture
async def studio(chromium, driver, make_relay):
    """Opens tabs. A console error, or a request to another origin, in any of them fails the test.

    It depends on `make_relay` so that the tabs close before the relay. Otherwise they would log errors.
    """
    async with await driver.connect_over_cdp(chromium) as browser:
        studio = Studio(browser)
        yield studio
        errors = [
            error for error in studio.errors if not any(part in error for part in studio.expected_errors)
        ]
        await studio.close_tabs()
    assert not errors
