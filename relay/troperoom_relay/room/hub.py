"""The open rooms of one relay. The hub loads each once, runs its periodic jobs, and closes it when idle."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from pydantic import BaseModel
from sqlalchemy import select

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_relay.room.core import CoreHandlers
from troperoom_relay.room.hooks import ExtensionRegistry, RoomHooks
from troperoom_relay.room.methods import as_json
from troperoom_relay.room.room import Room
from troperoom_relay.room.routing import ClusterNode, CommandRequest, FrameReceiver, SocketRequest
from troperoom_relay.services import Services
from troperoom_relay.session.connection import Connection, FrameSender
from troperoom_relay.storage.database import documents, leases, locations
from troperoom_relay.storage.database.erasure import DocumentErasedError, VacuumScheduler, is_erased
from troperoom_relay.storage.database.leases import RoomOwnedByOtherNodeError
from troperoom_relay.storage.database.loading import claim_document
from troperoom_relay.storage.files.base import Account
from troperoom_relay.storage.identity.locator import parse_detached_key

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
# Long enough for the socket that follows an HTTP entry, or for a reload.
_IDLE_TIMEOUT_SECONDS = 2


@dataclass
class _Slot:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    room: Room | None = None
    users: int = 0
    used_at: float = 0
    jobs: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    @property
    def in_use(self) -> bool:
        return bool(self.users or (self.room and self.room.connections))


@dataclass(slots=True)
class _RoomAttachment:
    room: Room
    connection: Connection

    def receive_frame(self, frame: bytes) -> None:
        self.room.receive_frame(self.connection, frame)

    def disconnect(self) -> None:
        self.room.remove_connection(self.connection)


class Hub:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.stopping = False
        self.install_extensions([])
        self.vacuum_scheduler = VacuumScheduler(services.database)
        self._slots: dict[str, _Slot] = {}
        services.corpora.on_change = self._on_corpus_changed
        if services.locator:
            services.locator.on_fence = self.interrupt_room
        self.node: ClusterNode | None = None
        """Set by `app.py` if the relay is one of several nodes."""

    def install_extensions(self, extensions: Sequence[RoomHooks]) -> None:
        """Call this before the first room opens."""
        self.extensions = ExtensionRegistry([CoreHandlers(), *extensions])

    @property
    def rooms(self) -> list[Room]:
        return [slot.room for slot in list(self._slots.values()) if slot.room and not slot.room.closed]

    async def check_ready(self) -> None:
        if self.stopping or (self.node and not self.node.is_connected):
            raise AppError("unavailable")
        await self.services.database.run(lambda connection: connection.scalar(select(1)))

    async def call_room(self, document: str, command: BaseModel, first_host: Account | None = None) -> Json:
        """Run `command` in the room of `document`, on the node that owns it.

        Wrap a member's request with `OnBehalf.wrap_request`. `first_host` hosts a document that has no host.
        """
        name, fields = type(command).__name__, command.model_dump(mode="json")
        request = CommandRequest(document=document, name=name, fields=fields, first_host=first_host)
        return await self.route_command(request)

    async def route_command(self, request: CommandRequest) -> Json:
        """Run a serialised command, which may have come from another node."""
        try:
            async with self.open_room(request.document, request.first_host) as room:
                command = self.extensions.commands[request.name]
                return as_json(await command.handler(room, command.model.model_validate(request.fields)))
        except RoomOwnedByOtherNodeError as error:
            assert self.node
            return await self.node.forward_command(error.node, request)

    async def attach_socket(self, request: SocketRequest, sender: FrameSender) -> FrameReceiver:
        """Connect a client to its room, which stays open until the client disconnects."""
        ticket = request.ticket
        try:
            async with self.open_room(ticket.document) as room:
                if request.epoch != room.epoch:
                    raise AppError("stale_epoch")
                await room.refresh_access(ticket.participant)
                return _RoomAttachment(
                    room, room.add_connection(sender, ticket.participant, ticket.session, request.has_control)
                )
        except RoomOwnedByOtherNodeError as error:
            assert self.node
            return self.node.open_tunnel(error.node, request, sender)
        except DocumentErasedError:
            raise AppError("erased") from None

    async def get_document_id(self, account: Account, key: str) -> str:
        locator = self.services.locator
        if locator and (document := parse_detached_key(key)):
            return document
        location = await self.services.store.locate_file(account.id, key)
        if locator:
            return await locator.find_or_create(location)
        return await self.services.database.run(documents.find_or_create, location)

    @asynccontextmanager
    async def open_room(self, document: str, first_host: Account | None = None) -> AsyncIterator[Room]:
        """Yield the room of `document`, loading it if necessary. It stays open during the block."""
        slot = self._slots.setdefault(document, _Slot())
        slot.users += 1
        try:
            async with slot.lock:
                if self.stopping:
                    raise AppError("unavailable")
                if not slot.room or slot.room.closed:
                    slot.room = await self._load_room(document, first_host)
                room = slot.room
            yield room
        finally:
            slot.users -= 1
            slot.used_at = time.monotonic()
            if not slot.users and not slot.room and not slot.jobs:
                del self._slots[document]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with suppress(AppError):  # It stays pending, for the next erasure or start.
            await self.vacuum_scheduler.vacuum_if_pending()
        async with self.node.running() if self.node else nullcontext():
            job_scheduler = asyncio.create_task(self._run_periodic_jobs())
            try:
                yield
            finally:
                job_scheduler.cancel()
                self.interrupt()
                for slot in list(self._slots.values()):
                    await asyncio.gather(*slot.jobs.values())
                await asyncio.gather(*(slot.room.close() for slot in self._slots.values() if slot.room))
                for document in list(self._slots):
                    await self.services.locks.release(document)
        self.services.database.close()

    def interrupt(self) -> None:
        """Begin shutdown by ending every socket and long poll, which would otherwise delay it."""
        self.stopping = True
        for room in self.rooms:
            room.interrupt()

    def interrupt_room(self, document: str) -> None:
        """Close the sockets of a room that was fenced. Another node detects this at its lease renewal."""
        if (slot := self._slots.get(document)) and slot.room:
            slot.room.interrupt()

    async def _load_room(self, document: str, first_host: Account | None) -> Room:
        services, database = self.services, self.services.database
        if services.store.shares_files and not any(extension.checks_sharing for extension in self.extensions):
            raise AppError("unavailable")
        file = await database.run(locations.get_by_id, document)
        if file and services.locator and not services.store.serves_location(file.location):
            await services.locator.follow_move(document)  # The whole directory may have been moved.
            file = await database.run(locations.get_by_id, document)
        if not file or not services.store.serves_location(file.location):
            if await database.run(is_erased, document):
                raise DocumentErasedError
            raise AppError("not_found", "This relay has no such story.")
        path = services.store.get_local_path(file.location) if file.is_attached else None
        try:
            await services.locks.acquire(document, path)
            stored = await claim_document(database, document, self.node.id if self.node else None)
            if services.locator:
                with suppress(AppError):  # The room itself reports an unresponsive disk.
                    await services.locator.store.remove_temporaries(file.location)
            room = Room(stored, services, self.extensions, first_host)
            await room.open()
        except BaseException:
            await services.locks.release(document)
            raise
        for extension in self.extensions:
            extension.on_room_opened(room)
        return room

    async def _run_periodic_jobs(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now = time.monotonic()
            for document, slot in self._slots.items():
                if slot.in_use:
                    slot.used_at = now
                if not slot.jobs and now - slot.used_at > _IDLE_TIMEOUT_SECONDS:
                    self._start_job(slot, "free", self._close_if_idle, document, slot)
                elif (room := slot.room) and not room.closed:
                    self._start_due_jobs(slot, room, now)

    def _start_due_jobs(self, slot: _Slot, room: Room, now: float) -> None:
        try:
            for job in room.collect_due_jobs(now):
                self._start_job(slot, job.__name__, job)
        except Exception:
            logger.exception("A room's tick failed")

    def _start_job(self, slot: _Slot, name: str, job: Callable[..., Awaitable[None]], *args: object) -> None:
        """Start `job`, unless the previous job called `name` is still running."""

        async def run_job() -> None:
            try:
                await job(*args)
            except AppError:
                pass  # The room has reported the error to its participants, and will retry.
            except Exception:
                logger.exception("A room's %s job failed", name)
            finally:
                del slot.jobs[name]

        if name not in slot.jobs:
            slot.jobs[name] = asyncio.create_task(run_job())

    async def _close_if_idle(self, document: str, slot: _Slot) -> None:
        async with slot.lock:
            if slot.room and not slot.in_use:
                room, slot.room = slot.room, None
                try:
                    await room.close()
                finally:
                    await self.services.locks.release(document)
                if self.node:
                    await self.services.database.run(leases.release_document, document, self.node.id)
        if not slot.in_use:
            del self._slots[document]

    def refresh_corpus(self, workspace_key: str) -> None:
        self.services.corpora.invalidate_version(workspace_key)
        for room in self.rooms:
            room.schedule_state_broadcast()

    def _on_corpus_changed(self, workspace_key: str) -> None:
        self.refresh_corpus(workspace_key)
        if self.node:
            self.node.broadcast_corpus_change(workspace_key)
