"""Agent tasks: the instructions that a host sends with "Ask agent", stored in the room's records."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from troperoom_protocol import agents
from troperoom_protocol.agents import AgentTask
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed
from troperoom_relay.clock import get_timestamp_after
from troperoom_relay.extension import Extension
from troperoom_relay.room.agent_cursors import AgentCursors
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member

_RECORD_KIND = "ask"
_OPEN_STATUSES = ("queued", "working")
_MAX_OPEN_TASKS = 100
_MAX_LISTED_CLOSED_TASKS = 30
_EXCERPT_LENGTH = 200
# An agent still counts as listening between two polls, and while it works on a task.
_BETWEEN_POLLS_SECONDS = 20
_WORKING_SECONDS = 180


class AgentTaskQueue:
    """A room's agent tasks, and the agents that poll for them. There is one instance per room."""

    def __init__(self, room: Room) -> None:
        self._room = room
        stored = room.log.records.get_all(_RECORD_KIND, AgentTask).values()
        self.tasks = {task.id: task for task in sorted(stored, key=lambda task: task.asked_at)}
        self.on_completion: list[Callable[[AgentTask], Awaitable[None]]] = []
        """Callbacks that are awaited when an agent first replies to a task."""
        self._tasks_changed = asyncio.Event()
        self._poll_counts: Counter[str] = Counter()
        self._listening_timers: dict[str, asyncio.TimerHandle] = {}

    @property
    def listening_agents(self) -> list[str]:
        return sorted({*self._poll_counts, *self._listening_timers})

    def list_open_tasks(self, agent: str | None = None) -> list[AgentTask]:
        return [
            task
            for task in self.tasks.values()
            if task.status in _OPEN_STATUSES and agent in (None, task.agent)
        ]

    def get_assigned_task(self, member: Member, task_id: str) -> AgentTask:
        task = self.tasks.get(task_id)
        if not task or task.agent != member.id:
            raise AppError("not_found", f"{self._room.file_info.name} has no such request for you.")
        if task.status == "cancelled":
            raise AppError("cancelled", "The host cancelled this request. Stop working on it.", 409)
        return task

    def resolve_task_id(self, member: Member, task_id: str | None) -> str | None:
        """Return the id of the task that an edit belongs to: `task_id`, or else the one that `member` is
        working on."""
        if task_id:
            return self.get_assigned_task(member, task_id).id
        return next((task.id for task in self.list_open_tasks(member.id) if task.status == "working"), None)

    async def save_tasks(self, *tasks: AgentTask) -> None:
        for task in tasks:
            self.tasks[task.id] = task
            self._room.log.records.put(_RECORD_KIND, task.id, task)
        try:
            await self._room.log.wait_until_stored()
        finally:
            self._tasks_changed.set()
            self._tasks_changed = asyncio.Event()
            self._notify_host()

    async def cancel_agent_tasks(self, agent: str) -> None:
        """Cancel the open tasks of a revoked `agent`, so that it gets none if it is connected again."""
        self.extend_listening(agent, 0)
        await self.save_tasks(
            *(task.model_copy(update={"status": "cancelled"}) for task in self.list_open_tasks(agent))
        )

    async def wait_for_task(self, agent: str, seconds: float) -> None:
        if agent not in self.listening_agents:
            self._notify_host()
        self._poll_counts[agent] += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not self.list_open_tasks(agent):
                        await self._tasks_changed.wait()
        finally:
            self._poll_counts -= Counter([agent])
            self.extend_listening(agent, _BETWEEN_POLLS_SECONDS)

    def extend_listening(self, agent: str, seconds: float) -> None:
        """Report `agent` as listening for `seconds` from now."""
        if timer := self._listening_timers.get(agent):
            timer.cancel()
        self._listening_timers[agent] = asyncio.get_running_loop().call_later(
            seconds, self._expire_listening, agent
        )

    def _expire_listening(self, agent: str) -> None:
        del self._listening_timers[agent]
        self._notify_host()

    def _notify_host(self) -> None:
        self._room.send_to_host(Changed(topic=agents.AGENT_TASKS_TOPIC))


@room_method(agents.CreateAgentTask, "host")
async def handle_create_task(room: Room, _: Caller, params: agents.CreateAgentTask) -> AgentTask:
    return await create_task(room, params)


