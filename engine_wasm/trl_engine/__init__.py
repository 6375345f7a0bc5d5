"""An independent TropeLang engine. The caller supplies every file, and receives JSON-compatible results."""

from trl_engine.api.workspace import Workspace
from trl_engine.errors import EngineError
from trl_engine.version import LANGUAGE_LEVEL, VERSION

__all__ = ["LANGUAGE_LEVEL", "VERSION", "EngineError", "Workspace"]
