"""The relay's log, as text or as one JSON object a line. It holds no secret and no story text."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Literal

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        trace = _format_traceback(record.exc_info[1]) if record.exc_info and record.exc_info[1] else ""
        if self._as_json:
            line = {
                "time": time,
                "level": record.levelname,
                "logger": record.name,
                "message": record.getMessage(),
            }
            return json.dumps(line | fields | ({"exception": trace} if trace else {}), default=str)
        # Quoted as JSON, so that a client's name cannot start a line of its own.
        pairs = "".join(f" {name}={json.dumps(value, default=str)}" for name, value in fields.items())
        return f"{time} {record.levelname} {record.getMessage().strip()}{pairs}\n{trace}".rstrip()


def _format_traceback(error: BaseException) -> str:
    """Format the traceback and type of `error`. Its message is omitted, as it often quotes the input."""
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    frames = "".join(traceback.format_tb(error.__traceback__))
    inner = "".join(_format_traceback(cause) for cause in causes if cause)
    return f"{inner}Traceback (most recent call last):\n{frames}{type(error).__qualname__}\n"


def configure_logs(log_format: Literal["text", "json"]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    # Below warnings, libraries print addresses, which hold tickets, invites and agents' keys.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("troperoom_relay", "troperoom_mcp"):
        logging.getLogger(package).setLevel(logging.INFO)
