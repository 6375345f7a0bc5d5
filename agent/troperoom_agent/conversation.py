"""The messages sent to the model. Older ones are summarised to fit its context window."""

import json
from itertools import chain

from troperoom_agent.model import Model
from troperoom_protocol.messages import Json

_USABLE_CONTEXT_FRACTION = 0.8
# No tokenizer is available for an arbitrary endpoint. Prose takes about four bytes a token, and code three.
_BYTES_PER_TOKEN = 3
_SUMMARY_PROMPT = (
    "Summarise this conversation between a writer and their assistant, for the assistant to go on from. "
    "Keep the writer's wishes, decisions, names, each edit that was made and what is still to do. "
    "Leave out story text that can be read again. Answer with the summary only."
)


def measure_bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Conversation:
    def __init__(self, system: str) -> None:
        self._system = system
        self._summary = ""
        # A step is a user message, or an assistant message with its tool results. It is never split.
        self._steps: list[list[Json]] = []
        self._request: list[Json] = []

    def begin_request(self, request: str) -> None:
        """Add the user's `request`. It is exempt from summarising until the next request."""
        self._request = [{"role": "user", "content": request}]
        self._steps.append(self._request)

    def add_step(self, *step: Json) -> None:
        self._steps.append(list(step))

    def build_messages(self) -> list[Json]:
        summary_section = (
            f"\n\nA summary of the earlier conversation:\n{self._summary}" if self._summary else ""
        )
        return [{"role": "system", "content": self._system + summary_section}, *chain(*self._steps)]

    def get_byte_budget(self, model: Model, tools: list[Json]) -> int:
        """Return the number of bytes available for the summary and the steps."""
        window = model.entry.context_window
        usable = min(window * _USABLE_CONTEXT_FRACTION, window - (model.entry.max_tokens or 0))
        remaining = usable * _BYTES_PER_TOKEN - measure_bytes(tools) - measure_bytes(self._system)
        return int(max(remaining, window * _BYTES_PER_TOKEN / 5))

    async def summarise_to_fit(self, model: Model, byte_budget: int, force: bool = False) -> bool:
        """Return whether older steps were summarised. If the model fails, the conversation is unchanged."""
        if not force and measure_bytes(self._steps) + measure_bytes(self._summary) <= byte_budget:
            return False
        start, recent_bytes = len(self._steps) - 1, measure_bytes(self._steps[-1])
        while (
            not force
            and start > 0
            and (recent_bytes := recent_bytes + measure_bytes(self._steps[start - 1])) <= byte_budget / 3
        ):
            start -= 1
        older, recent = self._steps[:start], self._steps[start:]
        request = [step for step in older if step is self._request]
        if len(older) == len(request):
            return False
        summary = self._summary
        for part in _split_transcript(
            list(chain(*older)), model.entry.context_window * _BYTES_PER_TOKEN // 2
        ):
            transcript = f"{summary}\n\n{part}".strip()
            prompt = [{"role": "system", "content": _SUMMARY_PROMPT}, {"role": "user", "content": transcript}]
            summary = (
                truncate_text((await model.generate_response(prompt, [])).text, byte_budget // 4) or summary
            )
        self._summary, self._steps = summary, request + recent
        return True


def truncate_text(text: str, limit: int, suffix: str = " […]") -> str:
    raw = text.encode(errors="replace")
    return text if len(raw) <= limit else raw[:limit].decode(errors="ignore") + suffix


def _split_transcript(messages: list[Json], limit: int) -> list[str]:
    """Return `messages` as text in parts of at most `limit` bytes. After /model, the window may be
    smaller."""
    parts = [""]
    for message in messages:
        calls = "".join(f" {json.dumps(call['function'])}" for call in message.get("tool_calls", ()))
        line = f"{message['role']}: {message['content'] or ''}{calls}"
        line = truncate_text(line, limit // (8 if message["role"] == "tool" else 2))
        if measure_bytes(parts[-1] + line) > limit:
            parts.append("")
        parts[-1] += f"{line}\n"
    return parts
