"""Parses dialog YAML with PyYAML, which is imported on first use.

Values are built from parser events, so every scalar stays a string: `no` is not False, and `1:30` is not 90.
"""

import re
from collections.abc import Iterator
from typing import Any

from trl_engine import limits

Yaml = str | list["Yaml"] | dict[str, "Yaml"]


class YamlError(Exception):
    def __init__(self, line_index: int, message: str) -> None:
        super().__init__(f"line {line_index + 1}: {message}")


def parse_yaml(text: str) -> Yaml:
    """Tabs may indent. If `---` separates several mappings, they are merged."""
    import yaml

    text = text.expandtabs(8)
    value: Yaml = {}
    try:
        events = yaml.parse(text, yaml.BaseLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent) and (
                document := _build_value(next(events), events, text, 0)
            ):
                if isinstance(value, dict) and isinstance(document, dict):
                    document = value | document
                elif value:
                    raise YamlError(event.start_mark.line, "only mappings can be separated by `---`")
                value = document
    except yaml.MarkedYAMLError as error:
        # A scanner error is detected after the token that causes it, where `context_mark` points.
        mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
        # PyYAML's token names, such as `<block end>`, mean nothing to a writer.
        message = (
            "check the indent and the quotes" if re.match("expected '?<", error.problem) else error.problem
        )
        raise YamlError((mark or error.problem_mark).line, message) from None
    except yaml.YAMLError as error:
        line_index = text.count("\n", 0, error.position)
        raise YamlError(line_index, f"the character U+{error.character:04X} is not allowed") from None
    except ValueError, OverflowError:
        raise YamlError(text.count("\n", 0, text.find("\\U")), "a `\\U` escape exceeds U+10FFFF") from None
    return value


def try_parse_yaml(text: str) -> Yaml | YamlError:
    """Return the error instead of raising it, so that a caller can cache either outcome."""
    try:
        return parse_yaml(text)
    except YamlError as error:
        error.__context__ = None
        return error.with_traceback(None)


def _build_value(event: Any, events: Iterator[Any], text: str, depth: int) -> Yaml:
    """Consume the events of the node that starts with `event`."""
    import yaml

    line_index = event.start_mark.line
    # Aliases can expand a small file exponentially.
    if event.anchor or event.tag:
        raise YamlError(line_index, "anchors, aliases and tags are not supported")
    if isinstance(event, yaml.ScalarEvent):
        return str(event.value.strip("\n") if event.style in ("|", ">") else event.value)
    if depth > limits.NESTING:
        raise YamlError(line_index, f"this is nested more than {limits.NESTING} levels deep")
    items = []
    while not isinstance(child := next(events), yaml.CollectionEndEvent):
        items.append(_build_value(child, events, text, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return items
    # `{speaker}` is a placeholder in dialog text, not a mapping.
    if event.flow_style and ":" not in (source := text[event.start_mark.index : child.end_mark.index]):
        return source
    if not all(isinstance(key, str) for key in items[::2]):
        raise YamlError(line_index, "a key must be text; put a value that starts with `{` or `[` in quotes")
    return dict(zip(map(str, items[::2]), items[1::2], strict=True))
