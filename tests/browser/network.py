"""Simulates network failures on a tab's WebSocket to the relay."""

_SCRIPT = """
window.WebSocket = class extends WebSocket {
  constructor(...args) {
    super(...args);
    window.socket = this;
    window.socketsOpened = (window.socketsOpened ?? 0) + 1;
    if (sessionStorage.cut) this.close();
  }
  get bufferedAmount() {
    return window.stalled ? 1 : super.bufferedAmount;
  }
  send(frame) {
    if (this.frozen) return;
    if (window.stalled) window.stalled.push(() => super.send(frame));
    else super.send(frame);
  }
};
"""


class NetworkSimulator:
    def __init__(self, tab):
        self._tab, self._page = tab, tab.page

    @classmethod
    async def attach_to(cls, tab):
        """Install the WebSocket wrapper in `tab`, and reload it."""
        await tab.page.add_init_script(_SCRIPT)
        await tab.page.reload()
        await tab.wait_until_saved()
        return cls(tab)

    async def go_offline(self):
        await self._page.evaluate("sessionStorage.cut = 1; socket.close()")
        await self._tab.get_banner("Offline").wait_for()

    async def go_online(self):
        await self._page.evaluate("delete sessionStorage.cut")

    async def hold_outgoing(self):
        """Buffer outgoing frames until `release_outgoing` is called."""
        await self._page.evaluate("window.stalled = []")

    async def release_outgoing(self):
        await self._page.evaluate("for (const send of stalled) send(); stalled = null")

    async def drop_all_frames(self):
        """Discard frames in both directions while the socket stays open."""
        await self._page.evaluate("socket.frozen = true; socket.onmessage = null")

    async def send_garbage(self):
        await self._page.evaluate("stalled = null; socket.send(new Uint8Array([99]))")

    async def get_socket_count(self):
        return await self._page.evaluate("socketsOpened")
