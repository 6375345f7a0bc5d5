"""Drive's metadata for a file, and the access that it grants the requesting account."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from troperoom_protocol.api import FileEntry
from troperoom_protocol.drive import DriveFile
from troperoom_protocol.errors import AppError

GOOGLE_TYPES = "application/vnd.google-apps."
FIELDS = (
    "id,name,mimeType,size,modifiedTime,trashed,parents,headRevisionId,md5Checksum,resourceKey,"
    "shortcutDetails(targetId,targetResourceKey),"
    "capabilities(canModifyContent,canDownload,canReadRevisions,canAccessViaGenAi)"
)


class _Resource(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Capabilities(_Resource):
    can_modify_content: bool = False
    can_download: bool = False
    can_read_revisions: bool = False
    can_access_via_gen_ai: bool = True
    """Assistants are forbidden only if Drive returns false."""


class Shortcut(_Resource):
    target_id: str
    target_resource_key: str | None = None


class Metadata(_Resource):
    id: str
    name: str
    mime_type: str
    size: int = 0
    modified_time: datetime | None = None
    trashed: bool = False
    parents: list[str] = []
    head_revision_id: str | None = None
    md5_checksum: str | None = Field(default=None, alias="md5Checksum")
    resource_key: str | None = None
    shortcut_details: Shortcut | None = None
    capabilities: Capabilities = Capabilities()

    @property
    def file(self) -> DriveFile:
        return DriveFile(self.id, self.resource_key)

    @property
    def entry(self) -> FileEntry:
        modified = self.modified_time.timestamp() if self.modified_time else None
        return FileEntry(file=self.file.key, name=self.name, modified=modified)

    def get_access(self, for_assistant: bool = False) -> Literal["read", "edit"]:
        """Raises if the caller may not see the text at all."""
        capabilities = self.capabilities
        if not capabilities.can_download:
            raise AppError(
                "drive_refused", "The file's owner does not let you download it. Ask them for access.", 403
            )
        if for_assistant and not capabilities.can_access_via_gen_ai:
            raise AppError(
                "ai_forbidden",
                "Google Drive does not allow AI assistants to read this file for this account. "
                "Ask the file's owner or your administrator; do not try another way in.",
                403,
            )
        return "edit" if capabilities.can_modify_content else "read"

    def require_story(self) -> None:
        if self.trashed:
            raise AppError("file_missing", f"{self.name} is in Drive's trash. Restore it there first.")
        if self.mime_type.startswith(GOOGLE_TYPES):
            kind = self.mime_type.removeprefix(GOOGLE_TYPES)
            raise AppError(
                "bad_file",
                f"{self.name} is a Google {kind}, not a text file. Pick a .trl file; a Google Doc can be "
                "downloaded as plain text and uploaded as one.",
            )
