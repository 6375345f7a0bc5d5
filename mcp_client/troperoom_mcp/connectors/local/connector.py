"""Selects the app and the story for a call on the local channel."""

import asyncio
from posixpath import basename
from typing import Any, NamedTuple

from troperoom_mcp.connectors.base import Caller, RoomClient, RoomConnector
from troperoom_mcp.connectors.local.channel import AppConnection, LocalChannel, build_channel_closed_error
from troperoom_mcp.connectors.stories import choose_story
from troperoom_protocol import local
from troperoom_protocol.agents import ListStories, Stories, Story, SwitchStory
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Access, Json
from troperoom_protocol.requests import Request

_LIST_TIMEOUT_SECONDS = 5


class _AppStory(NamedTuple):
    app: AppConnection
    story: local.OpenStory


class LocalRoomClient(RoomClient):
    def __init__(self, app: AppConnection, document: str) -> None:
        super().__init__(app.engine_slots)
        self._app, self._document = app, document

    async def send_request(self, request: Request[Any]) -> Json:
        """Send a file request to the app that `connect` selected, or else to the current story's app."""
        return await self._app.send_request(request, self._document)


class LocalConnector(RoomConnector):
    """Each instance serves one tool call."""

    def __init__(self, channel: LocalChannel) -> None:
        self._channel = channel
        self._app: AppConnection | None = None
        self.required_access: Access = "read"

    async def connect(self, caller: Caller, document: str | None) -> RoomClient:
        app, story = await self._find_story(document)
        self._select_app(app)
        self.file = story.file
        return LocalRoomClient(app, story.document)

    async def send_request(self, request: Request[Any]) -> Json:
        """What concerns files goes to the app of the story that was entered, or else of the current one."""
        if isinstance(request, ListStories):
            return Stories(stories=_build_story_list(await self._list_open_stories())).model_dump()
        if isinstance(request, SwitchStory):
            entry = await self._find_story(request.document)
            await entry.app.request(local.OpenFile(file=entry.story.file))
            return _build_story_list([entry])[0].model_dump()
        app = self._app or await self._get_current_app()
        self._select_app(app)
        return await app.send_request(request)

    def log_call(self, record: local.CallRecord) -> None:
        apps, last = self._channel.apps, self._channel.last_used
        for app in [last] if last and last in apps else apps:
            app.post_request(local.LogCalls(calls=[record]))

    async def check_access(self, required_access: Access) -> None:
        """Raise if no app grants `required_access`. The app that receives a request also checks it."""
        self.required_access = required_access
        if all(app.offer.switches.get_access_error(required_access) for app in await self._require_apps()):
            # A permission change that was just made arrives before the reply to this request.
            await self._list_open_stories()
            errors = [
                app.offer.switches.get_access_error(required_access) for app in await self._require_apps()
            ]
            if all(errors) and errors[0]:
                raise errors[0]

    def _select_app(self, app: AppConnection) -> None:
        self._app = self._channel.last_used = app
        if error := app.offer.switches.get_access_error(self.required_access):
            raise error

    async def _require_apps(self) -> list[AppConnection]:
        if not self._channel.apps:
            await self._channel.discover_apps()
        if not self._channel.apps:
            raise build_channel_closed_error(self.required_access)
        return self._channel.apps

    async def _get_current_app(self) -> AppConnection:
        apps = await self._require_apps()
        if len(apps) == 1:
            return apps[0]
        if open_stories := await self._list_open_stories():
            return open_stories[0].app
        raise AppError(
            "no_story", "Several apps are running. Ask the user to open a story in the one to use."
        )

    async def _list_open_stories(self) -> list[_AppStory]:
        """Return the open stories of all apps, most recently focused first."""
        results = await asyncio.gather(*map(_list_app_stories, await self._require_apps()))
        if all(result is None for result in results):
            # The apps may have closed their channels and opened new ones.
            await self._channel.discover_apps()
            results = await asyncio.gather(*map(_list_app_stories, self._channel.apps))
        if all(result is None for result in results):
            raise build_channel_closed_error(self.required_access)
        open_stories = [entry for result in results for entry in result or ()]
        return sorted(open_stories, key=lambda entry: entry.story.focused_at)[::-1]

    async def _find_story(self, document: str | None) -> _AppStory:
        open_stories = await self._list_open_stories()
        stories = _build_story_list(open_stories)
        if document is None and open_stories:
            return open_stories[0]
        if not any(document in (s.document, s.name, s.name.removesuffix(".trl")) for s in stories):
            stories = [story.model_copy(update={"name": basename(story.name)}) for story in stories]
        try:
            chosen = choose_story(stories, document)
        except AppError as error:
            if error.code != "not_connected":
                raise
            cause = "No story is open in Studio" if document is None else f"{document[:200]!r} is not open"
            others = f" Open now: {', '.join(entry.story.file for entry in open_stories)}." * bool(
                open_stories
            )
            raise AppError("no_story", f"{cause}. Use trl_list_files and trl_open_file.{others}") from None
        return open_stories[stories.index(chosen)]


async def _list_app_stories(app: AppConnection) -> list[_AppStory] | None:
    """Return None if `app` has exited or is suspended, so that it does not block the other apps."""
    try:
        async with asyncio.timeout(_LIST_TIMEOUT_SECONDS):
            return [_AppStory(app, story) for story in (await app.request(local.ListOpen())).stories]
    except AppError, TimeoutError:
        return None


def _build_story_list(open_stories: list[_AppStory]) -> list[Story]:
    return [
        Story(
            document=story.document,
            name=story.file,
            access=app.offer.switches.access,
            live=story.live,
            current=index == 0,
        )
        for index, (app, story) in enumerate(open_stories)
    ]