async def create_task(room: Room, params: agents.CreateAgentTask, thread: str | None = None) -> AgentTask:
    await room.log.wait_until_stored()  # The selection may include uncommitted updates.
    queue, agent = room.get_extension_state(AgentTaskQueue), room.rules.members.get(params.agent)
    if not agent or agent.kind not in ("agent", "local") or not agent.access:
        raise AppError(
            "not_found", "That agent is not connected to this story. Connect it in the Live panel."
        )
    if len(queue.list_open_tasks()) >= _MAX_OPEN_TASKS:
        raise AppError(
            "rate_limited", f"{_MAX_OPEN_TASKS} requests are unanswered. Cancel some before you send more."
        )
    offsets = room.log.anchors.get_offsets(params.span) if params.span else (0, 0)
    if not offsets:
        raise AppError(
            "bad_request", "The selected text has not reached the relay. Try again once it is synced."
        )
    start, end = offsets
    task = AgentTask(
        id=secrets.token_hex(6),
        agent=agent.id,
        agent_name=agent.name,
        instruction=params.instruction,
        span=params.span,
        excerpt=room.log.text[start : min(end, start + _EXCERPT_LENGTH)],
        status="queued",
        asked_at=get_timestamp_after(max((task.asked_at for task in queue.tasks.values()), default=0)),
        thread=thread,
    )
    await queue.save_tasks(task)
    return task


@room_method(agents.CancelAgentTask, "host")
async def cancel_task(room: Room, _: Caller, params: agents.CancelAgentTask) -> None:
    queue = room.get_extension_state(AgentTaskQueue)
    task = queue.tasks.get(params.id)
    if not task or task.status == "done":
        raise AppError("not_found", "That request is not open.")
    task.status = "cancelled"
    await queue.save_tasks(task)


@room_method(agents.ListAgentTasks, "host")
async def list_tasks(room: Room, _caller: Caller, _: agents.ListAgentTasks) -> agents.AgentTasks:
    queue = room.get_extension_state(AgentTaskQueue)
    closed = [task for task in queue.tasks.values() if task.status not in _OPEN_STATUSES]
    listed = sorted(
        queue.list_open_tasks() + closed[-_MAX_LISTED_CLOSED_TASKS:], key=lambda task: task.asked_at
    )
    for index, task in enumerate(listed):
        listed[index] = task.model_copy(
            update={"span": task.span and room.log.anchors.follow_span(task.span)}
        )
    return agents.AgentTasks(asks=listed, listening=queue.listening_agents)


@room_method(agents.WaitForAgentTask, "read")
async def poll_for_task(room: Room, caller: Caller, params: agents.WaitForAgentTask) -> agents.PendingTask:
    queue = room.get_extension_state(AgentTaskQueue)
    if caller.member.kind not in ("agent", "local"):
        raise AppError("forbidden", "Only agents are sent requests.")
    await queue.wait_for_task(caller.member.id, params.seconds)
    return agents.PendingTask(
        asked_at=next((task.asked_at for task in queue.list_open_tasks(caller.member.id)), None)
    )


@room_method(agents.TakeAgentTask, "read")
async def claim_task(room: Room, caller: Caller, _: agents.TakeAgentTask) -> agents.TakenTask:
    queue = room.get_extension_state(AgentTaskQueue)
    task = next(iter(queue.list_open_tasks(caller.member.id)), None)
    if not task:
        return agents.TakenTask(request=None)
    delivered_before, task.status = task.status == "working", "working"
    queue.extend_listening(task.agent, _WORKING_SECONDS)
    with room.engine.mark_active(caller.member):
        await queue.save_tasks(task)
    selection = None
    if task.span and (offsets := room.log.anchors.get_offsets(task.span)):
        selection = _build_selection(room.log.text, *offsets)
        room.get_extension_state(AgentCursors).show_cursor(
            caller.member, room.log.anchors.follow_span(task.span).end
        )
    delivery = agents.DeliveredTask(
        id=task.id,
        instruction=task.instruction,
        selection=selection,
        delivered_before=delivered_before,
        thread=task.thread,
    )
    return agents.TakenTask(request=delivery)


@room_method(agents.AnswerAgentTask, "read")
async def complete_task(room: Room, caller: Caller, params: agents.AnswerAgentTask) -> None:
    queue = room.get_extension_state(AgentTaskQueue)
    task = queue.get_assigned_task(caller.member, params.id)
    listeners = queue.on_completion if task.status in _OPEN_STATUSES else []
    task.status, task.reply = "done", params.text
    queue.extend_listening(task.agent, _BETWEEN_POLLS_SECONDS)
    await queue.save_tasks(task)
    for listener in listeners:
        await listener(task)


def _build_selection(text: str, start: int, end: int) -> agents.Selection:
    return agents.Selection(
        text=text[start:end],
        line=text.count("\n", 0, start) + 1,
        column=start - text.rfind("\n", 0, start),
        end_line=text.count("\n", 0, end) + 1,
        end_column=end - text.rfind("\n", 0, end),
    )


class AgentTasksExtension(Extension):
    methods = (handle_create_task, cancel_task, list_tasks, poll_for_task, claim_task, complete_task)
