"""The storage that all documents of one relay share."""

from typing import Protocol

from troperoom_relay.storage.database.committer import Committer
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.files.base import FileStore
from troperoom_relay.storage.files.disk import Disk
from troperoom_relay.storage.identity.locator import Locator
from troperoom_relay.storage.identity.locks import RoomLocks


class Storage(Protocol):
    database: Database
    committer: Committer
    disk: Disk
    locks: RoomLocks
    store: FileStore
    locator: Locator | None
