"""Builds the room state that is sent to each participant."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from troperoom_protocol.messages import HostState, Invite, Participant, SessionState, State
from troperoom_relay.session.access_control import Link, Member
from troperoom_relay.session.connection import Connection
from troperoom_relay.session.presence import get_color
from troperoom_relay.storage.database.file_records import EARLIER_DOCUMENTS, EarlierDocuments

if TYPE_CHECKING:
    from troperoom_relay.room.room import Room


def build_participant(room: Room, member: Member) -> Participant:
    return Participant(
        id=member.id,
        name=member.name,
        kind=member.kind,
        color=get_color(member),
        access=room.rules.get_access(member),
        muted=room.rules.is_muted(member),
    )


def list_participants(room: Room, admitted: bool = True) -> list[Participant]:
    member_ids = dict.fromkeys(c.member for c in room.connections if c.admitted == admitted)
    return [build_participant(room, room.rules.members[member_id]) for member_id in member_ids]


def build_invite_link(room: Room, link: Link) -> str:
    shared = room.services.store.shares_files
    invite = room.file_info.key if shared else f"{room.id}.{room.rules.settings.links[link]}"
    return f"{room.services.settings.base_url}/join/{invite}"


def build_states(room: Room, connections: list[Connection]) -> Iterator[tuple[Connection, State]]:
    rules, session, participants = room.rules, room.rules.settings.session, list_participants(room)
    corpus = room.services.corpora.get_version(room.services.store.get_workspace_key(room.account))
    live = None
    if session:
        live = SessionState(id=session.id, muted_all=session.muted_all, host_present=room.host_present)
    for connection in connections:
        is_host = connection.member == rules.host_id
        yield (
            connection,
            State(
                name=room.file_info.name,
                file=room.file_info.key if is_host else None,
                path=room.file_info.path,
                you=build_participant(room, rules.members[connection.member]),
                can_write=connection.write_error is None,
                session=live,
                participants=participants,
                host=_build_host_state(room, connection) if is_host else None,
                corpus=corpus,
                limits=room.limits,
            ),
        )


def _build_host_state(room: Room, tab: Connection) -> HostState:
    rules, earlier = room.rules, room.log.records.get(*EARLIER_DOCUMENTS, EarlierDocuments)
    return HostState(
        require_approval=rules.settings.require_approval,
        invites=[
            Invite(access=link, link=build_invite_link(room, link), needs_approval=rules.needs_approval(link))
            for link in rules.settings.links
            if link == "edit" or not room.services.store.shares_files
        ],
        local_only=room.services.settings.local_only,
        join_requests=list_participants(room, admitted=False),
        agents=[build_participant(room, m) for m in rules.members.values() if m.kind == "agent" and m.access],
        serving=room.engine_tabs.active_tab is tab,
        replacing_file=room.file_info.path if room.file_sync.binding.is_replaced else None,
        earlier_documents=earlier.documents if earlier else [],
        unreadable_imports=room.imports.unreadable,
    )
