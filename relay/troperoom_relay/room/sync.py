"""A room's y-websocket protocol: receives updates and cursors, and broadcasts them after the commit."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from troperoom_protocol.errors import AppError
from troperoom_protocol.frames import (
    STEP1,
    STEP2,
    UPDATE,
    MalformedMessageError,
    encode_awareness_frame,
    encode_sync_frame,
)
from troperoom_protocol.messages import Dropped
from troperoom_relay.crdt.encoding import count_unencoded_runs, encode_update
from troperoom_relay.crdt.sequence import TombstoneSequence, WorkLimitError
from troperoom_relay.crdt.update_check import MissingPredecessorError, has_new_changes
from troperoom_relay.crdt.update_writer import write_state_vector
from troperoom_relay.crdt.updates import read_state_vector
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.session.connection import Connection
from troperoom_relay.session.presence import Presence
from troperoom_relay.storage.database.committer import get_batch_delay

logger = logging.getLogger(__name__)

# y-websocket reconnects after 30 s of silence.
KEEPALIVE = encode_awareness_frame([])

_MAX_INLINE_RUNS = 2000
_MAX_INLINE_PAGES = 1000
_MAX_INLINE_BYTES = 4096
_MAX_INLINE_CHUNKS = 100
_MAX_BACKLOG_BYTES = 64 * 2**20
_MESSAGE_OVERHEAD_BYTES = 256
# The maximum size of one client's entry in a state vector.
_CLIENT_BYTES = 13
_MAX_UNKNOWN_CLIENTS = 2000
_SLICE_SECONDS = 0.005
# Less than a participant's burst, so that one large replace-all never closes its connection.
_MAX_CHARGED_SECONDS = 3
BUSY_MESSAGE = "This participant is taking too much of the relay's time."


class _SyncMessage(NamedTuple):
    connection: Connection
    step: int
    payload: bytes
    write_error: AppError | None
    """If set, an update in `payload` is rejected with this error."""


class SyncProtocol:
    """A message that needs a thread goes to a backlog. Later ones follow it there, to keep their order."""

    def __init__(
        self, log: UpdateLog, presence: Presence, close_connection: Callable[[Connection, AppError], None]
    ) -> None:
        self._log, self._presence, self._close_connection = log, presence, close_connection
        self.listeners: set[Connection] = set()
        """Connections that have received the document, and so can apply its next update."""
        self._presence_pause: asyncio.TimerHandle | None = None
        self._backlog: deque[_SyncMessage] = deque()
        self._backlog_bytes = 0
        self._deferred_readers: set[Connection] = set()
        """Open connections that have had a request for the document in the backlog."""
        self._backlog_task: asyncio.Task[None] | None = None

    def start_sync(self, connection: Connection) -> None:
        """Start the sync exchange with a newly admitted connection."""
        self._request_updates(connection)
        if connection.pending_state_vector is not None:
            self.receive_message(connection, STEP1, connection.pending_state_vector, None)

    def receive_message(
        self, connection: Connection, step: int, payload: bytes, write_error: AppError | None
    ) -> None:
        if step not in (STEP1, STEP2, UPDATE):
            raise MalformedMessageError("unknown sync step")
        if step == STEP1 and len(payload) > _CLIENT_BYTES * (
            len(self._log.authorship.client_owners) + _MAX_UNKNOWN_CLIENTS
        ):
            raise MalformedMessageError(
                f"a state vector of {len(payload):,} bytes names too many unknown clients"
            )
        if not connection.admitted:
            # Updates are discarded here, and requested again on admission.
            if step == STEP1:
                read_state_vector(payload)
                connection.pending_state_vector = payload
            return
        message = _SyncMessage(connection, step, payload, write_error or connection.write_error)
        if self._backlog or self._log.is_locked or not self._handle_inline(message):
            self._add_to_backlog(message)

    def remove_connection(self, connection: Connection) -> None:
        """Its updates in the backlog are still applied, because it sent them before it closed."""
        self.listeners.discard(connection)
        self._deferred_readers.discard(connection)

    def drop_updates(self, connection: Connection, write_error: AppError) -> None:
        connection.dropped, connection.is_resync_pending = write_error, True
        connection.send_message(Dropped(problem=write_error.info))

    def resync_if_pending(self, connection: Connection) -> None:
        if connection.is_resync_pending and not connection.write_error:
            self._request_updates(connection)

    def broadcast_update(self, update: bytes | None, source: object) -> None:
        """Send `update` and the pending cursors in one write per listener, but not to their sender."""
        edit = (encode_sync_frame(UPDATE, update),) if update else ()
        cursors, cursor_source = self._presence.take_changes()
        for listener in self.listeners if edit or cursors else ():
            if outgoing := (() if listener is source else edit) + (
                () if listener is cursor_source else cursors
            ):
                listener.sender.send(*outgoing)

    def flush_presence(self) -> None:
        """Send pending cursors now, unless they can go with an uncommitted edit or are being throttled."""
        if not self._log.has_unstored_updates and not self._presence_pause and self._presence.has_changes:
            self.broadcast_update(None, None)
            pause = get_batch_delay(len(self.listeners))
            self._presence_pause = asyncio.get_running_loop().call_later(pause, self._end_presence_pause)

    def _handle_inline(self, message: _SyncMessage) -> bool:
        """Return False, having changed nothing, if `message` has to go through `_handle_exclusively`."""
        connection, step, payload, write_error = message
        if step == STEP1:
            sequence = self._log.crdt.sequence
            if (
                len(sequence.runs.pages) > _MAX_INLINE_PAGES
                or count_unencoded_runs(sequence) > _MAX_INLINE_RUNS
            ):
                return False
            self._send_document(connection, _encode_document(sequence, payload))
        elif step == UPDATE and connection.dropped:
            connection.is_resync_pending = True
        elif write_error and step == UPDATE:
            self.drop_updates(connection, write_error)
        elif write_error:
            if (
                len(payload) > _MAX_INLINE_BYTES
                or len(self._log.crdt.sequence.runs.chunks) > _MAX_INLINE_CHUNKS
            ):
                return False
            self._finish_update(
                message, write_error if has_new_changes(self._log.crdt.sequence, payload) else None
            )
        else:
            try:
                self._log.append_update(payload, connection.member, connection)
            except WorkLimitError:
                return False
            except (MissingPredecessorError, AppError) as error:
                self._finish_update(message, error)
            else:
                self._finish_update(message, None)
        return True

    async def _handle_exclusively(self, message: _SyncMessage) -> None:
        connection, step, payload, write_error = message
        if connection.cpu_budget.get_balance(time.monotonic()) < 0:
            self._close_connection(connection, AppError("too_slow", BUSY_MESSAGE))
            return
        started = time.process_time()
        if step == STEP1:
            await self._log.wait_for_commit()
            # The fork shares its pages, so this also fills the cache of the room's own sequence.
            frame = await asyncio.to_thread(_encode_document, self._log.crdt.sequence.fork(), payload)
            if connection in self._deferred_readers:
                self._send_document(connection, frame)
        elif write_error:
            is_new = await asyncio.to_thread(has_new_changes, self._log.crdt.sequence.fork(), payload)
            self._finish_update(message, write_error if is_new else None)
        else:
            try:
                await self._log.append_exclusively(payload, connection.member, source=connection)
            except (MissingPredecessorError, AppError) as error:
                self._finish_update(message, error)
            else:
                self._finish_update(message, None)
        connection.cpu_budget.deduct_cost(
            time.monotonic(), min(time.process_time() - started, _MAX_CHARGED_SECONDS)
        )

    def _finish_update(self, message: _SyncMessage, error: MissingPredecessorError | AppError | None) -> None:
        connection = message.connection
        if isinstance(error, MissingPredecessorError):
            if message.step == STEP2:
                raise error
            # Typing that resumed before the client sent what it had typed offline.
            self.drop_updates(connection, AppError("out_of_order"))
            self.resync_if_pending(connection)
        elif error:
            self.drop_updates(connection, error)
            # A resync would fail again until the client has removed some text.
            connection.is_resync_pending = error.code != "document_too_large"
        elif connection.dropped:
            connection.dropped, connection.is_resync_pending = None, False
            connection.send_message(Dropped(problem=None))

    def _add_to_backlog(self, message: _SyncMessage) -> None:
        connection, size = message.connection, len(message.payload) + _MESSAGE_OVERHEAD_BYTES
        if self._backlog and self._backlog_bytes + size > _MAX_BACKLOG_BYTES:
            self._close_connection(connection, AppError("too_slow", "The story is busy with a large change."))
            return
        if message.step == STEP1:
            self._deferred_readers.add(connection)
        self._backlog.append(message)
        self._backlog_bytes += size
        if len(self._backlog) == 1:
            # An eager start queues for the log's lock now, ahead of any `flush` that follows this message.
            self._backlog_task = asyncio.Task(
                self._drain_backlog(), loop=asyncio.get_running_loop(), eager_start=True
            )

    async def _drain_backlog(self) -> None:
        # If the last commit fails, the log notifies the senders.
        with suppress(AppError):
            async with self._log.lock_exclusively():
                slice_end = 0.0
                while self._backlog:
                    if time.monotonic() > slice_end:
                        await asyncio.sleep(0)
                        slice_end = time.monotonic() + _SLICE_SECONDS
                    await self._handle_deferred(message := self._backlog[0])
                    self._backlog_bytes -= len(message.payload) + _MESSAGE_OVERHEAD_BYTES
                    self._backlog.popleft()

    async def _handle_deferred(self, message: _SyncMessage) -> None:
        connection = message.connection
        if message.step == STEP1 and connection not in self._deferred_readers:
            return
        try:
            if not self._handle_inline(message):
                await self._handle_exclusively(message)
        except MalformedMessageError as error:
            self._close_connection(
                connection, AppError("bad_message", f"The relay refused a message: {error}.")
            )
        except Exception:
            logger.exception("A deferred sync message failed")
            self._close_connection(connection, AppError("unavailable"))

    def _end_presence_pause(self) -> None:
        self._presence_pause = None
        self.flush_presence()

    def _request_updates(self, connection: Connection) -> None:
        connection.is_resync_pending = False
        connection.sender.send(encode_sync_frame(STEP1, write_state_vector(self._log.crdt.clocks)))

    def _send_document(self, connection: Connection, frame: bytes) -> None:
        connection.pending_state_vector = None
        connection.sender.send(frame)
        connection.sender.send(self._presence.encode_all())
        self.listeners.add(connection)


def _encode_document(sequence: TombstoneSequence, state_vector: bytes) -> bytes:
    return encode_sync_frame(STEP2, encode_update(sequence, read_state_vector(state_vector)))
