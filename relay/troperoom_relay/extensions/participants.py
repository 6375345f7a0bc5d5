"""Authors' display names, the permission to review, and the history that a guest may see."""

from pydantic import BaseModel

from troperoom_protocol.errors import AppError
from troperoom_protocol.review import Writer
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member
from troperoom_relay.session.presence import get_color
from troperoom_relay.storage.database.documents import FILE_SENDER

_FIRST_VISIT_KIND = "arrival"
_NON_MEMBER_COLOR = "#6a6b69"


class _FirstVisit(BaseModel):
    session: str | None
    position: int


def get_writer(room: Room, member_id: str) -> Writer:
    if member := room.rules.members.get(member_id):
        return Writer(id=member.id, name=member.name, kind=member.kind, color=get_color(member))
    if member_id == FILE_SENDER:
        return Writer(id=member_id, name="From the file", kind="file", color=_NON_MEMBER_COLOR)
    return Writer(id=member_id, name="A former guest", kind="person", color=_NON_MEMBER_COLOR)


def check_reviewer(room: Room, member: Member) -> None:
    """Raise unless `member` is a person with edit access, since a review changes the text."""
    room.rules.require_access(member.id, "edit")
    if member.kind not in ("host", "person"):
        raise AppError("forbidden", "Only people can accept, reject or revert an assistant's work.")


def get_first_visible_position(room: Room, member: Member) -> int:
    """Return the log position of the first call for `member` in this session, or 0 for the host. Text that
    was deleted before it is private to the host, so callers hide excerpts from earlier positions."""
    if member.id == room.rules.host_id:
        return 0
    records, session = room.log.records, room.rules.session_id
    visit = records.get(_FIRST_VISIT_KIND, member.id, _FirstVisit)
    if not visit or visit.session != session:
        for guest, earlier in records.get_all(_FIRST_VISIT_KIND, _FirstVisit).items():
            if earlier.session != session:
                records.put(_FIRST_VISIT_KIND, guest, None)
        records.put(
            _FIRST_VISIT_KIND, member.id, visit := _FirstVisit(session=session, position=room.log.position)
        )
    return visit.position
