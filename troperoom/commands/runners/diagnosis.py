"""The checks behind `troperoom doctor`. They change nothing, and never print a secret."""

import os
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any, Literal

import httpx2
from pydantic import ValidationError

from troperoom_project.corpus import CorpusError, read_corpus
from troperoom_protocol.drive import require_extra
from troperoom_protocol.errors import AppError
from troperoom_relay.http_helpers import STATIC
from troperoom_relay.settings import Google, Settings
from troperoom_relay.storage.files.drive import check_clients

CheckResult = tuple[Literal["ok", "note", "fault"], str]
_CLIENT_SUFFIX = ".apps.googleusercontent.com"
_TIMEOUT_SECONDS = 15


def run_checks(options: dict[str, Any]) -> Iterator[CheckResult]:
    try:
        settings = Settings(**options)
    except ValidationError as error:
        for detail in error.errors():
            yield "fault", f"TROPEROOM_{'__'.join(map(str, detail['loc'])).upper()}: {detail['msg']}."
        return
    yield from _check_variable_names()
    yield from _report_app_error(settings.check_safety)
    yield from _check_installation(settings)
    if not settings.google.is_configured:
        yield "note", "Folder mode. For Drive mode, set TROPEROOM_GOOGLE__CLIENT_ID and its secret."
        return
    yield from _check_drive_settings(settings)
    try:
        yield from _check_google_services(settings.google)
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        yield "fault", f"Google cannot be reached from this machine ({type(error).__name__}: {error})."


def _report_app_error(check: Callable[[], None]) -> Iterator[CheckResult]:
    try:
        check()
    except AppError as error:
        yield "fault", error.message


def _check_variable_names() -> Iterator[CheckResult]:
    known = [name.upper() for name in Settings.model_fields]
    known += [f"GOOGLE__{name.upper()}" for name in Google.model_fields]
    for variable in os.environ:
        name = variable.removeprefix("TROPEROOM_")
        unknown = name != variable and name.partition("__")[0] not in known
        for suggestion in get_close_matches(name, known, n=1, cutoff=0.8) if unknown else ():
            yield "fault", f"{variable} is not a setting. Did you mean TROPEROOM_{suggestion}?"


def _check_installation(settings: Settings) -> Iterator[CheckResult]:
    if not (STATIC / "index.html").exists():
        yield "fault", "Studio has not been built. Start the relay with scripts/run."
    directory = settings.data_dir.absolute()
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    if existing.is_dir() and os.access(existing, os.W_OK):
        yield "ok", f"The data folder {directory} can be written."
    else:
        yield "fault", f"The data folder {directory} cannot be written. Set TROPEROOM_DATA_DIR."
    if settings.corpus:
        try:
            corpus = read_corpus(settings.corpus)
            yield "ok", f"The corpus {corpus.name} loads."
            yield from (("note", notice) for notice in corpus.get_notices())
        except CorpusError as error:
            yield "fault", f"TROPEROOM_CORPUS: {error}"


def _check_drive_settings(settings: Settings) -> Iterator[CheckResult]:
    google = settings.google
    yield from _report_app_error(require_extra)
    yield from _report_app_error(lambda: check_clients(google))
    web, desktop = google.client_id, google.desktop_client_id
    for name, client in (("CLIENT_ID", web), ("DESKTOP_CLIENT_ID", desktop)):
        if client and not client.endswith(_CLIENT_SUFFIX):
            yield "fault", f"TROPEROOM_GOOGLE__{name} should end in {_CLIENT_SUFFIX}."
    if not desktop:
        yield "note", "There is no desktop client, so `troperoom mcp --file` cannot sign in."
    elif desktop == web:
        yield "fault", 'The desktop client must be a second client, of the type "Desktop app".'
    # A client's id begins with its project's number.
    elif web and desktop.partition("-")[0] != web.partition("-")[0]:
        yield "fault", "The two clients are in different Cloud projects, so assistants see no picked file."
    if google.open_with and settings.local_only:
        yield "fault", 'Drive\'s "Open with" needs a public domain. Set TROPEROOM_PUBLIC_URL.'
    yield "note", f"The web client must list the redirect URI {settings.base_url}/auth/callback"


def _check_google_services(google: Google) -> Iterator[CheckResult]:
    clients = {
        "web": (google.client_id, google.client_secret),
        "desktop": (google.desktop_client_id, google.desktop_client_secret),
    }
    with httpx2.Client(timeout=_TIMEOUT_SECONDS) as http:
        endpoint = http.get(google.discovery_url).raise_for_status().json()["token_endpoint"]
        for kind, (client, secret) in clients.items():
            if not (client and secret):
                continue
            # Google checks the client before the grant, so `invalid_grant` means that the client is valid.
            form = {"grant_type": "refresh_token", "refresh_token": "none", "client_id": client}
            response = http.post(endpoint, data=form | {"client_secret": secret.get_secret_value()}).json()
            if response["error"] == "invalid_grant":
                yield "ok", f"Google accepts the {kind} client's id and secret."
            else:
                yield "fault", f"Google refuses the {kind} client's id or secret ({response['error']})."
        status = http.get(f"{google.api_url.rstrip('/')}/drive/v3/about").status_code
    if status in (401, 403):
        yield "ok", "The Drive API answers. Whether the project has enabled it shows at the first sign-in."
    else:
        yield "fault", f"The Drive API at {google.api_url} answered with status {status}."
