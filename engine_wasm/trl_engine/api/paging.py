"""Splits a result into pages. Concatenating each key's lists or strings across the pages restores it."""

from typing import Any

from trl_engine import limits
from trl_engine.json_codec import dump_json

_MAX_REPEATED_SIZE = 2_000
_PAGE_NUMBER_SIZE = 100


def split_into_pages(result: dict[str, Any]) -> list[dict[str, Any]]:
    sizes = {key: len(dump_json({key: value})) for key, value in result.items()}
    if sum(sizes.values()) < limits.PAGE_CHARACTERS:
        return [result]
    # Small values are repeated on every page. Lists and long strings are split across pages.
    split_keys = [
        key
        for key, value in result.items()
        if isinstance(value, list) or (isinstance(value, str) and sizes[key] > _MAX_REPEATED_SIZE)
    ]
    template = {
        key: value[:0] if key in split_keys else _truncate_to_fit(value, _MAX_REPEATED_SIZE)
        for key, value in result.items()
    }
    capacity = limits.PAGE_CHARACTERS - len(dump_json(template)) - _PAGE_NUMBER_SIZE
    pages: list[dict[str, list[Any]]] = [{}]
    remaining = capacity
    for key in split_keys:
        content = result[key]
        for part in _split_text(content, capacity) if isinstance(content, str) else content:
            size = len(dump_json(part)) + 1
            if size > capacity:
                part = _truncate_to_fit(part, capacity - 1)
                size = len(dump_json(part)) + 1
            if size > remaining:
                pages.append({})
                remaining = capacity
            pages[-1].setdefault(key, []).append(part)
            remaining -= size
    joined_pages = [
        {k: "".join(v) if isinstance(template[k], str) else v for k, v in page.items()} for page in pages
    ]
    if len(joined_pages) == 1:
        return [template | joined_pages[0]]
    page_count = len(joined_pages)
    return [template | page | {"page": n, "pages": page_count} for n, page in enumerate(joined_pages, 1)]


def _split_text(text: str, capacity: int) -> list[str]:
    """Split `text` into lines or parts of lines that fit `capacity`, even if JSON escapes each character."""
    step = capacity // 7
    return [line[i : i + step] for line in text.splitlines(keepends=True) for i in range(0, len(line), step)]


def _truncate_to_fit(value: Any, capacity: int) -> Any:
    """Truncate `value` until its JSON fits `capacity`. A truncated dict gets the key `truncated`."""
    max_length = capacity
    truncated = value
    while max_length and len(dump_json(truncated)) > capacity:
        max_length //= 2
        truncated = _truncate_value(value, max_length)
        if isinstance(truncated, dict):
            truncated["truncated"] = True
    return truncated


def _truncate_value(value: Any, max_length: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= max(max_length, 40) else value[: max(max_length, 40)] + "…"
    if isinstance(value, list):
        return [_truncate_value(item, max_length) for item in value[: max_length // 20]]
    if isinstance(value, dict):
        return {
            _truncate_value(key, max_length): _truncate_value(item, max_length)
            for key, item in list(value.items())[: max(max_length, 20)]
        }
    return value
