"""The tabbed settings editor. Each change is saved as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, OptionList, Static, Tabs

from troperoom_mcp.settings.editor_rows import TABS, Changes, Row
from troperoom_mcp.settings.keys import SELECTED_MODEL, get_field, mask_secrets, parse_value, sanitize_text
from troperoom_mcp.settings.merged import MergedSettings, Scope, update_settings
from troperoom_mcp.settings.report import format_untrusted_keys
from troperoom_protocol.errors import AppError

_SCOPES: dict[Scope | None, tuple[str, Scope | None]] = {
    None: ("Saving models to your own file, and policy to the project's", "user"),
    "user": ("Saving to your own file", "project"),
    "project": ("Saving to the project's file", None),
}


class TextPrompt(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, question: str, value: str = "", secret: bool = False) -> None:
        super().__init__()
        self._question, self._input = question, Input(value, password=secret)

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(Text(sanitize_text(self._question)))
            yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class SettingsEditor(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "OptionList, Input"
    CSS = """
    #about { border: round $primary; padding: 0 1; }
    OptionList, OptionList:focus { height: 1fr; border: none; text-wrap: nowrap; text-overflow: ellipsis; }
    #explanation { height: 4; padding: 0 1; border-top: solid $panel; }
    #status { padding: 0 1; color: $text-muted; }
    Question { align: center middle; }
    Question Vertical { width: 90%; height: auto; max-height: 100%; overflow-y: auto; }
    Question Static { padding: 1; background: $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "switch_tab(-1)", "Tab", show=False),
        Binding("right", "switch_tab(1)", "Tab", key_display="←→"),
        Binding("space", "activate_row", "Change"),
        Binding("delete,backspace", "reset_row", "Reset"),
        Binding("s", "cycle_scope", "Save to…"),
        Binding("q,escape", "quit", "Close"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._merged = MergedSettings()
        self._scope: Scope | None = None
        self._tab_index = 0
        self.rows: list[Row] = []
        self._tabs, self._list = Tabs(*(tab.title for tab in TABS)), OptionList()
        self._about, self._explanation, self._status = (
            Static(id=i) for i in ("about", "explanation", "status")
        )

    def compose(self) -> ComposeResult:
        self._tabs.can_focus = False
        self._status.update(_SCOPES[None][0])
        yield from (self._tabs, self._about, self._list, self._explanation, self._status, Footer())

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self._tab_index = [tab.title for tab in TABS].index(event.tab.label_text)
        self._about.border_title = f"ⓘ {TABS[self._tab_index].title}"
        self._about.update(TABS[self._tab_index].about)
        self._render_rows(0)

    def on_option_list_option_highlighted(self) -> None:
        self._explanation.update(Text(sanitize_text(self._highlighted_row.explanation)))

    def on_option_list_option_selected(self) -> None:
        self.action_activate_row()

    def action_switch_tab(self, step: int) -> None:
        (self._tabs.action_next_tab if step > 0 else self._tabs.action_previous_tab)()

    def action_cycle_scope(self) -> None:
        self._scope = _SCOPES[self._scope][1]
        self._status.update(_SCOPES[self._scope][0])

    @work
    async def action_activate_row(self) -> None:
        row = self._highlighted_row
        if isinstance(row.action, dict):
            self._save_changes(row.action)
        elif row.action == "edit_value":
            await self._edit_value(row)
        elif row.action == "add_model":
            await self._add_model()
        elif row.action == "trust":
            question = "\n".join([*format_untrusted_keys(self._merged), "Type yes to trust all of this."])
            if self._merged.trusted or await self._prompt_text(question) == "yes":
                with self._report_errors_and_reload():
                    self._merged.set_project_trust(not self._merged.trusted)

    @work
    async def action_reset_row(self) -> None:
        key = self._highlighted_row.key
        if key[:1] == ("models",) and len(key) == 2:
            if await self._prompt_text(f"Type yes to remove the model {key[1]}.") == "yes":
                selected = self._merged.settings.selected_model == key[1]
                self._save_changes(dict.fromkeys([key, SELECTED_MODEL] if selected else [key]))
        elif key in self._merged.sources:
            scope: Scope = "user" if self._merged.sources[key] == self._merged.user_path else "project"
            self._save_changes({key: None}, scope)

    @property
    def _highlighted_row(self) -> Row:
        return self.rows[self._list.highlighted or 0]

    async def _prompt_text(self, question: str, value: str = "", secret: bool = False) -> str | None:
        return await self.push_screen_wait(TextPrompt(question, value, secret))

    async def _edit_value(self, row: Row) -> None:
        raw_value = self._merged.values.get(row.key)
        is_secret = mask_secrets(row.key, raw_value) != raw_value
        question = f"{row.label.strip()}: {row.explanation}\nEnter saves, Escape cancels, and empty resets."
        text = await self._prompt_text(question, "" if raw_value is None else str(raw_value), is_secret)
        if text is not None:
            self._save_changes({row.key: parse_value(row.key, text) if text else None})

    async def _add_model(self) -> None:
        name = await self._prompt_text("The model's id at its endpoint, which also names it here:")
        if not name:
            return
        changes: Changes = {}
        for key in (("models", name, "baseURL"), ("models", name, "apiKey")):
            if (text := await self._prompt_text(f"{key[-1]}: {get_field(key).description}")) is None:
                return
            changes[key] = text or None
        self._save_changes(changes)

    def _save_changes(self, changes: Changes, scope: Scope | None = None) -> None:
        with self._report_errors_and_reload():
            path = update_settings(
                scope or self._scope or self._merged.get_default_scope(next(iter(changes))), changes
            )
            self._status.update(Text(MergedSettings().describe_save(path, changes)))

    @contextmanager
    def _report_errors_and_reload(self) -> Iterator[None]:
        try:
            yield
            self._merged = MergedSettings()
        except (AppError, OSError) as error:
            self._status.update(Text(sanitize_text(f"Not saved. {error}"), "bold red"))
        self._render_rows(self._list.highlighted or 0)

    def _render_rows(self, highlighted: int) -> None:
        self.rows = list(TABS[self._tab_index].rows(self._merged))
        width = max(len(row.label) for row in self.rows) + 2
        self._list.set_options(
            Text.assemble(
                sanitize_text(f"{row.label:{width}}"),
                (sanitize_text(f"{row.value:16}"), "bold"),
                (self._format_source(row), "dim"),
            )
            for row in self.rows
        )
        self._list.highlighted = min(highlighted, len(self.rows) - 1)
        self.on_option_list_option_highlighted()

    def _format_source(self, row: Row) -> str:
        path = self._merged.sources.get(row.key)
        return "" if not path else "  your file" if path == self._merged.user_path else "  project"
