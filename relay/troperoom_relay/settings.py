"""Configuration. Each field is also an environment variable, such as TROPEROOM_LIMITS__PARTICIPANTS."""

from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, SecretStr, field_validator
from pydantic_settings import SettingsConfigDict

from troperoom_protocol.api import Name
from troperoom_protocol.drive import DISCOVERY_URL, is_secure_url
from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_relay.deployment import Deployment

STANDARD_CORPUS = "https://corpus.tropelang.com/standard/resolve?channel=stable"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class Google(BaseModel):
    """Drive mode. docs/reference/configuration.md explains each field."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    client_id: str = ""
    client_secret: SecretStr = SecretStr("")
    desktop_client_id: str = ""
    desktop_client_secret: SecretStr = SecretStr("")
    token_key: SecretStr | None = Field(default=None, min_length=32)
    open_with: bool = False
    corpus_hosts: str = ""
    check_seconds: float = Field(default=30, gt=0, le=50)
    outage_seconds: PositiveFloat = 600
    absence_seconds: NonNegativeFloat = 30
    poll_seconds: PositiveFloat = 10
    quiet_seconds: PositiveFloat = 2
    save_seconds: PositiveFloat | None = None
    discovery_url: str = DISCOVERY_URL
    tokeninfo_url: str = "https://oauth2.googleapis.com/tokeninfo"
    api_url: str = "https://www.googleapis.com/"

    @field_validator("discovery_url", "tokeninfo_url", "api_url")
    @classmethod
    def _check_token_url(cls, url: str) -> str:
        if not is_secure_url(url):
            raise ValueError("give an https:// address")
        return url

    @property
    def is_configured(self) -> bool:
        return bool(self.client_id or self.client_secret)


class Settings(Deployment):
    model_config = SettingsConfigDict(env_prefix="TROPEROOM_", env_nested_delimiter="__", extra="ignore")

    port: int = Field(default=8737, ge=0, le=65535)
    public_url: str | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("troperoom", appauthor=False))
    corpus: str | None = None
    standard_corpus: str = STANDARD_CORPUS
    host_name: Name = "Host"
    limits: Limits = Limits()
    google: Google = Google()

    @field_validator("public_url")
    @classmethod
    def _normalize_origin(cls, url: str | None) -> str | None:
        if not url:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("give an address such as https://stories.example.org")
        if parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError("the relay needs the whole host name; leave out the path")
        default_port = {"http": ":80", "https": ":443"}[parts.scheme]
        return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"

    @field_validator("standard_corpus")
    @classmethod
    def _check_corpus_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("give an http:// or https:// address without a user name or password")
        return url

    def check_safety(self) -> None:
        """Raise `AppError` if the configuration would expose secrets, or let nodes disagree."""
        clustered, drive = self.redis_url, self.google.is_configured
        checks = {
            "TROPEROOM_BIND opens the relay to the network, so it needs an https TROPEROOM_PUBLIC_URL and a "
            "proxy that ends TLS": not self.bind.is_loopback and self.local_only,
            "the public address must be https: over http, anyone on the way can read invites, tokens and the "
            "story": not self.local_only and not self.base_url.startswith("https://"),
            "TROPEROOM_TRUSTED_PROXIES must name your proxy's address: with *, any client can pick its own "
            "address and get around the limits": "*" in self.trusted_proxies,
            "several nodes need the same PostgreSQL TROPEROOM_DATABASE_URL": clustered
            and not self.database_url,
            "several nodes need the same TROPEROOM_SIGNING_KEY": clustered and not self.signing_key,
            "several nodes need the same TROPEROOM_OWNER_TOKEN": clustered
            and not drive
            and not self.owner_token,
            "several nodes need the same TROPEROOM_GOOGLE__TOKEN_KEY": (
                clustered and drive and not self.google.token_key
            ),
        }
        if errors := [message for message, applies in checks.items() if applies]:
            raise AppError("bad_request", f"Refusing to start: {'; '.join(errors)}.")

    @property
    def database(self) -> Path | str:
        return (
            self.database_url.get_secret_value() if self.database_url else self.data_dir / "troperoom.sqlite"
        )

    @property
    def base_url(self) -> str:
        """The address that goes into links for other people."""
        return self.public_url or self.local_url

    @property
    def local_url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def local_only(self) -> bool:
        return urlsplit(self.base_url).hostname in LOOPBACK_NAMES
