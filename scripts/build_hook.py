"""Builds Studio and the light client's wheel into the wheel and the sdist, so installing needs no Node."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StudioBuild(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # An sdist already holds the result, and a checkout's own scripts keep it current.
        if version == "editable" or (root / "PKG-INFO").exists():
            return
        npm = shutil.which("npm")
        if not npm:
            raise RuntimeError("Building Troperoom from its source needs Node 26 or later. A wheel does not.")
        if not (root / "web" / "node_modules").exists():
            subprocess.run([npm, "ci"], cwd=root / "web", check=True)
        # A checkout keeps older builds for tabs that are still open.
        shutil.rmtree(root / "relay" / "troperoom_relay" / "static", ignore_errors=True)
        environment = os.environ | {"PYTHON": sys.executable}
        subprocess.run([npm, "run", "build"], cwd=root / "web", env=environment, check=True)
