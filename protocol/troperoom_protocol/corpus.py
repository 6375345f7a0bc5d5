"""Where a session's corpus came from."""

from pydantic import BaseModel, Field

from troperoom_protocol.api import SessionCorpus


class CorpusOrigin(BaseModel):
    is_starter: bool
    standard_address: str
    skipped_version: str | None = Field(description="The channel's version, if an older one is in use.")
    copy_downloaded_at: float | None = Field(
        description="Set if this is the last good copy of an address that now fails."
    )
    download_error: str | None = Field(description="Why that address fails. For the host only.")
    failed_source: str | None = Field(description="The stored choice, if it fails. For the host only.")


class DescribedCorpus(SessionCorpus):
    """The body of GET /api/corpus and of the reply to `preview_corpus`. `digest` also covers `origin`."""

    origin: CorpusOrigin
