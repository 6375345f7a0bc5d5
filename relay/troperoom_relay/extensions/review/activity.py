"""Lists agents' edits, and the author of each CRDT client id."""

from pydantic import BaseModel

from troperoom_protocol import review
from troperoom_relay.extensions.agent_edits.records import (
    AgentEdit,
    get_reverter_names,
    list_agent_edits,
)
from troperoom_relay.extensions.agent_tasks import AgentTaskQueue
from troperoom_relay.extensions.participants import get_first_visible_position, get_writer
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room

RESTORED_AUTHORS_KIND = "undoing"


class RestoredAuthor(BaseModel):
    client: int
    author: str


class RestoredAuthors(BaseModel):
    """The client ids under which one revert reinserted text."""

    copies: list[RestoredAuthor]


def get_client_authors(room: Room) -> dict[int, str]:
    """Return the author by client id. Text that a revert reinserted belongs to its original author."""
    reverts = room.log.records.get_all(RESTORED_AUTHORS_KIND, RestoredAuthors).values()
    return room.log.authorship.authors | {
        copy.client: copy.author for revert in reverts for copy in revert.copies
    }


@room_method(review.ListActivity, "read")
async def list_activity(room: Room, caller: Caller, params: review.ListActivity) -> review.Activity:
    first_position, reverted = get_first_visible_position(room, caller.member), get_reverter_names(room)
    agent_tasks = room.get_extension_state(AgentTaskQueue).tasks if caller.member.kind == "host" else {}
    groups: dict[str | int, list[AgentEdit]] = {}
    for edit in reversed(list_agent_edits(room)):
        if edit.position > first_position:
            groups.setdefault(edit.request or edit.position, []).append(edit)

    def describe_edit(edit: AgentEdit) -> review.ActivityEdit:
        fields = edit.model_dump(include=set(review.ActivityEdit.model_fields))
        fields["span"] = room.log.anchors.follow_span(edit.span)
        return review.ActivityEdit(**fields, position=edit.position, reverted_by=reverted.get(edit.position))

    def describe_task(edits: list[AgentEdit]) -> review.ActivityTask:
        agent_task = agent_tasks.get(edits[0].request or "")
        return review.ActivityTask(
            agent=get_writer(room, edits[0].agent),
            request=edits[0].request,
            instruction=agent_task.instruction if agent_task else None,
            edits=list(map(describe_edit, edits)),
        )

    tasks = [describe_task(edits) for edits in list(groups.values())[: params.limit]]
    return review.Activity(tasks=tasks, more=len(groups) > params.limit)


@room_method(review.ListAuthors, "read")
async def list_authors(room: Room, _caller: Caller, _: review.ListAuthors) -> review.Authors:
    await room.log.wait_until_stored()
    authors = get_client_authors(room)
    return review.Authors(
        clients={str(client): author for client, author in authors.items()},
        writers=[get_writer(room, author) for author in dict.fromkeys(authors.values())],
    )
