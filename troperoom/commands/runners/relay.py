"""Starts the relay with its directory and the engine's starter files, and prints its URL."""

import shutil
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from trl_engine.data import get_examples_directory, get_starter_corpus_directory
from troperoom_protocol.errors import AppError
from troperoom_relay.room.hub import Hub
from troperoom_relay.server import Server, create_listener
from troperoom_relay.services import Services
from troperoom_relay.settings import Settings
from troperoom_relay.storage.files.directory import OWNER

_EXAMPLE_STORY = "the_last_ferry.trl"


def run_relay(target: Path | None, open_browser: bool, options: dict[str, Any]) -> None:
    settings = Settings(**options)
    settings.check_safety()
    listener = create_listener(settings.bind, settings.port)
    settings.port = listener.getsockname()[1]
    if not settings.google.is_configured:
        target = (target or _ensure_example_story(settings.data_dir)).resolve()
    elif target:
        raise AppError("bad_request", "With a Google client the relay serves Drive. Leave out the folder.")
    directory = target if not target or target.is_dir() else target.parent
    file = target.name if target and target != directory else None
    services = Services(settings, directory, get_starter_corpus_directory(), get_examples_directory())
    # A configured token is not printed, because a service's output goes to a log.
    token = None if settings.owner_token else services.owner_token
    query = {name: value for name, value in {"token": token, "file": file}.items() if value}
    link = f"{settings.local_url}/?{urlencode(query)}" if directory else f"{settings.base_url}/"

    async def check_startup_options() -> None:
        if file:
            await services.store.locate_file(OWNER, file)
        if not directory:
            if problem := (await services.corpora.load_for_story("", None, reload=False)).problem:
                raise AppError.from_info(problem)
        elif settings.corpus:
            await services.corpora.choose_source(
                services.store.get_workspace_key(OWNER), settings.corpus, Path.cwd()
            )

    def announce_url() -> None:
        print(f"Serving {directory or 'Google Drive'}\nOpen Studio: {link}", flush=True)
        if settings.public_url:
            print(f"Invite links use {settings.public_url}", flush=True)
        if open_browser:
            # A terminal browser would otherwise block the relay.
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    with suppress(KeyboardInterrupt):
        Server(Hub(services), check_startup_options, announce_url).run([listener])


def _ensure_example_story(data_dir: Path) -> Path:
    """Return the user's copy of the example, or its directory if the copy was renamed or deleted."""
    stories = data_dir / "stories"
    if not stories.exists():
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        stories.mkdir()
        shutil.copyfile(get_examples_directory() / _EXAMPLE_STORY, stories / _EXAMPLE_STORY)
    return stories / _EXAMPLE_STORY if (stories / _EXAMPLE_STORY).exists() else stories
