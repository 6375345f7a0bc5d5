"""Terminal input and output. Text from a model or a story is never interpreted as markup or control codes."""

import asyncio
import json
import sys
from typing import Literal

import anyio.to_thread
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.input.typeahead import clear_typeahead
from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from troperoom_mcp.settings.keys import sanitize_text
from troperoom_protocol.messages import Json

Decision = Literal["yes", "no", "always"]
_DECISIONS: dict[str, Decision] = {"y": "yes", "yes": "yes", "a": "always", "always": "always"}
_HIDDEN_ARGUMENTS = ("request_key", "request_id")
_DIFF_STYLES = {"old": ("- ", "red"), "new": ("+ ", "green"), "text": ("+ ", "green")}


class Interrupted(Exception):
    """The user pressed Ctrl-C at a prompt."""


class Terminal:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._is_mid_line = False
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._chat_session: PromptSession[str] | None = None
        self._pending_read: asyncio.Task[str] | None = None

    def print_chunk(self, text: str) -> None:
        if text:
            self._console.out(sanitize_text(text), end="")
            self._is_mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._is_mid_line:
            self.print_chunk("\n")

    def print_line(self, text: str, style: str = "") -> None:
        self.end_line()
        self._console.print(Text(sanitize_text(text), style), soft_wrap=True)

    def print_notice(self, text: str) -> None:
        self.print_line(text, "yellow")

    def print_call(self, name: str, arguments: Json, outcome: str = "") -> None:
        visible_arguments = {
            key: value for key, value in arguments.items() if key not in (*_HIDDEN_ARGUMENTS, "document")
        }
        details = outcome or (json.dumps(visible_arguments, ensure_ascii=False) if visible_arguments else "")
        self.print_line(f"· {name} {details[:100]}{'…' if details[100:] else ''}".rstrip(), "dim")

    async def request_approval(self, name: str, arguments: Json) -> Decision:
        """Show the call and return the user's decision. Unrecognised input means "no"."""
        self.end_line()
        lines = _format_arguments(
            {key: value for key, value in arguments.items() if key not in _HIDDEN_ARGUMENTS}
        )
        title = Text(f"Approve {sanitize_text(name)}?")
        self._console.print(
            Panel(Text("\n").join(lines), title=title, title_align="left", border_style="yellow")
        )
        answer = await self._prompt_line(f"[y]es, [n]o, or [a]lways allow {name} until you quit: ")
        if answer is None:
            self.print_notice(
                f"Nobody to ask. To allow it: troperoom config set toolPolicy.approvals.{name} approve"
            )
        return _DECISIONS.get((answer or "").strip().lower(), "no")

    async def read_message(self, completions: list[str]) -> str | None:
        """Return the user's next message, or None at the end of input."""
        if self.interactive:
            self._chat_session = self._chat_session or PromptSession(interrupt_exception=Interrupted)
            self._chat_session.completer = WordCompleter(completions, sentence=True)
            self._chat_session.complete_while_typing = False
        return await self._prompt_line("> ", self._chat_session)

    async def _prompt_line(self, prompt: str, session: PromptSession[str] | None = None) -> str | None:
        if not self.interactive:
            self.print_line(prompt.rstrip())
            # An interrupted read continues in its thread, and the next prompt receives its line.
            self._pending_read = self._pending_read or asyncio.create_task(
                anyio.to_thread.run_sync(_read_line, abandon_on_cancel=True)
            )
            line, self._pending_read = await asyncio.shield(self._pending_read), None
            return line or None
        if not session:
            session = PromptSession(interrupt_exception=Interrupted)
            # Discard keys that were pressed before the approval prompt appeared.
            with session.app.input.raw_mode():
                while session.app.input.read_keys():
                    pass
            clear_typeahead(session.app.input)
        try:
            return await session.prompt_async(prompt, handle_sigint=False)
        except EOFError:
            return None


def _read_line() -> str:
    # Unbuffered: a thread that still waits for a line must hold no lock when Python exits.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
        return stdin.readline().decode(errors="replace")


def _format_arguments(arguments: Json) -> list[Text]:
    lines = []
    for key, value in arguments.items():
        if key in _DIFF_STYLES and isinstance(value, str):
            mark, style = _DIFF_STYLES[key]
            lines += [Text(mark + sanitize_text(line), style) for line in value.split("\n") if value]
        elif key == "edits" and isinstance(value, list) and all(isinstance(edit, dict) for edit in value):
            for number, edit in enumerate(value, 1):
                lines += [Text(f"edit {number}", "bold"), *_format_arguments(edit)]
        else:
            lines.append(Text(sanitize_text(f"{key}: {json.dumps(value, ensure_ascii=False)}")))
    return lines
