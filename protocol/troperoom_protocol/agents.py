"""Web agents: their accounts, their access to stories, and the tasks that hosts send them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from troperoom_protocol.api import Name
from troperoom_protocol.messages import Access
from troperoom_protocol.requests import Request
from troperoom_protocol.spans import Span

AGENT_TASKS_TOPIC = "asks"


class NewAgent(BaseModel):
    """Body of POST /api/agents, which returns AgentCreated."""

    name: Name


class AgentCreated(BaseModel):
    id: str
    name: str
    url: str = Field(description="Holds the agent's secret, and is never shown again.")
    local_only: bool = Field(description="The URL works only on the relay's own computer.")


class AgentEntry(BaseModel):
    id: str
    name: str
    created_at: float
    stories: list[str] = Field(description="The names of the stories that it is connected to.")


class AgentList(BaseModel):
    """Response of GET /api/agents."""

    agents: list[AgentEntry]


class Grant(BaseModel):
    """Body of PUT /api/sessions/{id}/agents/{agent}."""

    model_config = ConfigDict(extra="forbid")
    access: Access = "read"


class ConnectAgent(Request[None]):
    """Connect one of the host's agents to this story, and make it the agent's current story.

    Changing only the `access` of a connected agent does not change its current story.
    """

    method = "connect_agent"
    agent: str
    access: Access = "read"
    access_only: bool = False
    """Change `access` only: fail if the agent is not connected, and never change its current story."""


class RevokeAgent(Request[None]):
    method = "revoke_agent"
    agent: str


# The transport handles ListStories and SwitchStory, not a room.


class Story(BaseModel):
    document: str
    name: str
    access: Access
    live: bool
    current: bool


class SwitchStory(Request[Story]):
    """Make the story whose name or id is `document` the agent's current story."""

    method = "switch_story"
    document: str


class Stories(BaseModel):
    stories: list[Story]


class ListStories(Request[Stories]):
    method = "list_stories"


# Agent tasks ("Ask agent" in Studio): the host's requests.


class AgentTask(BaseModel):
    id: str
    agent: str
    agent_name: str
    instruction: str
    span: Span | None
    excerpt: str = Field(description="The start of the selection, when the task was created.")
    status: Literal["queued", "working", "done", "cancelled"]
    reply: str | None = None
    asked_at: float
    thread: str | None = Field(default=None, description="The comment thread that created the task.")


class CreateAgentTask(Request[AgentTask]):
    method = "ask_agent"
    agent: str
    instruction: str = Field(min_length=1, max_length=8000, pattern=r"\S")
    span: Span | None = None


class CancelAgentTask(Request[None]):
    method = "cancel_ask"
    id: str


class AgentTasks(BaseModel):
    asks: list[AgentTask] = Field(description="All open tasks and the latest closed ones, oldest first.")
    listening: list[str] = Field(description="The agents that are waiting for a task.")


class ListAgentTasks(Request[AgentTasks]):
    """Clients repeat this request after a Changed message with AGENT_TASKS_TOPIC."""

    method = "list_asks"


# Agent tasks: the agent's requests.


class PendingTask(BaseModel):
    asked_at: float | None = Field(description="The creation time of the oldest unanswered task.")


class WaitForAgentTask(Request[PendingTask]):
    """Return when the caller has an unanswered task, or after `seconds`."""

    method = "await_ask"
    seconds: float = Field(ge=0, le=60)


class Selection(BaseModel):
    """The current text and range of the host's selection. The end is exclusive."""

    text: str
    line: int
    column: int
    end_line: int
    end_column: int


class DeliveredTask(BaseModel):
    id: str
    instruction: str
    selection: Selection | None
    delivered_before: bool
    thread: str | None = Field(default=None, description="The comment thread that created the task.")


class TakenTask(BaseModel):
    request: DeliveredTask | None


class TakeAgentTask(Request[TakenTask]):
    """Return the caller's oldest unanswered task. The same task is returned until it is answered."""

    method = "take_ask"


class AnswerAgentTask(Request[None]):
    method = "answer_ask"
    id: str
    text: str = Field(min_length=1, max_length=20_000)
