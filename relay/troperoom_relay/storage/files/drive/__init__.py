"""Stories in Google Drive. Google's libraries are an extra, so only this package's modules import them."""

from troperoom_protocol.drive import require_extra
from troperoom_protocol.errors import AppError
from troperoom_relay.settings import Google, Settings
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.files.base import FileStore


def check_clients(google: Google) -> None:
    """Raise if an OAuth client has an id without a secret, or a secret without an id."""
    for client in ("client", "desktop_client"):
        missing = [f"{client}_{part}" for part in ("id", "secret") if not getattr(google, f"{client}_{part}")]
        if len(missing) == 1:
            raise AppError("bad_request", f"TROPEROOM_GOOGLE__{missing[0].upper()} is not set.")


def open_drive(settings: Settings, database: Database) -> FileStore:
    check_clients(settings.google)
    require_extra()
    from troperoom_relay.storage.files.drive.store import DriveStore

    return DriveStore(settings, database)
