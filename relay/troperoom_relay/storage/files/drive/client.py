"""Calls to the Drive API. Google's client blocks and is not thread-safe, so each thread has its own."""

import asyncio
import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import Any, Literal

import httplib2
from googleapiclient.discovery import build_from_document
from googleapiclient.discovery_cache import get_static_doc
from googleapiclient.errors import HttpError

from troperoom_protocol.drive import DriveFile
from troperoom_protocol.errors import AppError, ErrorCode
from troperoom_relay.storage.files.drive.accounts import Accounts
from troperoom_relay.storage.files.drive.google import (
    TIMEOUT_SECONDS,
    CloudProjectError,
    DriveUnavailableError,
    InvalidRequestError,
    SignedOutError,
)

_THREAD_COUNT = 32
_RATE_LIMIT_REASONS = ("userRateLimitExceeded", "rateLimitExceeded")
_MAX_PAGE_SIZE = 1000
_PROJECT_ERRORS: dict[str, tuple[ErrorCode, str]] = {
    "accessNotConfigured": (
        "drive_api_disabled",
        "The Google Drive API is not enabled in the relay's Google Cloud project. The relay's operator has "
        "to enable it under APIs & Services in the Cloud console.",
    ),
    "dailyLimitExceeded": (
        "drive_unavailable",
        "The relay's Google Cloud project has used up its daily quota for Drive. The relay's operator can "
        "raise it in the Cloud console.",
    ),
}
_DENIAL_MESSAGES = {
    "storageQuotaExceeded": "The owner's Drive is full. Free some space there.",
    "insufficientFilePermissions": "Drive does not let your account do that. Ask the file's owner.",
    "domainPolicy": "Your organisation does not allow Drive apps. Ask its administrator.",
    "teamDriveMembershipRequired": "You are not a member of this shared drive. Ask its manager.",
}


class DriveNotFoundError(AppError):
    """Drive returns the same error for a file that is deleted, not shared, or never picked in this app."""

    def __init__(self, file: DriveFile, studio_url: str) -> None:
        self.file = file
        super().__init__(
            "not_picked",
            "Google Drive does not show this file to Troperoom for your account. If you can read it, open "
            f"this file in Studio once: {studio_url}/?file={file.key} Otherwise ask its owner to share it.",
            404,
        )


class Resources:
    """One thread's connection, and the collections of the API that are bound to it."""

    def __init__(self, description: str) -> None:
        http = httplib2.Http(timeout=TIMEOUT_SECONDS)
        http.redirect_codes -= {308}  # For Drive, 308 means that a resumable upload is incomplete.
        api = build_from_document(description, http=http)
        self.files, self.revisions = api.files(), api.revisions()


class DriveClient:
    def __init__(self, accounts: Accounts, api_url: str, studio_url: str) -> None:
        self._accounts, self._studio_url = accounts, studio_url
        description = json.loads(get_static_doc("drive", "v3"))
        # The client's own option for the address does not reach uploads.
        description["rootUrl"] = api_url.rstrip("/") + "/"
        description.pop("mtlsRootUrl", None)
        self._description = json.dumps(description)
        self._threads = ThreadPoolExecutor(_THREAD_COUNT, thread_name_prefix="drive")
        self._local = threading.local()

    async def call_api(
        self, holder: str, file: DriveFile | None, build_request: Callable[[Resources], Any]
    ) -> Any:
        """Send the request that `build_request` returns, about `file`, with the token of `holder`."""
        token = None
        for _ in range(2):
            token = await self._accounts.get_access_token(holder, rejected=token)
            try:
                return await asyncio.wrap_future(
                    self._threads.submit(self._send_request, token, file, build_request)
                )
            except HttpError as error:
                if error.status_code != 401:
                    raise self._convert_error(error, file) from None
            except (OSError, HTTPException, httplib2.HttpLib2Error) as error:
                raise DriveUnavailableError(type(error).__name__) from None
        raise SignedOutError

    async def list_all(
        self,
        holder: str,
        file: DriveFile | None,
        collection: Literal["files", "revisions"],
        query: Mapping[str, object],
    ) -> list[Any]:
        """Return the items on all pages of `collection`. Only a missing token marks the last page."""
        items, parameters = [], {**query, "pageSize": _MAX_PAGE_SIZE}
        while True:
            page = await self.call_api(holder, file, lambda api: getattr(api, collection).list(**parameters))
            items += page.get(collection, [])
            if not page.get("nextPageToken"):
                return items
            parameters["pageToken"] = page["nextPageToken"]

    def _send_request(
        self, token: str, file: DriveFile | None, build_request: Callable[[Resources], Any]
    ) -> Any:
        if not hasattr(self._local, "resources"):
            self._local.resources = Resources(self._description)
        request = build_request(self._local.resources)
        request.headers["authorization"] = f"Bearer {token}"
        if file and file.resource_key:
            request.headers["x-goog-drive-resource-keys"] = f"{file.id}/{file.resource_key}"
        # A retried write could overwrite someone else's change.
        return request.execute(num_retries=1 if request.method == "GET" else 0)

    def _convert_error(self, error: HttpError, file: DriveFile | None) -> AppError:
        status, reason = error.status_code, _get_error_reason(error)
        if file and (status == 404 or reason == "appNotAuthorizedToFile"):
            return DriveNotFoundError(file, self._studio_url)
        if reason in _PROJECT_ERRORS:
            return CloudProjectError(*_PROJECT_ERRORS[reason])
        if status == 400:
            return InvalidRequestError(error.reason)
        if status != 403 or reason in _RATE_LIMIT_REASONS or not reason:
            return DriveUnavailableError(f"{status} {reason}".strip())
        return AppError(
            "drive_refused", _DENIAL_MESSAGES.get(reason, f"Google Drive refused: {error.reason}"), 403
        )


def _get_error_reason(error: HttpError) -> str:
    try:
        return str(json.loads(error.content)["error"]["errors"][0]["reason"])
    except ValueError, LookupError, TypeError:
        return ""
