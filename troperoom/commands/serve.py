"""`troperoom serve`."""

from pathlib import Path
from typing import Annotated

import typer


def start_relay(
    target: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER_OR_FILE]", exists=True, help="Default: an example story."),
    ] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8737. 0 picks a free one.")] = None,
    browser: Annotated[bool, typer.Option(help="Open Studio in the browser.")] = True,
    corpus: Annotated[
        str | None, typer.Option(metavar="SRC", help="A corpus folder, file or address.")
    ] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where the database and secrets are kept.")] = None,
    public_url: Annotated[str | None, typer.Option(help="The address of your tunnel or proxy.")] = None,
) -> None:
    """Start the relay on this computer and open Studio."""
    from troperoom.commands.runners.relay import run_relay
    from troperoom_mcp.failures import plain_failures

    options = {"port": port, "corpus": corpus, "data_dir": data_dir, "public_url": public_url}
    with plain_failures():
        run_relay(target, browser, {name: value for name, value in options.items() if value is not None})
