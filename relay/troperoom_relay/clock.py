"""Elapsed time and ordering that do not depend on the system clock being steady."""

import math
import secrets
import time

from pydantic import BaseModel

_PROCESS_ID = secrets.token_hex(8)


class Instant(BaseModel):
    """A reading of the system clock and of the monotonic clock of the process `process_id`."""

    wall: float
    monotonic: float = 0
    process_id: str | None = None

    def get_seconds_since(self, earlier: Instant) -> float:
        """Use the monotonic clock if one process took both readings, and the system clock otherwise."""
        if self.process_id and self.process_id == earlier.process_id:
            return self.monotonic - earlier.monotonic
        return self.wall - earlier.wall


def read_clock() -> Instant:
    return Instant(wall=time.time(), monotonic=time.monotonic(), process_id=_PROCESS_ID)


def get_timestamp_after(previous: float) -> float:
    """Return the system time, or a value just above `previous` if the clock has stepped back past it."""
    return max(time.time(), math.nextafter(previous, math.inf))
