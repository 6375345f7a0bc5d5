"""Settings for running the relay as a service. docs/reference/configuration.md lists them with the others."""

from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import Field, IPvAnyAddress, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

LongSecret = Annotated[SecretStr, Field(min_length=32)]


class Deployment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True)

    bind: IPvAnyAddress = ip_address("127.0.0.1")
    trusted_proxies: str = "127.0.0.1,::1"
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    owner_token: LongSecret | None = None
    signing_key: LongSecret | None = None
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    log_format: Literal["text", "json"] = "text"
