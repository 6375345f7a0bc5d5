"""Which participant each Yjs client id belongs to, and who has changed the text."""

import secrets
from collections.abc import Iterable

from pydantic import BaseModel

from troperoom_relay.document.record_store import RecordStore


class _Author(BaseModel):
    participant: str


class Authorship:
    def __init__(self, records: RecordStore) -> None:
        self._records = records
        self.authors = {
            int(key): value.participant for key, value in records.get_all("client", _Author).items()
        }
        """The participant who inserted text under each client id."""
        self.client_owners = dict(self.authors)
        """`authors`, and also the client ids that have not inserted text yet, such as a cursor's."""
        self.writers = set(records.get_all("writer", _Author))
        """Every participant who has inserted or deleted text."""
        self._relay_client_ids: dict[str, int] = {}

    def record_update(self, sender: str, client_ids: Iterable[int]) -> None:
        """Record that `sender` changed the text, and inserted items under `client_ids`."""
        if sender not in self.writers:
            self.writers.add(sender)
            self._records.put("writer", sender, _Author(participant=sender))
        for client_id in client_ids:
            if client_id not in self.authors:
                self.authors[client_id] = self.client_owners[client_id] = sender
                self._records.put("client", str(client_id), _Author(participant=sender))

    def create_client_id(self) -> int:
        while (client_id := secrets.randbits(32)) in self.client_owners:
            pass
        return client_id

    def get_relay_client_id(self, sender: str) -> int:
        """Return the client id under which the relay edits on behalf of `sender`."""
        if sender not in self._relay_client_ids:
            self._relay_client_ids[sender] = client_id = self.create_client_id()
            self.client_owners[client_id] = sender
        return self._relay_client_ids[sender]
