"""What every room and route of one relay shares."""

from pathlib import Path

from troperoom_relay.corpora import AllowedSources, Corpora, resolve_source
from troperoom_relay.keys import TicketSigner, load_or_create_secret
from troperoom_relay.settings import Settings
from troperoom_relay.storage.database.committer import Committer
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.files.base import FileStore
from troperoom_relay.storage.files.directory import DirectoryStore
from troperoom_relay.storage.files.disk import Disk
from troperoom_relay.storage.files.drive import open_drive
from troperoom_relay.storage.identity.locator import Locator
from troperoom_relay.storage.identity.locks import RoomLocks


class Services:
    def __init__(
        self, settings: Settings, directory: Path | None, starter_corpus: Path, examples: Path
    ) -> None:
        """Without a `directory`, the stories are in Google Drive."""
        self.settings, self.examples = settings, examples
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
        self.signing_key = load_or_create_secret(settings.data_dir / "signing-key", settings.signing_key)
        self.database = Database(settings.database)
        self.committer = Committer(self.database)
        self.owner_token: str | None = None
        self.disk = Disk()
        self.locks = RoomLocks(settings, self.disk, self.signing_key)
        self.locator: Locator | None = None
        """None in Drive mode, where a file has an id of its own."""
        self.store: FileStore
        if directory:
            self.owner_token = token = load_or_create_secret(
                settings.data_dir / "owner-token", settings.owner_token
            )
            store = DirectoryStore(
                directory, token, settings.host_name, settings.limits.document_bytes, self.disk
            )
            self.store, self.locator = store, Locator(store, self.database)
            self.corpora = Corpora(self.database, starter_corpus)
        else:
            self.store = open_drive(settings, self.database)
            default = resolve_source(settings.corpus, Path.cwd()) if settings.corpus else None
            hosts = frozenset(settings.google.corpus_hosts.lower().replace(",", " ").split())
            self.corpora = Corpora(self.database, starter_corpus, AllowedSources(default, hosts))
        # A new owner's token also voids the host's tickets that the old one was used to get.
        self.tickets = TicketSigner(self.signing_key + (self.owner_token or ""))
