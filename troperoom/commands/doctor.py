"""`troperoom doctor`."""

from typing import Annotated

import typer


def check_configuration(
    port: Annotated[int | None, typer.Option(help="As for `serve`.")] = None,
    public_url: Annotated[str | None, typer.Option(help="As for `serve`.")] = None,
) -> None:
    """Check the relay's configuration, and Google's view of it in Drive mode. Exits with 1 on a fault."""
    from troperoom.commands.runners.diagnosis import run_checks

    options = {name: value for name, value in {"port": port, "public_url": public_url}.items() if value}
    fault_count = 0
    for severity, text in run_checks(options):
        fault_count += severity == "fault"
        print(f"{severity:<6}{text}", flush=True)
    raise typer.Exit(1 if fault_count else 0)
