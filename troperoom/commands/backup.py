"""`troperoom backup`."""

from pathlib import Path
from typing import Annotated

import typer


def back_up_or_restore(
    file: Annotated[Path, typer.Argument(help="The backup to write, or to restore from.")],
    restore: Annotated[bool, typer.Option("--restore", help="Fill an empty database from FILE.")] = False,
    data_dir: Annotated[Path | None, typer.Option(help="As for `serve`.")] = None,
) -> None:
    """Copy the relay's database (history, sessions, agents) to one file, even while it runs."""
    from troperoom_mcp.failures import plain_failures
    from troperoom_relay.settings import Settings
    from troperoom_relay.storage.database import backup as backups

    with plain_failures():
        settings = Settings(data_dir=data_dir) if data_dir else Settings()
        if restore:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            print(f"Restored {backups.restore_backup(file, settings.database)} documents from {file}")
        else:
            print(f"Backed up {backups.create_backup(settings.database, file)} documents to {file}")
