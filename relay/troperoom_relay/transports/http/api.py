"""The HTTP API that Studio and scripts share."""

import hashlib
import secrets
import sys
import time
from importlib.metadata import version
from urllib.parse import urlsplit

from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from troperoom_protocol import api, requests
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_relay.extension import Extension
from troperoom_relay.http_helpers import build_response, get_request_origin, read_body, require_account
from troperoom_relay.keys import Ticket, get_bearer_token
from troperoom_relay.rates import KeyedRateLimiter
from troperoom_relay.room.admission import CorpusOwner, EnterAsGuest, EnterAsHost, FindCorpus, TicketClaims
from troperoom_relay.room.commands import OnBehalf
from troperoom_relay.room.hub import Hub
from troperoom_relay.storage.database import documents
from troperoom_relay.storage.files.base import Account, AuthorizedGuest
from troperoom_relay.transports.http.erasure_api import ErasureApi
from troperoom_relay.transports.http.file_api import FileApi, keep_separate


class HttpApi(Extension):
    commands = (keep_separate,)

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._services, self._store = hub.services, hub.services.store
        self._limits = hub.services.settings.limits
        self._files = FileApi(hub)
        self._joins = KeyedRateLimiter(self._limits.joins_per_minute)
        self._failed_joins = KeyedRateLimiter(self._limits.failed_joins_per_minute)

    def create_routes(self) -> list[BaseRoute]:
        return [
            Route("/healthz", self.check_liveness),
            Route("/readyz", self.check_readiness),
            Route("/api/me", self.get_me),
            Route("/api/files", self._files.list_files),
            Route("/api/files", self._files.create_file, methods=["POST"]),
            Route("/api/documents", self.open_document, methods=["POST"]),
            Route("/api/documents/{id}", ErasureApi(self.hub).erase_story, methods=["DELETE"]),
            Route("/api/sessions", self.start_session, methods=["POST"]),
            Route("/api/sessions/{id}", self.end_session, methods=["DELETE"]),
            Route("/api/join", self.join_session, methods=["POST"]),
            Route("/api/corpus", self.get_corpus, middleware=[Middleware(GZipMiddleware, compresslevel=4)]),
        ]

    async def check_liveness(self, _: Request) -> Response:
        return JSONResponse({"status": "alive"})

    async def check_readiness(self, _: Request) -> Response:
        await self.hub.check_ready()
        # A file that hangs affects only its own story, so the relay is still ready for the others.
        stalled_count = sum(room.file_sync.location in self._services.disk.stalled for room in self.hub.rooms)
        return JSONResponse({"status": "ready", "rooms": len(self.hub.rooms), "stalled_rooms": stalled_count})

    async def get_me(self, request: Request) -> Response:
        account = await self._store.authenticate_request(request)
        # -P keeps a directory named troperoom in the client's working directory from being imported.
        command = [sys.executable, "-P", "-m", "troperoom", "mcp"]
        return build_response(
            api.Me(
                mode=self._store.mode,
                version=version("troperoom"),
                account=account.id if account else None,
                name=account.name if account else None,
                mcp_command=command if account and self._store.mode == "folder" else None,
            )
        )

    async def open_document(self, request: Request) -> Response:
        account = await require_account(self.hub, request)
        document = await self._files.choose_document(account, await read_body(request, api.OpenDocument))
        command = EnterAsHost(account=account.id, name=account.name)
        return self._build_entry(request, await self.hub.call_room(document, command, account))

    async def start_session(self, request: Request) -> Response:
        account, document = await self._get_chosen_document(request)
        return JSONResponse(
            await self.hub.call_room(
                document, OnBehalf.wrap_request(account.id, requests.StartSession()), account
            )
        )

    async def end_session(self, request: Request) -> Response:
        account, session_id = await require_account(self.hub, request), request.path_params["id"]
        end_request = requests.EndSession(id=session_id)
        return JSONResponse(
            await self.hub.call_room(
                session_id.partition(".")[0], OnBehalf.wrap_request(account.id, end_request)
            )
        )

    async def join_session(self, request: Request) -> Response:
        address, now = request.client.host if request.client else "", time.monotonic()
        if self._failed_joins[address].get_balance(now) < 1 or not self._joins[address].try_take(now):
            raise AppError("rate_limited", "Too many attempts to join. Wait a minute and try again.")
        join = await read_body(request, api.Join)
        if visitor := await self._store.authorize_guest(request, join.invite, join.kind):
            return self._build_entry(request, await self._join_by_account(join, visitor))
        document, _, secret = _get_last_segment(join.invite).partition(".")
        # Without a device secret, each join is a new participant.
        member = _derive_member_id(f"{document}:{join.kind}:{join.device or secrets.token_hex()}")
        command = EnterAsGuest(member=member, name=join.name, kind=join.kind, secret=secret, account=None)
        try:
            return self._build_entry(request, await self.hub.call_room(document, command))
        except AppError as error:
            if error.code not in ("not_found", "bad_invite"):
                raise
            self._failed_joins[address].try_take(now)
            raise AppError("bad_invite") from None

    async def get_corpus(self, request: Request) -> Response:
        ticket = self._services.tickets.verify_ticket(get_bearer_token(request))
        command = FindCorpus(member=ticket.participant, session=ticket.session)
        owner = CorpusOwner.model_validate(await self.hub.call_room(ticket.document, command))
        workspace_key, story = (
            self._store.get_workspace_key(owner.account),
            self._store.get_local_path(owner.location),
        )
        is_host = owner.is_host
        corpus = await self._services.corpora.load_for_story(workspace_key, story, reload=is_host)
        if corpus.problem and not is_host:
            corpus.problem = AppError("bad_corpus").info  # The details name the host's directories.
        tag = f'"{corpus.digest}{"-fallback" if corpus.problem else ""}"'
        response = (
            Response(status_code=304)
            if request.headers.get("if-none-match") == tag
            else build_response(corpus)
        )
        response.headers.update({"etag": tag, "cache-control": "private, no-cache"})
        return response

    async def _get_chosen_document(self, request: Request) -> tuple[Account, str]:
        account = await require_account(self.hub, request)
        return account, await self.hub.get_document_id(
            account, (await read_body(request, api.FileChoice)).file
        )

    async def _join_by_account(self, join: api.Join, visitor: AuthorizedGuest) -> Json:
        account = visitor.account
        member, name = account.id, account.name
        if join.kind == "mcp":
            member, name = _derive_member_id(f"{account.id}:{join.name}"), f"{join.name} for {account.name}"
        document = await self._services.database.run(documents.find_or_create, visitor.location)
        command = EnterAsGuest(member=member, name=name, kind=join.kind, secret=None, account=account.id)
        try:
            return await self.hub.call_room(document, command)
        except AppError as error:
            # No writer has opened the file yet.
            raise (AppError("no_session") if error.code == "not_found" else error) from None

    def _build_entry(self, request: Request, result: Json) -> Response:
        claims = TicketClaims.model_validate(result)
        ticket = self._services.tickets.sign_ticket(Ticket(claims.document, claims.member, claims.session))
        origin = get_request_origin(request.headers, self._services.settings)
        socket = f"ws{origin.removeprefix('http')}/socket/{claims.epoch}/{ticket}"
        return build_response(
            api.Entry(
                socket=socket,
                ticket=ticket,
                document=claims.document,
                epoch=claims.epoch,
                participant=claims.member,
            )
        )


def _derive_member_id(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:20]


def _get_last_segment(invite: str) -> str:
    try:
        return urlsplit(invite.strip()).path.rstrip("/").rpartition("/")[2]
    except ValueError:
        return ""
