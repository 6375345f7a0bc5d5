"""Loads the prose of a `dialog(…)` from a sidecar file, inline YAML or plain text."""

from functools import lru_cache

from trl_engine.model.files import SIDECAR_SUFFIXES
from trl_engine.model.story import Story
from trl_engine.spelling import find_similar, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.dialog_yaml import Yaml, YamlError, try_parse_yaml

KINDS = ("dialog", "narration", "monologue", "exposition", "aside")


class ProseError(Exception):
    def __init__(self, code: str, message: str, location: tree.Value) -> None:
        self.problem = tree.Problem("warning", code, message, location.start, location.end)


def load_prose(story: Story, path: str, call: tree.Call) -> dict[str, Yaml]:
    """Return the dialog's YAML mapping, with placeholders intact. `path` is the file that has `call`."""
    src, inline = call.get_field("src"), call.get_field("inline")
    node: Yaml | YamlError
    if isinstance(src, tree.Literal):
        node = _load_from_sidecar(story, path, src)
    elif isinstance(inline, tree.Literal):
        node = _parse_inline_yaml(str(inline.value))
        if isinstance(node, YamlError):
            raise ProseError("bad-yaml", f"The inline YAML cannot be read at its {node}.", inline)
    else:
        texts = tree.iter_values(arg for arg in call.args if arg.key in ("text", None))
        node = [str(text.value) for text in texts if isinstance(text, tree.Literal)]
    return node if isinstance(node, dict) else {"text": node}


@lru_cache(maxsize=4096)
def _parse_inline_yaml(text: str) -> Yaml | YamlError:
    """YAML that starts on the line of its opening quotes is first indented like the lines below it."""
    first, _, rest = text.partition("\n")
    if first.strip() and rest.strip():
        lines = filter(str.strip, rest.expandtabs().split("\n"))
        text = f"{' ' * min(len(line) - len(line.lstrip()) for line in lines)}{first.lstrip()}\n{rest}"
    return try_parse_yaml(text)


def _load_from_sidecar(story: Story, importer: str, src: tree.Literal) -> Yaml:
    src_path, _, keys = str(src.value).partition("#")
    path = story.resolve_path(src_path, importer, SIDECAR_SUFFIXES)
    if path is None:
        raise ProseError("missing-sidecar", f"Cannot find the .yml or .yaml sidecar {src_path}.", src)
    node = story.files.get_sidecar(path, story.corpus)
    if isinstance(node, YamlError):
        raise ProseError("bad-yaml", f"{path} cannot be read at {node}.", src)
    for key in filter(None, keys.split(".")):
        entries: dict[str, Yaml] = node if isinstance(node, dict) else {}
        if key not in entries and isinstance(responses := entries.get("responses"), dict):
            entries = responses
        if key not in entries:
            advice = format_hint(*find_similar(key, entries, 1))
            raise ProseError("missing-prose", f"{path} has no `{key}` on the way to `{keys}`.{advice}", src)
        node = entries[key]
    return node
