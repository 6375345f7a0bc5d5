"""Selects and loads the corpus for a story. The relay only serves it to the browsers."""

import asyncio
import hashlib
import json
import logging
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel

from troperoom_project.corpus import Corpus, CorpusError, find_nearest_corpus, read_corpus
from troperoom_project.corpus.cache import CorpusCache
from troperoom_project.corpus.model import AddressNotAllowedError
from troperoom_protocol.corpus import CorpusOrigin, DescribedCorpus
from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_relay.settings import STANDARD_CORPUS, Settings
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore

logger = logging.getLogger(__name__)

_MAX_CACHED = 16


class _Choice(BaseModel):
    source: str


def _is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class AllowedSources:
    """The sources that a shared relay's accounts may choose. Restricted because the relay fetches them."""

    default: str | None
    hosts: frozenset[str]

    def check_address(self, address: str) -> None:
        if not _is_address(address) or urlsplit(address).netloc.lower() not in self.hosts:
            listed = "".join(f", an address on {host}" for host in sorted(self.hosts))
            raise AddressNotAllowedError(
                f"This relay loads only its own corpus{listed} or the standard one. "
                "Its operator can list more hosts."
            )


def resolve_source(source: str, relative_to: Path) -> str:
    if _is_address(source) or source.startswith("file:"):
        return source
    return str(relative_to / Path(source).expanduser())


class Corpora:
    def __init__(
        self, database: Database, starter: Path, allowed_sources: AllowedSources | None = None
    ) -> None:
        """Without an `allowed_sources`, the relay has one user, who may load any source."""
        self._allowed_sources = allowed_sources
        self._choices = EntryStore(database, "corpus_choice", _Choice)
        self._starter = str(starter)
        self._loaded: dict[str, Corpus] = {}
        self._run_id = secrets.token_hex(4)
        self._change_counts: Counter[str] = Counter()
        self.on_change: Callable[[str], None] = self.invalidate_version
        self._standard_address = STANDARD_CORPUS
        self._cache: CorpusCache | None = None

    def apply_settings(self, settings: Settings) -> None:
        """Set the standard corpus's address, and keep offline copies in `settings.data_dir`."""
        self._standard_address, self._cache = settings.standard_corpus, CorpusCache(settings.data_dir)

    def get_version(self, workspace_key: str) -> str:
        """Return a value that changes whenever the workspace's corpus may have changed."""
        return hashlib.sha256(
            f"{self._run_id}:{workspace_key}:{self._change_counts[workspace_key]}".encode()
        ).hexdigest()[:12]

    async def choose_source(self, workspace_key: str, source: str | None, relative_to: Path) -> None:
        """Store `source` for the whole workspace. If it cannot be loaded, raise and change nothing."""
        if source is None:
            await self._choices.delete(workspace_key)
        else:
            source = self._resolve_source(source, relative_to)
            await self._load_corpus(workspace_key, source, reload=True)
            await self._choices.put(workspace_key, _Choice(source=source))
        self.on_change(workspace_key)

    async def preview_source(self, source: str, relative_to: Path) -> DescribedCorpus:
        """Load `source` without storing it as the choice."""
        return self._describe_corpus(
            await self._read_corpus(self._resolve_source(source, relative_to)), is_for_host=True
        )

    async def load_for_story(self, workspace_key: str, story: Path | None, reload: bool) -> DescribedCorpus:
        """Return the chosen corpus, or else a trl/ directory near `story`, or else the starter corpus.

        `reload` marks the host's request, which rereads a local corpus and retries an address that failed.
        """
        choice = await self._choices.get(workspace_key)
        default = (
            self._allowed_sources.default if self._allowed_sources else story and find_nearest_corpus(story)
        )
        source = choice.source if choice else str(default or self._starter)
        is_local = not self._allowed_sources and not _is_address(source)
        is_offline_copy = source in self._loaded and self._loaded[source].offline_copy is not None
        problem = None
        try:
            corpus = await self._load_corpus(workspace_key, source, reload and (is_local or is_offline_copy))
        except AppError as error:
            problem = error.info
            corpus = self._loaded.get(source) or await self._load_corpus(
                workspace_key, self._starter, reload=False
            )
        return self._describe_corpus(corpus, reload, choice.source if choice else None, problem)

    def _describe_corpus(
        self,
        corpus: Corpus,
        is_for_host: bool,
        chosen_source: str | None = None,
        problem: ErrorInfo | None = None,
    ) -> DescribedCorpus:
        copy = corpus.offline_copy
        # A chosen source can hold a secret or a local path, and an error can quote it.
        origin = CorpusOrigin(
            is_starter=corpus.source == self._starter,
            standard_address=self._standard_address,
            skipped_version=corpus.skipped_version,
            copy_downloaded_at=copy.downloaded_at if copy else None,
            download_error=copy.cause if copy and is_for_host else None,
            failed_source=chosen_source if (copy or problem) and is_for_host else None,
        )
        # The digest is the response's ETag, so it must change with everything that the browser uses.
        content = json.dumps([corpus.digest, corpus.manifest, origin.model_dump()], sort_keys=True)
        fields = {"name": corpus.name, "digest": hashlib.sha256(content.encode()).hexdigest()}
        return DescribedCorpus.model_validate(
            fields
            | {"manifest": corpus.manifest, "files": corpus.files, "problem": problem, "origin": origin}
        )

    def _resolve_source(self, source: str, relative_to: Path) -> str:
        return source.strip() if self._allowed_sources else resolve_source(source, relative_to)

    async def _read_corpus(self, source: str) -> Corpus:
        allowed_sources = self._allowed_sources
        is_restricted = allowed_sources and source not in (
            allowed_sources.default,
            self._standard_address,
            self._starter,
        )
        check = allowed_sources.check_address if allowed_sources and is_restricted else None
        try:
            if check:
                check(source)
            return await asyncio.to_thread(read_corpus, source, self._cache, check)
        except (CorpusError, ValueError) as error:
            raise AppError("bad_corpus", str(error)) from None

    async def _load_corpus(self, workspace_key: str, source: str, reload: bool) -> Corpus:
        previous = self._loaded.get(source)
        if previous and not reload:
            return previous
        corpus = self._loaded[source] = await self._read_corpus(source)
        if len(self._loaded) > _MAX_CACHED:
            del self._loaded[next(iter(self._loaded))]
        if corpus.offline_copy and not (previous and previous.offline_copy):
            logger.warning("The corpus cannot be loaded from its address. Its last good copy is in use.")
        if previous and (previous.digest, not previous.offline_copy) != (
            corpus.digest,
            not corpus.offline_copy,
        ):
            self.on_change(workspace_key)
        return corpus

    def invalidate_version(self, workspace_key: str) -> None:
        self._change_counts[workspace_key] += 1
