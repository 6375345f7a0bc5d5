"""RpcClient and RpcServer, connected directly to each other."""

import asyncio

import pytest

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Cancel, Reply
from troperoom_protocol.requests import Engine
from troperoom_protocol.rpc import RpcClient, RpcServer


class Loopback:
    def __init__(self, max_running=None):
        self.client = RpcClient(self.send_to_server)
        self.server = RpcServer(self.handle_request, self.client.receive_reply, max_running)
        self.handler_started, self.handler_cancelled = asyncio.Event(), asyncio.Event()

    def send_to_server(self, message):
        if isinstance(message, Cancel):
            self.server.cancel_request(message.id)
        else:
            self.server.start_request(message)

    async def handle_request(self, request):
        match request.params["name"]:
            case "reject":
                raise AppError("muted")
            case "crash":
                raise ValueError("private detail")
            case "block":
                self.handler_started.set()
                try:
                    await asyncio.Future()
                finally:
                    self.handler_cancelled.set()
        return {"name": request.params["name"]}

    async def call_method(self, name):
        return await self.client.send_request(Engine(name=name).build_message)

    async def start_blocked_call(self):
        task = asyncio.create_task(self.call_method("block"))
        await self.handler_started.wait()
        return task


async def test_concurrent_calls_get_their_own_results():
    assert await asyncio.gather(*map(Loopback().call_method, "ab")) == [{"name": "a"}, {"name": "b"}]


@pytest.mark.parametrize(("name", "expected_code"), [("reject", "muted"), ("crash", "internal")])
async def test_only_an_expected_error_reaches_the_caller(name, expected_code, caplog):
    with pytest.raises(AppError) as raised:
        await Loopback().call_method(name)
    assert raised.value.info == AppError(expected_code).info
    assert ("private detail" in caplog.text) == (name == "crash")


async def test_a_request_over_the_limit_is_rejected_and_cancellation_reaches_the_handler():
    loopback = Loopback(max_running=1)
    task = await loopback.start_blocked_call()
    with pytest.raises(AppError, match="Too many requests"):
        await loopback.call_method("a")
    task.cancel()
    await loopback.handler_cancelled.wait()


async def test_closing_the_client_fails_pending_and_later_calls():
    loopback = Loopback()
    task = await loopback.start_blocked_call()
    loopback.client.close(AppError("ended"))
    loopback.client.receive_reply(Reply(id=1, result={"late": True}))
    for call in (task, loopback.call_method("a")):
        with pytest.raises(AppError, match="ended the session"):
            await call
    loopback.server.cancel_all()
    await loopback.handler_cancelled.wait()
