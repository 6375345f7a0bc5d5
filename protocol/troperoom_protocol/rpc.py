"""Both ends of an RPC connection, without I/O. A transport sends and receives their messages."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import count

from pydantic import BaseModel

from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_protocol.messages import Cancel, Json, Reply, RequestMessage

logger = logging.getLogger(__name__)
type SendMessage = Callable[[BaseModel], None]
type BuildMessage = Callable[[int], BaseModel]
"""Takes the request id."""


class RpcClient:
    """Assigns request ids, and matches replies to the calls that await them."""

    def __init__(self, send_message: SendMessage, request_ids: Iterator[int] | None = None) -> None:
        self._send_message = send_message
        self._request_ids = request_ids or count(1)
        self._pending: dict[int, asyncio.Future[Reply]] = {}
        self._close_error: ErrorInfo | None = None

    def post_request(self, build_message: BuildMessage) -> None:
        """Send a request without waiting for its reply."""
        self._send_message(build_message(next(self._request_ids)))

    async def send_request(self, build_message: BuildMessage) -> Json:
        """Return the reply's result, or raise its error. Cancelling the caller sends Cancel."""
        if self._close_error:
            raise AppError.from_info(self._close_error)
        request_id = next(self._request_ids)
        self._pending[request_id] = future = asyncio.get_running_loop().create_future()
        try:
            self._send_message(build_message(request_id))
            reply = await future
        except asyncio.CancelledError:
            self._send_message(Cancel(id=request_id))
            raise
        finally:
            del self._pending[request_id]
        if reply.error:
            raise AppError.from_info(reply.error)
        return reply.result or {}

    def receive_reply(self, reply: Reply) -> None:
        """Resolve the call that awaits `reply`. Unknown ids and repeated replies are ignored."""
        if (future := self._pending.get(reply.id)) and not future.done():
            future.set_result(reply)

    def close(self, error: AppError) -> None:
        """Fail all pending and future calls with `error`."""
        self._close_error = error.info
        for request_id in self._pending:
            self.receive_reply(Reply(id=request_id, error=error.info))


class RpcServer[Message: RequestMessage]:
    """Runs each request of one connection in a task, and sends one reply unless it is cancelled."""

    def __init__(
        self,
        handle_request: Callable[[Message], Awaitable[Json]],
        send_message: SendMessage,
        max_running: int | None = None,
    ) -> None:
        self._handle_request, self._send_message = handle_request, send_message
        self._max_running = max_running
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def start_request(self, request: Message) -> None:
        """Reply "rate_limited" if a running request has the same id, or if `max_running` are running."""
        if request.id in self._tasks or len(self._tasks) == self._max_running:
            self._send_message(Reply(id=request.id, error=AppError("rate_limited").info))
        else:
            task = self._tasks[request.id] = asyncio.create_task(self._run_request(request))
            task.add_done_callback(partial(self._tasks.pop, request.id))

    def cancel_request(self, request_id: int) -> None:
        if task := self._tasks.get(request_id):
            task.cancel()

    def cancel_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _run_request(self, request: Message) -> None:
        reply = Reply(id=request.id)
        try:
            reply.result = await self._handle_request(request)
        except Exception as error:
            reply.error = convert_exception(error, f"The method {request.method}").info
        self._send_message(reply)


def convert_exception(error: Exception, operation: str) -> AppError:
    """Return the error for a reply. An unexpected one is logged and replaced, so its details stay private."""
    if isinstance(error, AppError):
        return error
    logger.error("%s failed", operation, exc_info=error)
    return AppError("internal")
