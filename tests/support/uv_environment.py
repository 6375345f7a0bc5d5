"""Simulates a user's computer that has uv and Python, but neither Node nor Troperoom."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mcp import StdioServerParameters
from uv import find_uv_bin

from tests.mcp_client.assistants import build_home_environment

_CONSTRAINTS = Path(__file__).parents[2] / "requirements" / "dev.txt"
# What uv needs to reach a package index from this network.
_NETWORK_VARIABLES = (
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_NATIVE_TLS",
    "SSL_CERT_",
    "HTTPS_PROXY",
    "https_proxy",
)


class UvEnvironment:
    def __init__(self, home: Path) -> None:
        """Put uv where its installer does. `environment` is a terminal's, with that directory as PATH."""
        self.home, bin_directory, uv = home, home / ".local" / "bin", Path(find_uv_bin())
        bin_directory.mkdir(parents=True)
        for program in (uv, uv.with_name("uvx"), shutil.which("dirname"), shutil.which("realpath")):
            (bin_directory / Path(program).name).symlink_to(program)
        (bin_directory / "python3").symlink_to(Path(sys.executable).resolve())
        inherited = {name: value for name, value in os.environ.items() if name.startswith(_NETWORK_VARIABLES)}
        # The locked versions keep a new release of a dependency from changing a test's result.
        self.environment = (
            inherited
            | build_home_environment(home)
            | {"PATH": str(bin_directory), "UV_CONSTRAINT": str(_CONSTRAINTS)}
        )

    def add_to_claude_code(self, line: str) -> tuple[str, StdioServerParameters]:
        """Run `line` in a shell whose `claude` prints its arguments. Return the server's name and command."""
        script = f'claude() {{ printf "%s\\n" "$@"; }}; {line}'
        mcp, add, name, separator, command, *args = subprocess.check_output(
            ["/bin/sh", "-c", script], text=True, env=self.environment
        ).splitlines()
        assert (mcp, add, separator) == ("mcp", "add", "--")
        return name, StdioServerParameters(command=command, args=args, cwd=self.home, env=self.environment)

    def add_to_claude_desktop(self, block: str) -> StdioServerParameters:
        """A desktop app does not get the terminal's PATH."""
        [server] = json.loads(block)["mcpServers"].values()
        environment = self.environment | {"PATH": str(self.home / "system")}
        return StdioServerParameters(**server, cwd=self.home, env=environment)
