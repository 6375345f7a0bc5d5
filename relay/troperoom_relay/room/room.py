"""One open document: its access rules, connections, update log and file."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Final, cast

from pydantic import BaseModel, ValidationError

from troperoom_protocol import frames
from troperoom_protocol.errors import AppError, Close
from troperoom_protocol.frames import MalformedMessageError, Reader, encode_control_frame
from troperoom_protocol.messages import Cancel, Changed, Json, Reply, RequestMessage, Waiting, client_messages
from troperoom_protocol.requests import Request
from troperoom_relay.clock import read_clock
from troperoom_relay.document.document import Document
from troperoom_relay.engine.calls import EngineCalls
from troperoom_relay.engine.tab_provider import TabEngineProvider
from troperoom_relay.rates import TokenBucket
from troperoom_relay.room import views
from troperoom_relay.room.dispatch import Dispatcher
from troperoom_relay.room.hooks import ExtensionRegistry
from troperoom_relay.room.sync import BUSY_MESSAGE, KEEPALIVE, SyncProtocol
from troperoom_relay.services import Services
from troperoom_relay.session.access_control import AccessControl, AccessSettings, Member
from troperoom_relay.session.connection import Connection, FrameSender
from troperoom_relay.session.presence import Presence
from troperoom_relay.storage.database.documents import StoredDocument
from troperoom_relay.storage.files.base import Account, FileInfo

_KEEPALIVE_SECONDS = 10
_BURST_SECONDS = 4
# A frame handled faster than this is not charged to the CPU budget. The message rate limits such frames.
_UNCHARGED_SECONDS = 0.0005
_CPU_BURST_SECONDS = 16
# Far more than everyone's cursors need.
_MAX_SMALL_FRAME_BYTES = 2**21
_MESSAGE_HEADER = re.compile(rb'\{"type": ?"(request|reply)", ?"id": ?(\d{1,15})\b')


class Room:
    """Extensions use the public members only, and change state only by calling methods.

    The lifecycle methods, `receive_frame` and `collect_due_jobs` are for the hub alone.
    """

    def __init__(
        self,
        stored: StoredDocument,
        services: Services,
        extensions: ExtensionRegistry,
        first_host: Account | None,
    ) -> None:
        self.extensions: Final = extensions
        self.id: Final = stored.id
        self.epoch, self.services = stored.epoch, services
        self.fence = stored.fence
        self.limits = limits = services.settings.limits
        self.document: Final = Document(
            stored,
            services,
            limits,
            self,
            lambda: self.account,
            self._on_save_status_changed,
            self.set_file_info,
        )
        self.log: Final = self.document.log
        self.rules: Final = self._load_rules(first_host)
        if services.store.shares_files:
            # Fail closed: nobody has access until an extension checks the file's own sharing.
            self.rules.set_access_limit(lambda _member: AppError("unavailable"))
        self.presence: Final = Presence(self.log.authorship.client_owners, limits.presence_bytes)
        self.sync: Final = SyncProtocol(self.log, self.presence, self.close_connection)
        self.engine_tabs: Final = TabEngineProvider(limits.call_bytes)
        self.engine: Final = EngineCalls(self.engine_tabs, self.rules, self.log, limits, self.send_to_host)
        self.file_sync: Final = self.document.synchronizer
        self.imports: Final = self.document.imports
        self._file_info = FileInfo("", "", "")
        self._connections: dict[Connection, None] = {}
        self.connections: Final = self._connections.keys()
        self._edit_listeners: list[Callable[[], None]] = []
        self.closed = False
        self._dispatcher = Dispatcher(self)
        self._extension_states: dict[Callable[[Room], object], object] = {}
        self._cpu_budgets: dict[str, TokenBucket] = {}
        self._state_broadcast: asyncio.Handle | None = None
        self._keepalive_at = self._imports_at = 0.0

    async def open(self) -> None:
        self.rules.check_host_timeout(read_clock(), host_present=False)
        await self.document.load_text()
        for extension in self.extensions:
            extension.on_room_loaded(self)
        self._file_info = await self.file_sync.binding.get_file_info(self.account)
        await self.document.open_file(self._file_info.name)

    @property
    def file_info(self) -> FileInfo:
        return self._file_info

    def set_file_info(self, file_info: FileInfo) -> None:
        self._file_info = file_info
        self.schedule_state_broadcast()

    @property
    def account(self) -> str:
        """The account under which the file is read and saved."""
        return self.rules.host.account or ""

    @property
    def host_present(self) -> bool:
        return any(connection.member == self.rules.host_id for connection in self.connections)

    def get_extension_state[T](self, create_state: Callable[[Room], T]) -> T:
        """Return the state that `create_state` creates for this room. It is called on first use only."""
        if create_state not in self._extension_states:
            self._extension_states[create_state] = create_state(self)
        return cast(T, self._extension_states[create_state])

    async def run_request(self, member_id: str, request: Request[Any] | RequestMessage) -> Json:
        """Run `request` with the access of `member_id`. Code that holds no room uses `Hub.call_room`."""
        params = request.params if isinstance(request, RequestMessage) else request.model_dump()
        return await self._dispatcher.run_request(member_id, request.method, params)

    def add_edit_listener(self, listener: Callable[[], None]) -> None:
        """Call `listener` after each commit that changes the text."""
        self._edit_listeners.append(listener)

    async def refresh_access(self, member_id: str) -> None:
        for extension in self.extensions:
            await extension.refresh_access(self, member_id)

    def add_connection(
        self, sender: FrameSender, member_id: str, session: str | None, has_control: bool
    ) -> Connection:
        if self.closed:
            raise AppError("unavailable")
        error = self.rules.get_access_error(member_id, "read", session)
        if error and error.code != "waiting":
            raise error
        share = self.limits.time_share
        cpu_budget = self._cpu_budgets.setdefault(member_id, TokenBucket(share, share * _CPU_BURST_SECONDS))
        if cpu_budget.get_balance(time.monotonic()) < 0:
            raise AppError("too_slow", BUSY_MESSAGE)
        own_connections = [connection for connection in self.connections if connection.member == member_id]
        if len(own_connections) >= self.limits.connections_per_participant:
            message = "This participant has too many connections."
            self.close_connection(own_connections[0], AppError("room_full", message))
        # Guests who await admission are counted separately, so that they cannot lock out admitted guests.
        guests = {c.member for c in self.connections if c.admitted == (not error)} - {self.rules.host_id}
        is_new_guest = not own_connections and member_id != self.rules.host_id
        if is_new_guest and len(guests) + 1 >= self.limits.participants:
            raise AppError("room_full")
        rate = self.limits.messages_per_second
        connection = Connection(
            sender, member_id, session, has_control, TokenBucket(rate, rate * _BURST_SECONDS), cpu_budget
        )
        self._connections[connection] = None
        self.services.committer.socket_count += 1
        if error:
            connection.send_message(Waiting())
        else:
            self._admit_connection(connection)
        self.schedule_state_broadcast()
        return connection

    def remove_connection(self, connection: Connection) -> None:
        if connection not in self.connections:
            return
        del self._connections[connection]
        self.services.committer.socket_count -= 1
        self.sync.remove_connection(connection)
        self._dispatcher.remove_connection(connection)
        self.engine_tabs.remove_tab(connection)
        self.presence.remove_connection(connection)
        self.sync.flush_presence()
        if connection.member == self.rules.host_id:
            self.rules.mark_host_seen(read_clock())
        self.schedule_state_broadcast()

    def close_connection(self, connection: Connection, error: AppError) -> None:
        connection.sender.close(Close.__members__.get(error.code, Close.revoked), error.message)
        self.remove_connection(connection)

    def receive_frame(self, connection: Connection, frame: bytes) -> None:
        if connection not in self.connections:
            return
        now, started = time.monotonic(), time.thread_time()
        rate_error = None if connection.message_budget.try_take(now) else AppError("rate_limited")
        reader = Reader(frame)
        try:
            kind = reader.read_uint()
            if kind == frames.SYNC:
                step = reader.read_uint()
                self.sync.receive_message(connection, step, reader.read_bytes(), rate_error)
            elif kind == frames.CONTROL and connection.has_control:
                self._handle_control_message(connection, reader.read_bytes(), rate_error)
            elif kind not in (frames.AWARENESS, frames.QUERY_AWARENESS):
                raise MalformedMessageError("unknown message type")
            elif rate_error or not connection.admitted or len(frame) > _MAX_SMALL_FRAME_BYTES:
                pass
            elif kind == frames.AWARENESS:
                self.presence.receive_entries(
                    connection, self.rules.members[connection.member], reader.read_bytes()
                )
                self.sync.flush_presence()
            else:
                connection.sender.send(self.presence.encode_all())
        except MalformedMessageError as error:
            self.close_connection(
                connection, AppError("bad_message", f"The relay refused a message: {error}.")
            )
        if rate_error or time.monotonic() - now > _UNCHARGED_SECONDS:
            connection.charge_cpu_time(started)
            self._close_if_over_budget(connection)

    async def enforce_access(self) -> None:
        """Apply the current `rules` to every connection and running request, and wait for the commit."""
        for connection in list(self.connections):
            error = self.rules.get_access_error(connection.member, "read", connection.session)
            if error and error.code != "waiting":
                self.close_connection(connection, error)
            elif error and connection.admitted:
                self.close_connection(connection, AppError("unavailable", "The host has to admit you again."))
            elif not error and not connection.admitted:
                self._admit_connection(connection)
            elif not error:
                connection.write_error = self.rules.get_access_error(
                    connection.member, "edit", connection.session
                )
                self.sync.resync_if_pending(connection)
        self._dispatcher.cancel_unauthorized()
        self.schedule_state_broadcast()
        await self.log.wait_until_stored()
        self._send_states(list(self.connections))

    def schedule_state_broadcast(self) -> None:
        """Send each connection its `State` if it changed, after 1 ms per connection to batch changes."""
        if not self._state_broadcast:
            delay = len(self.connections) / 1000
            self._state_broadcast = asyncio.get_running_loop().call_later(delay, self._broadcast_states)

    def broadcast_message(self, message: BaseModel) -> None:
        frame = encode_control_frame(message)
        for connection in self.connections:
            if connection.admitted and connection.has_control:
                connection.sender.send(frame)

    def send_to_host(self, message: BaseModel) -> None:
        for connection in self.connections:
            if connection.member == self.rules.host_id:
                connection.send_message(message)

    def collect_due_jobs(self, now: float) -> list[Callable[[], Awaitable[None]]]:
        """Do the periodic work that is synchronous, and return the asynchronous jobs that are due."""
        for connection in self.connections:
            if connection.is_resync_pending and connection.message_budget.get_balance(now) > 1:
                self.sync.resync_if_pending(connection)
        if now >= self._keepalive_at:
            self._keepalive_at = now + _KEEPALIVE_SECONDS
            for connection in self.connections:
                connection.sender.send(KEEPALIVE)
        due = {
            self.enforce_access: self.rules.check_host_timeout(read_clock(), self.host_present),
            self.log.run_maintenance: self.log.needs_maintenance,
            self._sync_file: self.file_sync.is_due(now),
            self._poll_imports: self.imports.is_watching and now >= self._imports_at,
        }
        return [job for job, is_due in due.items() if is_due]

    async def _sync_file(self) -> None:
        await self.file_sync.run_scheduled_sync(time.monotonic())

    async def _poll_imports(self) -> None:
        self._imports_at = time.monotonic() + self.services.store.poll_seconds
        if await self.imports.poll_changes(self.account):
            self.broadcast_message(Changed(topic="files"))

    def interrupt(self) -> None:
        """Close every connection so that its client reconnects, and cancel running requests."""
        self.closed = True
        for connection in list(self.connections):
            self.close_connection(connection, AppError("unavailable"))
        self._dispatcher.cancel_unauthorized(AppError("unavailable"))

    async def close(self) -> None:
        """Text that cannot be saved stays in the log, and is saved when the room next opens."""
        self.interrupt()
        with suppress(AppError):
            await self.document.close()
        for extension in self.extensions:
            await extension.on_room_closing(self)

    def on_commit(self, update: bytes | None, source: object) -> None:
        self.sync.broadcast_update(update, source)
        if update:
            self.file_sync.record_edit(time.monotonic())
            for listener in self._edit_listeners:
                listener()

    def on_commit_failure(self, error: AppError, senders: set[str], *, fenced: bool) -> None:
        """Resynchronise all connections of `senders`: one may have resent a lost update, as a duplicate."""
        if fenced:
            self.interrupt()
        for connection in self.connections:
            if connection.member in senders:
                self.sync.drop_updates(connection, error)

    def _handle_control_message(
        self, connection: Connection, payload: bytes, rate_error: AppError | None
    ) -> None:
        if len(payload) > 2 * self.limits.call_bytes and self._reject_large_message(connection, payload):
            return
        try:
            message = client_messages.validate_json(payload)
        except ValidationError:
            raise MalformedMessageError("it is not a control message") from None
        if isinstance(message, Reply):
            self.engine_tabs.receive_reply(connection, message, len(payload))
        elif isinstance(message, Cancel):
            self._dispatcher.cancel_request(connection, message.id)
        elif rate_error:
            connection.send_message(Reply(id=message.id, error=rate_error.info))
        elif not self._close_if_over_budget(connection):
            self._dispatcher.start_request(connection, message)

    def _reject_large_message(self, connection: Connection, payload: bytes) -> bool:
        """Answer without parsing, which would stall the event loop. Only the host's requests may be large."""
        if not (header := _MESSAGE_HEADER.match(payload)):
            raise MalformedMessageError(
                f"a control message of {len(payload):,} bytes must start with its type and id"
            )
        if header[1] == b"reply":
            self.engine_tabs.receive_reply(connection, Reply(id=int(header[2])), len(payload))
        elif connection.member != self.rules.host_id:
            connection.send_message(Reply(id=int(header[2]), error=AppError("call_too_large").info))
        else:
            return False
        return True

    def _close_if_over_budget(self, connection: Connection) -> bool:
        """Close `connection` if its CPU budget is negative. The client resynchronises on reconnect."""
        if is_over_budget := connection.cpu_budget.get_balance(time.monotonic()) < 0:
            self.close_connection(connection, AppError("too_slow", BUSY_MESSAGE))
        return is_over_budget

    def _admit_connection(self, connection: Connection) -> None:
        connection.admitted = True
        connection.write_error = self.rules.get_access_error(connection.member, "edit", connection.session)
        self._send_states([connection])
        connection.send_message(self.file_sync.status)
        if connection.member == self.rules.host_id:
            for usage in self.engine.usage.values():
                connection.send_message(usage)
        self.sync.start_sync(connection)

    def _broadcast_states(self) -> None:
        self._state_broadcast = None
        self._send_states(list(self.connections))

    def _send_states(self, connections: list[Connection]) -> None:
        if recipients := [c for c in connections if c.admitted and c.has_control]:
            for connection, state in views.build_states(self, recipients):
                frame = encode_control_frame(state)
                if hash(frame) != connection.state_hash:
                    connection.state_hash = hash(frame)
                    connection.sender.send(frame)

    def _on_save_status_changed(self) -> None:
        self.broadcast_message(self.file_sync.status)
        if self.file_sync.error:
            self.schedule_state_broadcast()  # The host's state says whether another file has the path.

    def _load_rules(self, first_host: Account | None) -> AccessControl:
        records = self.log.records

        def save_record(record: AccessSettings | Member) -> None:
            records.put(*(("member", record.id) if isinstance(record, Member) else ("rules", "")), record)

        settings = records.get("rules", "", AccessSettings)
        # A host who never managed to read the file is replaced by `first_host`.
        if not settings or (first_host and not records.get_count("file")):
            if not first_host:
                raise AppError("not_found")
            save_record(settings := AccessSettings(host=first_host.id))
            save_record(
                Member(
                    id=first_host.id, name=first_host.name, kind="host", access="edit", account=first_host.id
                )
            )
        return AccessControl(settings, records.get_all("member", Member), self.limits, save_record)
