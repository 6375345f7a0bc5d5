"""Stable error codes, and the reasons for which the relay closes a socket."""

from enum import IntEnum
from typing import Literal, NewType, cast

from pydantic import BaseModel, ValidationError

WireCode = NewType("WireCode", str)
"""A code as sent or received. The engine and other Troperoom versions use codes outside ErrorCode."""


class ErrorInfo(BaseModel):
    """An error on the wire: a stable code, and a message with the cause and the next step."""

    code: WireCode
    message: str


ErrorCode = Literal[
    # These have a default status and message in ERROR_DEFAULTS.
    "bad_request", "unauthorized", "forbidden", "host_only", "not_found", "bad_invite", "no_session",
    "waiting", "ended", "removed", "declined", "revoked", "erased", "stale_epoch", "bad_message",
    "out_of_order", "room_full", "read_only", "muted", "rate_limited", "document_too_large", "storage_failed",
    "host_away", "too_many_calls", "call_too_large", "answer_too_large", "call_timeout", "file_missing",
    "file_exists", "bad_file", "bad_corpus", "save_failed", "conflict", "conflict_changed", "file_busy",
    "disk_timeout", "open_elsewhere", "encoding_required", "text_does_not_fit", "history_full", "unavailable",
    "internal",
    # The relay.
    "ambiguous_match", "no_match", "too_many_matches", "edit_too_large", "key_reused", "cancelled",
    "no_playthrough", "moved_on", "too_many_moves", "later_change", "unsaved_edits", "too_many_comments",
    "too_many_proposals", "revert_overlap", "too_many_versions", "too_many_agents", "too_slow",
    "change_not_merged", "erasure_incomplete", "access_off", "editing_off", "proposals_only",
    # Drive mode.
    "sign_in_required", "sign_in_failed", "drive_unavailable", "drive_refused", "not_drive", "not_picked",
    "no_desktop_client", "host_present", "ai_forbidden", "wrong_client", "revision_not_pinned",
    "drive_api_disabled",
    # The MCP server and the command line.
    "no_story", "not_connected", "other_files", "story_changed", "unknown_tool", "bad_arguments",
    "approval_needed", "not_approved", "tool_disabled", "tool_denied", "bad_search_model", "bad_settings",
    "missing_extra",
    "ambiguous_document",
    # The built-in agent.
    "lost", "no_model", "model_failed", "model_timeout", "model_unreachable", "context_full", "step_limit",
    "cut_short",
]  # fmt: skip

# code: (HTTP status, default message)
ERROR_DEFAULTS: dict[ErrorCode, tuple[int, str]] = {
    "bad_request": (400, "The request is malformed."),
    "unauthorized": (401, "Open the link that `troperoom serve` printed, or send its token as a bearer."),
    "forbidden": (403, "You are not allowed to do that."),
    "host_only": (403, "Only the host can do that."),
    "not_found": (404, "There is no such thing."),
    "bad_invite": (404, "This invite link is not valid or has been replaced. Ask the host for a new one."),
    "no_session": (
        409,
        "The story is not live. Ask the host to start the live session with the Live button.",
    ),
    "waiting": (409, "Still waiting for the host to admit you. Try again in a moment."),
    "ended": (410, "The host ended the session. To go on, ask the host to start the live session again."),
    "removed": (403, "The host removed you from this session. Do not try to rejoin it."),
    "declined": (403, "The host declined your request to join this session. Do not ask again."),
    "revoked": (403, "Your access to this story was withdrawn. Ask the host if you need it again."),
    "erased": (
        410,
        "The host erased this story's text and history from the relay. That did not delete its file.",
    ),
    "stale_epoch": (
        409,
        "The relay no longer has the history that this copy came from. Open the story again.",
    ),
    "bad_message": (400, "The relay could not accept a message from this client."),
    "out_of_order": (409, "An edit arrived before one that it builds on. The relay is asking for both."),
    "room_full": (429, "This session is full. Try again when someone has left."),
    "read_only": (403, "You may read this story but not change it. Ask the host for edit access."),
    "muted": (403, "The host has muted editing. Wait until the host unmutes you."),
    "rate_limited": (429, "Too many requests. Wait a few seconds and try again."),
    "document_too_large": (413, "The story would be larger than the relay's limit. Remove some text."),
    "storage_failed": (507, "The relay could not store the change. Free some disk space on its machine."),
    "host_away": (
        503,
        "The engine runs in the host's browser tab, which is not connected. Try again shortly.",
    ),
    "too_many_calls": (429, "Too many engine calls are in flight. Wait for one to finish."),
    "call_too_large": (413, "The engine call's arguments are too large. Send less."),
    "answer_too_large": (413, "The engine's answer is too large. Ask for a page of it."),
    "call_timeout": (504, "The engine did not answer in time and the call was stopped. Try a narrower one."),
    "file_missing": (404, "The file was deleted, moved or renamed."),
    "file_exists": (409, "A file with that name already exists. Choose another name."),
    "bad_file": (422, "The file cannot be opened as a story."),
    "bad_corpus": (422, "The corpus cannot be loaded."),
    "save_failed": (507, "The file could not be saved."),
    "conflict": (409, "The file was changed outside Troperoom in lines that were also edited here."),
    "conflict_changed": (
        409,
        "The conflict has changed since it was shown. Review it again.",
    ),
    "file_busy": (
        409,
        "Another program is using the file. Troperoom waits until it has finished.",
    ),
    "disk_timeout": (504, "The disk that holds the file does not answer."),
    "open_elsewhere": (409, "The story is open in another Troperoom relay."),
    "encoding_required": (422, "The file is not UTF-8 and has no byte-order mark. Name its encoding."),
    "text_does_not_fit": (409, "The text holds a character that the file's encoding cannot store."),
    "history_full": (
        409,
        "Another save would make Google Drive purge this file's oldest revision, and no more revisions can "
        "be pinned. Delete some under Manage versions in Drive, or save anyway.",
    ),
    "unavailable": (503, "The relay is restarting or cannot be reached. Try again shortly."),
    "internal": (500, "The relay failed unexpectedly. Its log has the details."),
}


class AppError(Exception):
    """An expected error, shown to the user as is. A code not in ERROR_DEFAULTS needs `message`."""

    def __init__(
        self, code: ErrorCode | WireCode, message: str | None = None, status: int | None = None
    ) -> None:
        self.code = code = cast(ErrorCode, code)
        self.message = message or ERROR_DEFAULTS[code][1]
        self.status = status or (ERROR_DEFAULTS[code][0] if code in ERROR_DEFAULTS else 400)
        super().__init__(self.message)

    @property
    def info(self) -> ErrorInfo:
        return ErrorInfo(code=WireCode(self.code), message=self.message)

    @classmethod
    def from_info(cls, info: ErrorInfo, status: int | None = None) -> AppError:
        return cls(info.code, info.message, status)

    @classmethod
    def from_validation(cls, error: ValidationError) -> AppError:
        """Name each invalid field, without its value."""
        details = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}" for e in error.errors()[:5])
        return cls("bad_request", "; ".join(details))


class Close(IntEnum):
    """WebSocket close codes, named like the matching error code. From 4400 up, do not reconnect."""

    unavailable = 1012
    too_slow = 1013
    bad_message = 4400
    unauthorized = 4401
    ended = 4410
    removed = 4411
    declined = 4412
    revoked = 4413
    stale_epoch = 4414
    erased = 4415
    room_full = 4429

    @property
    def error_code(self) -> ErrorCode:
        return cast(ErrorCode, self.name)
