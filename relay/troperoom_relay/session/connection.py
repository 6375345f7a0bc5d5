"""A room's state for one client socket."""

import time
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from troperoom_protocol.errors import AppError, Close
from troperoom_protocol.frames import encode_control_frame
from troperoom_protocol.messages import Reply
from troperoom_relay.rates import TokenBucket

# Caps one charge to the CPU budget, so that a huge paste does not lock its writer out for long.
_MAX_CHARGE_SECONDS = 5


class FrameSender(Protocol):
    """Delivers frames to one client. Neither method blocks or raises."""

    def send(self, *frames: bytes) -> None: ...
    def close(self, code: Close, reason: str) -> None: ...


def close_with_error(sender: FrameSender, error: AppError) -> None:
    """Close a socket that no room serves, with the close code that corresponds to `error`."""
    code = "stale_epoch" if error.code == "not_found" else error.code
    sender.close(Close.__members__.get(code, Close.unavailable), error.message)


@dataclass(eq=False, slots=True)
class Connection:
    sender: FrameSender
    member: str
    session: str | None
    has_control: bool
    """False for a stock Yjs client."""
    message_budget: TokenBucket
    cpu_budget: TokenBucket
    """Seconds of processor time, shared by all of the member's connections."""
    admitted: bool = False
    write_error: AppError | None = None
    """Why the member may not edit, or None. Cached from the access rules, as each keystroke reads it."""
    pending_state_vector: bytes | None = None
    """The state vector of a sync request that waits for admission."""
    dropped: AppError | None = None
    """Set from a dropped update until a resync: later updates would build on the missing one."""
    is_resync_pending: bool = False
    presence_client: int | None = None
    state_hash: int = 0

    def send_message(self, message: BaseModel) -> None:
        if self.has_control:
            started = time.thread_time()
            self.sender.send(encode_control_frame(message))
            if isinstance(message, Reply):
                self.charge_cpu_time(started)

    def charge_cpu_time(self, since: float) -> None:
        """`since` is a `thread_time`, so that a busy or suspended machine adds nothing to the charge."""
        self.cpu_budget.deduct_cost(time.monotonic(), min(time.thread_time() - since, _MAX_CHARGE_SECONDS))
