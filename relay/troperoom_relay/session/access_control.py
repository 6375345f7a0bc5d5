"""Who is admitted, who may write and which calls are in flight. No sockets, no clock, no storage."""

import re
import secrets
import unicodedata
from collections import Counter
from collections.abc import Callable, Container
from itertools import count
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_protocol.messages import Access, Kind
from troperoom_relay.clock import Instant
from troperoom_relay.keys import is_same_secret

Link = Literal["read", "edit"]
Need = Literal["read", "suggest", "edit", "host"]
_RANK = {"read": 0, "suggest": 1, "edit": 2}
# A session records up to this many times `limits.participants` members, since guests come and go.
_MEMBERS_PER_PARTICIPANT = 8


def _create_link() -> str:
    return secrets.token_urlsafe(24)


def _create_links() -> dict[Link, str]:
    return {"edit": _create_link(), "read": _create_link()}


class Member(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: str
    name: str
    kind: Kind
    access: Access | None
    """None once revoked."""
    account: str | None = None
    session: str | None = None
    """The session to which `admission_status` and `muted` apply."""
    admission_status: Literal["waiting", "admitted", "removed", "declined"] = Field(
        default="admitted", alias="standing"
    )
    muted: bool = False


def _parse_instant(value: object) -> object:
    """Sessions stored under schema 0002 hold a bare system time."""
    return {"wall": value} if isinstance(value, int | float) else value


class Session(BaseModel):
    id: str
    host_seen: Annotated[Instant, BeforeValidator(_parse_instant)]
    muted_all: bool = False
    guarded: set[Link] = set()
    """Links that a removed or declined guest may still hold."""
    is_edit_link_replaced: bool = False
    """Whether the edit link was replaced after the last mute, so that no muted guest holds it."""


class AccessSettings(BaseModel):
    """The host's persistent access settings for a document."""

    host: str
    links: dict[Link, str] = Field(default_factory=_create_links)
    require_approval: bool = False
    session: Session | None = None


class AccessControl:
    def __init__(
        self,
        settings: AccessSettings,
        members: dict[str, Member],
        limits: Limits,
        save_record: Callable[[AccessSettings | Member], None],
    ) -> None:
        """`save_record` is called with each changed object that must be stored."""
        self.settings, self.members, self._limits, self._save_record = settings, members, limits, save_record
        self._calls: Counter[str] = Counter()
        self._get_max_access: Callable[[Member], Access | AppError] = lambda _: "edit"
        self.host_seen = settings.session.host_seen if settings.session else Instant(wall=0)

    @property
    def host(self) -> Member:
        return self.members[self.settings.host]

    @property
    def host_id(self) -> str:
        return self.settings.host

    @property
    def session_id(self) -> str | None:
        return self.settings.session.id if self.settings.session else None

    def set_access_limit(self, get_max_access: Callable[[Member], Access | AppError]) -> None:
        """`get_max_access` returns the most that the file's own sharing allows, or why it allows nothing."""
        self._get_max_access = get_max_access

    def _require_session(self) -> Session:
        if not self.settings.session:
            raise AppError("no_session")
        return self.settings.session

    def get_access_error(
        self, member_id: str, need: Need = "read", session: str | None = None
    ) -> AppError | None:
        """Return why the member lacks `need`, or None. `session` is the session that they joined, if any."""
        if member_id == self.settings.host:
            max_access = self._get_max_access(self.host)
            return max_access if isinstance(max_access, AppError) else None
        member = self.members.get(member_id)
        if session and session != self.session_id:
            return AppError("ended")
        if not member or not member.access:
            return AppError("revoked")
        if member.kind != "local" and not self.settings.session:
            return AppError("no_session")
        if isinstance(max_access := self._get_max_access(member), AppError):
            return max_access
        is_in_session = member.session == self.session_id
        if is_in_session and member.admission_status != "admitted":
            return AppError(member.admission_status)
        if not is_in_session and member.kind not in ("agent", "local"):
            return AppError("ended")
        if need == "host":
            return AppError("host_only")
        if _RANK[self.get_access(member)] < _RANK[need]:
            return AppError("read_only")
        muted_all = self.settings.session and self.settings.session.muted_all
        if need != "read" and (muted_all or self.is_muted(member)):
            return AppError("muted")
        return None

    def require_access(self, member_id: str, need: Need = "read", session: str | None = None) -> Member:
        if error := self.get_access_error(member_id, need, session):
            raise error
        return self.members[member_id]

    def get_access(self, member: Member) -> Access:
        max_access = self._get_max_access(member)
        if isinstance(max_access, AppError) or not member.access:
            return "read"
        return min(member.access, max_access, key=_RANK.__getitem__)

    def is_muted(self, member: Member) -> bool:
        return member.muted and member.session == self.session_id

    def start_session(self, session_id: str, now: Instant) -> Session:
        if not self.settings.session:
            self.settings.session = Session(id=session_id, host_seen=now)
            self._save_record(self.settings)
        return self.settings.session

    def end_session(self) -> None:
        self.settings.session = None
        self._save_record(self.settings)

    def check_host_timeout(self, now: Instant, host_present: bool) -> bool:
        """End the session if the host has been absent for `host_grace_seconds`. Return whether it ended."""
        session, grace = self.settings.session, self._limits.host_grace_seconds
        if session and host_present and now.get_seconds_since(session.host_seen) > grace / 10:
            self.mark_host_seen(now)
        if session and not host_present and now.get_seconds_since(session.host_seen) > grace:
            self.end_session()
            return True
        return False

    def mark_host_seen(self, now: Instant) -> None:
        self.host_seen = now
        if self.settings.session:
            self.settings.session.host_seen = now
            self._save_record(self.settings)

    def match_link(self, secret: str) -> Link:
        for link, expected in self.settings.links.items():
            if is_same_secret(secret, expected):
                return link
        raise AppError("bad_invite")

    def needs_approval(self, link: Link) -> bool:
        """A guest without an account can return under a new identity, so their link needs approval."""
        session = self.settings.session
        if self.settings.require_approval or not session:
            return self.settings.require_approval
        if link == "edit" and not session.is_edit_link_replaced:
            return link in session.guarded or any(
                m.muted and _is_anonymous(m) for m in self._list_session_members()
            )
        return link in session.guarded

    def join_session(
        self, member_id: str, name: str, kind: Kind, link: Link, account: str | None = None
    ) -> Member:
        """Admit a holder of `link`, or queue them for approval. Earlier decisions in this session apply."""
        session = self._require_session()
        member = self.members.get(member_id)
        self._reject_if_banned(member_id, kind, account)
        if not member or member.session != session.id:
            if len(self._list_session_members()) >= self._limits.participants * _MEMBERS_PER_PARTICIPANT:
                raise AppError("room_full")
            member = Member(
                id=member_id, name=name, kind=kind, access=None, account=account, session=session.id
            )
            member.admission_status = "waiting" if self.needs_approval(link) else "admitted"
        elif (kind, member.access, link) == ("person", "read", "edit") and self.needs_approval(link):
            member.admission_status = "waiting"  # They were admitted with read access only.
        member.access = "read" if kind == "mcp" else link
        member.name = self._make_unique_name(name, member_id)
        return self._save_member(member)

    def transfer_host(self, account: str, name: str, now: Instant) -> None:
        """Make `account` the host. The session continues without the previous host and their agents."""
        self._reject_if_banned(account, "person", account)
        for member in list(self.members.values()):
            if member.kind in ("agent", "local") and member.access:
                self.revoke_access(member.id)
        former = self.host
        former.kind, former.session = "person", None
        self._save_member(former)
        self._save_member(Member(id=account, name=name, kind="host", access="edit", account=account))
        self.settings.host = account
        self.mark_host_seen(now)
        self._save_record(self.settings)

    def grant_access(
        self, member_id: str, name: str, kind: Literal["agent", "local"], access: Access
    ) -> Member:
        """Give an agent `access`. A grant needs no approval, lasts across sessions, and undoes a removal."""
        member = self.members.get(member_id) or Member(id=member_id, name=name, kind=kind, access=access)
        member.name, member.access, member.admission_status = (
            self._make_unique_name(name, member_id),
            access,
            "admitted",
        )
        return self._save_member(member)

    def revoke_access(self, member_id: str) -> None:
        member = self._get_guest(member_id)
        member.access = None
        self._save_member(member)

    def apply_decision(
        self, member_id: str, decision: Literal["admit", "decline", "remove"], present: Container[str] = ()
    ) -> None:
        session, member = self._require_session(), self._get_session_guest(member_id)
        if decision == "remove":
            member.admission_status = "removed"
            for other in self._list_session_members():
                if _decision_applies(member, other.kind, other.account):
                    other.admission_status = "removed"
                    self._save_member(other)
            if _is_anonymous(member):
                self._readmit_absent(member, "read", present)
        elif member.admission_status == "waiting":
            member.admission_status = "admitted" if decision == "admit" else "declined"
        else:
            raise AppError("not_found", "That participant is not waiting.")
        if decision != "admit" and not member.account:
            session.guarded = set(self.settings.links)
            self._save_record(self.settings)
        self._save_member(member)

    def set_muted(self, member_id: str | None, on: bool, present: Container[str] = ()) -> None:
        session = self._require_session()
        if member_id is None:
            session.muted_all = on
            self._save_record(self.settings)
        else:
            member = self._get_session_guest(member_id)
            if on and not member.muted and _is_anonymous(member):
                session.is_edit_link_replaced = False
                self._save_record(self.settings)
                self._readmit_absent(member, "edit", present)
            member.muted = on
            self._save_member(member)

    def require_approval(self, on: bool) -> None:
        self.settings.require_approval = on
        self._save_record(self.settings)

    def replace_link(self, link: Link) -> None:
        self.settings.links[link] = _create_link()
        if self.settings.session:
            self.settings.session.guarded.discard(link)
            self.settings.session.is_edit_link_replaced |= link == "edit"
        self._save_record(self.settings)

    def prune_past_guests(self, writers: Container[str]) -> list[str]:
        """Delete the guests of past sessions who are not in `writers`, and return their ids."""
        pruned_ids = [
            member.id
            for member in self.members.values()
            if member.kind in ("person", "mcp")
            and member.session != self.session_id
            and member.id not in writers
        ]
        for member_id in pruned_ids:
            del self.members[member_id]
        return pruned_ids

    def begin_call(self, member_id: str, size: int) -> None:
        if size > self._limits.call_bytes:
            raise AppError(
                "call_too_large", f"The call is over {self._limits.call_bytes:,} bytes. Send less."
            )
        if self._calls[member_id] >= self._limits.calls_in_flight:
            raise AppError("too_many_calls")
        self._calls[member_id] += 1

    def end_call(self, member_id: str) -> None:
        self._calls -= Counter([member_id])

    def _list_session_members(self) -> list[Member]:
        return [m for m in self.members.values() if m.session and m.session == self.session_id]

    def _readmit_absent(self, member: Member, access: Access, present: Container[str]) -> None:
        """Require approval again of absent guests with `access`: any may be another identity of `member`."""
        for other in self._list_session_members():
            is_absent = (
                other is not member and other.id not in present and other.admission_status == "admitted"
            )
            if is_absent and _is_anonymous(other) and _RANK[other.access or "read"] >= _RANK[access]:
                other.admission_status = "waiting"
                self._save_member(other)

    def _reject_if_banned(self, member_id: str, kind: Kind, account: str | None) -> None:
        for other in self._list_session_members():
            is_same = other.id == member_id or _decision_applies(other, kind, account)
            if is_same and other.admission_status in ("removed", "declined"):
                raise AppError(other.admission_status)

    def _get_guest(self, member_id: str) -> Member:
        if member_id == self.settings.host or member_id not in self.members:
            raise AppError("not_found", "There is no such guest.")
        return self.members[member_id]

    def _get_session_guest(self, member_id: str) -> Member:
        """Return a guest of this session. An agent with a grant is added to the session on first use."""
        member = self._get_guest(member_id)
        if member.session != self.session_id:
            if member.kind not in ("agent", "local"):
                raise AppError("not_found", "That guest is not in this session.")
            member.session, member.admission_status, member.muted = self.session_id, "admitted", False
        return member

    def _save_member(self, member: Member) -> Member:
        self.members[member.id] = member
        self._save_record(member)
        return member

    def _make_unique_name(self, name: str, member_id: str) -> str:
        """Return `name`, numbered if it could be mistaken for another participant's or for "host"."""
        taken = {"host"} | {
            _normalize_name(other.name)
            for other in self.members.values()
            if other.id != member_id
            and other.access
            and (other.kind not in ("person", "mcp") or other.session == self.session_id)
        }
        # The page writes a participant's role after this dot.
        name = name.replace("·", "-")
        numbered = (name if n == 1 else f"{name} ({n})" for n in count(1))
        return next(candidate for candidate in numbered if _normalize_name(candidate) not in taken)


def _is_anonymous(member: Member) -> bool:
    return member.kind in ("person", "mcp") and not member.account


def _decision_applies(decided: Member, kind: Kind, account: str | None) -> bool:
    """A decision on a person holds for their whole account; on an assistant, for the account's assistants."""
    return account is not None and account == decided.account and decided.kind in ("person", kind)


def _normalize_name(name: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", name).casefold()) or name
