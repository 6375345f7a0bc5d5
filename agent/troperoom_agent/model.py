"""Gets one complete response from an OpenAI-compatible endpoint. An interrupted stream is discarded."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import httpx2
import openai
from openai.types.chat import ChatCompletionChunk

from troperoom_mcp.connectors.websocket.invite import is_loopback
from troperoom_mcp.settings.schema import ModelEntry
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

MAX_ATTEMPTS = 4
_MAX_ANSWER_LENGTH = 1_000_000
_ALLOWED_HEADERS = ("Accept", "Content-Type", "User-Agent")


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class ModelResponse:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None

    @property
    def is_truncated(self) -> bool:
        return self.finish_reason in ("length", "content_filter")


class _BrokenStreamError(Exception):
    pass


class Model:
    def __init__(self, name: str, entry: ModelEntry, notify: Callable[[str], None]) -> None:
        self.name, self.entry, self._notify = name, entry, notify

    async def generate_response(
        self, messages: list[Json], tools: list[Json], on_text: Callable[[str], None] = lambda text: None
    ) -> ModelResponse:
        """Retry an interrupted stream. The library retries failures before it starts, honouring
        Retry-After."""
        async with self._create_client() as client:
            for attempt in range(1, MAX_ATTEMPTS + 1):
                try:
                    return await self._stream_response(client, messages, tools, on_text)
                except _BrokenStreamError as error:
                    cause = self._redact_api_key(f"{self.name}'s answer broke off ({error})")
                if attempt < MAX_ATTEMPTS:
                    self._notify(f"{cause}. Asking again.")
                    await asyncio.sleep(0.25 * attempt)
        raise AppError("model_failed", f"{cause}, {MAX_ATTEMPTS} times.")

    def _create_client(self) -> openai.AsyncOpenAI:
        async def report_status(response: httpx2.Response) -> None:
            if response.status_code == 429 or response.is_server_error:
                self._notify(f"{self.name} answered {response.status_code} {response.reason_phrase}.")

        url = self.entry.base_url or ""
        return openai.AsyncOpenAI(
            base_url=url,
            api_key="set for each request",
            timeout=self.entry.timeout_seconds,
            max_retries=MAX_ATTEMPTS - 1,
            http_client=httpx2.AsyncClient(
                trust_env=not is_loopback(url), event_hooks={"response": [report_status]}
            ),
        )

    def _build_options(self, client: openai.AsyncOpenAI, tools: list[Json]) -> dict[str, Any]:
        entry = self.entry
        # The library takes keys and accounts from OPENAI_* variables. This endpoint gets its own key only.
        headers: Json = {name: openai.omit for name in client.default_headers if name not in _ALLOWED_HEADERS}
        headers["Authorization"] = f"Bearer {entry.api_key}" if entry.api_key else openai.omit
        options: Json = {"model": entry.model, "tools": tools or None, "extra_headers": headers}
        # OpenAI's newer models refuse max_tokens, and many other servers accept only that.
        is_openai = entry.reasoning or client.base_url.host == "api.openai.com"
        options["max_completion_tokens" if is_openai else "max_tokens"] = entry.max_tokens
        if not entry.reasoning:
            options |= {"temperature": entry.temperature, "top_p": entry.top_p}
        return {name: value for name, value in options.items() if value is not None}

    async def _stream_response(
        self,
        client: openai.AsyncOpenAI,
        messages: list[Any],
        tools: list[Json],
        on_text: Callable[[str], None],
    ) -> ModelResponse:
        try:
            stream = await client.chat.completions.create(
                messages=messages, stream=True, **self._build_options(client, tools)
            )
        except openai.APIError as error:
            raise self._convert_error(error) from None
        accumulator = _StreamAccumulator()
        try:
            async with stream:
                async for chunk in stream:
                    on_text(accumulator.add_chunk(chunk))
        except httpx2.TimeoutException, openai.APITimeoutError:
            raise _BrokenStreamError(f"nothing came for {self.entry.timeout_seconds:g} s") from None
        # The library does not check a chunk's shape, so a malformed one fails where it is read.
        except (httpx2.HTTPError, openai.APIError, ValueError, TypeError, AttributeError) as error:
            raise _BrokenStreamError(str(error)[:300] or type(error).__name__) from None
        if not accumulator.response.finish_reason:
            raise _BrokenStreamError("it ended unfinished")
        return accumulator.response

    def _convert_error(self, error: openai.APIError) -> AppError:
        key = f"models.{self.name}"
        if isinstance(error, openai.APITimeoutError):
            waited = f"{self.entry.timeout_seconds:g} s, {MAX_ATTEMPTS} times"
            return AppError(
                "model_timeout", f"{self.name} did not answer in {waited}. See {key}.timeoutSeconds."
            )
        if not isinstance(error, openai.APIStatusError):
            return AppError(
                "model_unreachable", f"{self.name} cannot be reached. Is it running at {key}.baseURL?"
            )
        body = error.body.get("message") if isinstance(error.body, dict) else error.body
        detail = self._redact_api_key(str(body or error.message))[:300].rstrip(".")
        message = f"{self.name} answered {error.status_code}: {detail}."
        if error.status_code in (400, 413) and "context" in f"{detail} {error.code}".lower():
            return AppError("context_full", f"{message} Check {key}.contextWindow, or turn on toolSearch.")
        hints = {401: f" Check {key}.apiKey.", 404: f" Check {key}.baseURL (often …/v1) and {key}.model."}
        return AppError("model_failed", message + hints.get(error.status_code, ""))

    def _redact_api_key(self, text: str) -> str:
        return text.replace(self.entry.api_key, "(key)") if self.entry.api_key else text


class _StreamAccumulator:
    """Builds a response from stream chunks. Some servers omit a tool call's index, and some its id."""

    def __init__(self) -> None:
        self.response = ModelResponse()
        self._calls: dict[int | None, ToolCall] = {}
        self._length = 0

    def add_chunk(self, chunk: ChatCompletionChunk) -> str:
        """Add `chunk` to the response, and return its text."""
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        self.response.finish_reason = choice.finish_reason or self.response.finish_reason
        if not choice.delta:
            return ""
        for call_delta in choice.delta.tool_calls or ():
            call = self._calls.get(call_delta.index)
            name, arguments = (
                (call_delta.function.name, call_delta.function.arguments) if call_delta.function else ("", "")
            )
            if not call or (name and call_delta.id and call_delta.id != call.id):
                call = self._calls[call_delta.index] = ToolCall(call_delta.id or f"call_{uuid4().hex[:12]}")
                self.response.calls.append(call)
            call.name = name or call.name
            call.arguments += arguments or ""
            self._length += len(arguments or "")
        text = choice.delta.content or ""
        self.response.text += text
        self._length += len(text)
        if self._length > _MAX_ANSWER_LENGTH:
            raise AppError(
                "model_failed", "The model's answer passed a million characters. Set its maxTokens."
            )
        return text
