"""`troperoom agent`: your own model as an assistant."""

from typing import Annotated

import typer


def start_agent(
    url: Annotated[
        str | None,
        typer.Argument(
            envvar="TROPEROOM_AGENT_URL",
            help="A web agent's URL. Without one, the agent uses the local channel.",
        ),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help='Handle "Ask agent" requests as they arrive, in place of a chat.')
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="A model from the settings. Default: selectedModel.")
    ] = None,
    max_steps: Annotated[int, typer.Option(min=1, help="The most model answers for one request.")] = 25,
) -> None:
    """Work on a story with a model at any OpenAI-compatible endpoint."""
    import asyncio

    from troperoom_mcp.failures import plain_failures
    from troperoom_protocol.extras import report_missing_extra

    with plain_failures():
        with report_missing_extra("agent", "The built-in agent"):
            from troperoom_agent.session import run_agent
            from troperoom_agent.terminal import Interrupted
        try:
            asyncio.run(run_agent(url, model, serve, max_steps))
        except KeyboardInterrupt, Interrupted:
            raise typer.Exit(130) from None
