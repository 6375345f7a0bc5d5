"""Tools that list an agent's stories and switch the current one."""

from pydantic import Field

from troperoom_mcp.tools.common.definition import AGENT_TRANSPORTS, Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_protocol.agents import ListStories, SwitchStory
from troperoom_protocol.messages import Json


class ConnectArguments(Arguments):
    document: str = Field(min_length=1, description="The story's name or id, from trl_sessions.")


@define_tool(
    "sessions",
    transports=AGENT_TRANSPORTS,
    is_story_scoped=False,
    title="List connected stories",
    effect=Effect.READS,
)
async def trl_sessions(call: ToolCall, args: Arguments) -> Json:
    """The stories that you are connected to: what you may do in each, whether it is live, and which is
    the current one."""
    return (await call.connector.request(ListStories())).model_dump()


@define_tool(
    "sessions",
    transports=AGENT_TRANSPORTS,
    is_story_scoped=False,
    title="Switch the current story",
    effect=Effect.SETS,
)
async def trl_connect(call: ToolCall, args: ConnectArguments) -> Json:
    """Makes another of your stories the current one. Other conversations of this agent share that choice,
    so pass `document` to a tool where it matters."""
    return (await call.connector.request(SwitchStory(document=args.document))).model_dump()
