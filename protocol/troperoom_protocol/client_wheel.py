"""Where a relay serves the wheel of the light distribution, `troperoom-mcp`."""

from pydantic import BaseModel, Field


class ClientWheel(BaseModel):
    """Response of GET /api/client-wheel. Neither that route nor the wheel requires credentials."""

    path: str = Field(description="The wheel's path on the relay. It changes whenever the content does.")
    sha256: str
    requires_python: str
