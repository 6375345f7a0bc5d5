"""`troperoom config`: the settings of assistants on this computer."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from troperoom_mcp.settings.merged import MergedSettings

app = typer.Typer(name="config")

KeyArgument = Annotated[str, typer.Argument(help="Such as selectedModel or toolPolicy.approvals.trl_edit.")]
ScopeOption = Annotated[
    bool | None,
    typer.Option(
        "--user/--project",
        help="The file to change. Default: yours for models, the project's for policy and what it sets.",
        show_default=False,
    ),
]


@contextmanager
def _load_settings() -> Iterator[MergedSettings]:
    from troperoom_mcp.failures import plain_failures
    from troperoom_mcp.settings.merged import MergedSettings

    with plain_failures():
        yield MergedSettings()


@app.callback(invoke_without_command=True)
def open_editor(context: typer.Context) -> None:
    """Show or change models and the tool policy. With no arguments, open the editor."""
    if context.invoked_subcommand:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        show_settings()
        return
    from troperoom_protocol.extras import report_missing_extra

    with _load_settings():
        with report_missing_extra("agent", "The settings editor (unlike `troperoom config show` and `set`)"):
            from troperoom_mcp.settings.editor import SettingsEditor
        SettingsEditor().run()


@app.command("show")
def show_settings(
    key: Annotated[str, typer.Argument(help="Show only this key, or what lies under it.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show each effective value, and the file that it came from."""
    from troperoom_mcp.settings.keys import format_key, parse_key
    from troperoom_mcp.settings.report import format_report, get_effective_values

    with _load_settings() as merged:
        prefix = parse_key(key, merged.settings.models) if key else ()
        values = {format_key(name): entry for name, entry in get_effective_values(merged, prefix).items()}
        if not values:
            raise SystemExit(f"troperoom: {key} is not set.")
        ignored = {format_key(name): reason for name, reason in merged.untrusted_keys.items()}
        print(
            json.dumps({"values": values, "ignored": ignored}) if as_json else format_report(merged, prefix)
        )


@app.command("set", context_settings={"ignore_unknown_options": True})
def set_value(
    key: KeyArgument,
    value: Annotated[str, typer.Argument(help="Text, a number, true or false, a list as a,b,c, or JSON.")],
    user: ScopeOption = None,
) -> None:
    """Set a value. Quote a '$VARIABLE', so that your shell leaves it alone."""
    _change_setting(key, value, user)


@app.command("unset")
def unset_value(key: KeyArgument, user: ScopeOption = None) -> None:
    """Remove a value, or a whole model."""
    _change_setting(key, None, user)


@app.command("trust")
def trust_project(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw trust.")] = False,
) -> None:
    """Let this project's file, as it stands, add models and loosen your tool policy."""
    from troperoom_mcp.settings.report import format_untrusted_keys

    with _load_settings() as merged:
        if revoke:
            merged.set_project_trust(False)
            print(f"{merged.project_path} is not trusted.")
        elif not merged.untrusted_keys:
            print(f"Nothing in {merged.project_path} is waiting for your trust.")
        else:
            print(f"{merged.project_path} asks for:", *format_untrusted_keys(merged), sep="\n")
            if yes or typer.confirm("Trust it?", abort=True):
                merged.set_project_trust()
                print("Trusted, until someone else changes it.")


@app.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of a settings file."""
    from troperoom_mcp.settings.schema import build_json_schema

    print(json.dumps(build_json_schema(), indent=2))


def _change_setting(text_key: str, text: str | None, user: bool | None) -> None:
    """Set a key, or unset it if `text` is None. If `user` selects a file, an invalid one can be repaired."""
    from troperoom_mcp.failures import plain_failures
    from troperoom_mcp.settings.files import SettingsError, read_json
    from troperoom_mcp.settings.keys import flatten_settings, parse_key, parse_value
    from troperoom_mcp.settings.merged import MergedSettings, Scope, get_settings_path, update_settings

    with plain_failures():
        keys_by_scope: dict[Scope, set[tuple[str, ...]]] = {
            scope: set(flatten_settings(read_json(get_settings_path(scope)))) for scope in ("project", "user")
        }
        models = {key[1] for keys in keys_by_scope.values() for key in keys if key[0] == "models" and key[1:]}
        key = parse_key(text_key, models)
        named_scope: Scope | None = None if user is None else "user" if user else "project"
        if text is not None:
            path = update_settings(
                named_scope or MergedSettings().get_default_scope(key), {key: parse_value(key, text)}
            )
        else:
            defining_scopes = [
                s for s, keys in keys_by_scope.items() if any(k[: len(key)] == key for k in keys)
            ]
            scope = named_scope or next(iter(defining_scopes), "user")
            if scope not in defining_scopes:
                raise SettingsError(get_settings_path(scope), f"{text_key} is not set")
            path = update_settings(scope, {key: None})
        print(MergedSettings().describe_save(path, [key]))
