"""Threads of comments, anchored to the text."""

import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress

from troperoom_protocol import review
from troperoom_protocol.agents import AgentTask, CreateAgentTask
from troperoom_protocol.errors import AppError
from troperoom_protocol.matching import find_unique_match
from troperoom_protocol.messages import Changed
from troperoom_protocol.review import Comment, Thread
from troperoom_protocol.spans import Span
from troperoom_relay.extensions.agent_edits.records import (
    build_excerpt,
)
from troperoom_relay.extensions.agent_tasks import create_task
from troperoom_relay.extensions.participants import get_first_visible_position, get_writer
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member

_KIND = "thread"
MAX_REMARKS = 2000
MAX_CHARACTERS = 1_000_000
# The fraction of each limit that one guest may use, and that all guests may use together.
_GUEST_SHARE, _ALL_GUESTS_SHARE = 0.25, 0.75
_CHANGED = Changed(topic=review.COMMENTS_TOPIC)


class StoredThread(Thread):
    made_at: int


@room_method(review.ListComments, "read")
async def list_comments(room: Room, caller: Caller, params: review.ListComments) -> review.Threads:
    threads = _redact_threads(room, caller.member, _list_threads(room))
    return review.Threads(threads=_add_line_numbers(room, threads) if params.with_lines else threads)


@room_method(review.AddComment, "suggest")
async def add_comment(room: Room, caller: Caller, params: review.AddComment) -> Thread:
    await room.log.wait_until_stored()  # The selection may include uncommitted updates.
    member = room.rules.require_access(caller.member.id, "suggest")
    _check_limits(room, member, params.text)
    thread = _get_thread(room, params.thread) if params.thread is not None else _create_thread(room, params)
    thread.remarks.append(Comment(author=get_writer(room, member.id), text=params.text, at=time.time()))
    thread.resolved = False
    await _save_thread(room, thread.id, thread)
    for agent in _find_mentioned_agents(room, params.text) if member.kind == "host" else ():
        await create_task(
            room, CreateAgentTask(agent=agent, instruction=params.text, span=thread.span), thread.id
        )
    return _add_line_numbers(room, _redact_threads(room, member, [thread]))[0]


async def post_reply(room: Room, task: AgentTask) -> None:
    """Add the reply to `task` to the thread whose mention created it, if its agent may comment. The host can
    read the reply in the task list in either case."""
    with suppress(AppError):
        thread, text = _get_thread(room, task.thread or ""), (task.reply or "")[: review.MAX_COMMENT_LENGTH]
        agent = room.rules.require_access(task.agent, "suggest")
        _check_limits(room, agent, text)
        thread.remarks.append(Comment(author=get_writer(room, agent.id), text=text, at=time.time()))
        await _save_thread(room, thread.id, thread)


@room_method(review.ResolveThread, "suggest")
async def resolve_thread(room: Room, _: Caller, params: review.ResolveThread) -> None:
    thread = _get_thread(room, params.thread)
    thread.resolved = params.resolved
    await _save_thread(room, thread.id, thread)


@room_method(review.DeleteThread, "suggest")
async def delete_thread(room: Room, caller: Caller, params: review.DeleteThread) -> None:
    thread, member = _get_thread(room, params.thread), caller.member
    if member.kind != "host" and any(remark.author.id != member.id for remark in thread.remarks):
        raise AppError("forbidden", "Only the host can delete what others wrote. Resolve the thread instead.")
    await _save_thread(room, thread.id, None)


def get_spans(room: Room) -> list[Span]:
    return [thread.span for thread in _list_threads(room)]


def _create_thread(room: Room, params: review.AddComment) -> StoredThread:
    text, anchors = room.log.text, room.log.anchors
    if params.span:
        offsets = anchors.get_offsets(params.span)
    else:
        start = find_unique_match(text, params.quote or "", "quote")
        offsets = start, start + len(params.quote or "")
    if not offsets:
        raise AppError(
            "bad_request", "The selected text has not reached the relay. Try again once it is synced."
        )
    return StoredThread(
        id=secrets.token_hex(6),
        span=anchors.create_span(*offsets),
        quote=build_excerpt([text[offsets[0] : offsets[1]]]),
        remarks=[],
        made_at=room.log.position,
    )


def _redact_threads(room: Room, member: Member, threads: list[StoredThread]) -> list[Thread]:
    first_position = get_first_visible_position(room, member)
    for thread in threads:
        thread.span = room.log.anchors.follow_span(thread.span)
        if thread.made_at < first_position:
            thread.quote = ""
    return [Thread.model_validate(thread.model_dump()) for thread in threads]


def _add_line_numbers(room: Room, threads: list[Thread]) -> list[Thread]:
    """Return `threads` in text order, with `line` set. An empty `quote` gets the span's current text."""
    ranges = [room.log.anchors.get_offsets(thread.span) for thread in threads]
    ordered = sorted(
        zip((offsets or (0, 0) for offsets in ranges), threads, strict=True), key=lambda pair: pair[0]
    )
    text, line, previous_start = room.log.text, 1, 0
    for (start, end), thread in ordered:
        line, previous_start = line + text.count("\n", previous_start, start), start
        thread.line, thread.quote = line, thread.quote or build_excerpt([text[start:end]])
    return [thread for _, thread in ordered]


def _find_mentioned_agents(room: Room, text: str) -> Iterable[str]:
    """Return the ids of the agents that `text` mentions. If one name is a prefix of another, the longer
    wins."""
    members = room.rules.members.values()
    agents = {m.name.lower(): m.id for m in members if m.kind in ("agent", "local") and m.access}
    names = "|".join(map(re.escape, sorted(agents, key=len, reverse=True)))
    mentions = re.findall(rf"(?<!\w)@({names})(?!\w)", text.lower()) if agents else []
    return dict.fromkeys(agents[name] for name in mentions)


def _check_limits(room: Room, member: Member, text: str) -> None:
    remarks = [remark for thread in _list_threads(room) for remark in thread.remarks]
    own_remarks = [remark for remark in remarks if remark.author.id == member.id]
    shares = (
        [(remarks, 1.0)]
        if member.kind == "host"
        else [(own_remarks, _GUEST_SHARE), (remarks, _ALL_GUESTS_SHARE)]
    )
    for counted_remarks, share in shares:
        characters = len(text) + sum(len(remark.text) for remark in counted_remarks)
        if len(counted_remarks) >= MAX_REMARKS * share or characters > MAX_CHARACTERS * share:
            message = "There is no room for more comments. Delete some threads, or ask the host to."
            raise AppError("too_many_comments", message, 429)


def _list_threads(room: Room) -> list[StoredThread]:
    return list(room.log.records.get_all(_KIND, StoredThread).values())


def _get_thread(room: Room, thread_id: str) -> StoredThread:
    if not (thread := room.log.records.get(_KIND, thread_id, StoredThread)):
        raise AppError("not_found", "There is no such thread. It may have been deleted.")
    return thread


async def _save_thread(room: Room, thread_id: str, thread: StoredThread | None) -> None:
    room.log.records.put(_KIND, thread_id, thread)
    await room.log.wait_until_stored()
    room.broadcast_message(_CHANGED)
