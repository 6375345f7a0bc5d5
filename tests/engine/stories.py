"""Helpers that build small stories and extract plain values from the engine's results."""

from pathlib import Path
from textwrap import dedent

from trl_engine import Workspace


def read_corpus_files(root):
    paths = sorted(Path(root).rglob("*.trl"))
    return [{"path": path.relative_to(root).as_posix(), "source": path.read_text("utf-8")} for path in paths]


def open_story(text, corpus=None, files=None, path="story.trl"):
    workspace = Workspace()
    if corpus:
        load_result = workspace.load_corpus(
            [{"path": name, "source": source} for name, source in corpus.items()]
        )
        assert load_result["ok"], load_result
    workspace.set_story(path, dedent(text))
    workspace.set_files(files or {})
    return workspace


def list_diagnostics(text, **options):
    return open_story(text, **options).call("validate")["diagnostics"]


def list_codes(text, **options):
    return [entry["code"] for entry in list_diagnostics(text, **options) if entry["severity"] != "hint"]


def evaluate_story(text, **options):
    workspace = open_story(text, **options)
    assert workspace.call("validate", {"severity": "error"})["diagnostics"] == []
    return workspace.call("eval")


def list_derived(text, **options):
    return [entry["fact"] for entry in evaluate_story(text, **options)["derived"]]


def query_values(workspace, pattern, **args):
    """Each match's values, joined by spaces, in the order of their variables' names."""
    matches = workspace.call("query", {"pattern": pattern, **args})["matches"]
    return sorted(" ".join(value for _, value in sorted(match["bindings"].items())) for match in matches)


def build_scene(*bodies, scene="s"):
    inner = "".join(f"  beat {number} {{\n    {body}\n  }}\n" for number, body in enumerate(bodies, 1))
    return f"\nscene {scene} {{\n{inner}}}\n"


def build_rule(when, then, name="R"):
    return f"\nrule {name} {{\n  when:\n    {when}\n  then:\n    {then}\n}}\n"


def apply_fix(text, diagnostic):
    lines = text.split("\n")
    [edit] = diagnostic["fixes"][0]["edits"]
    line = lines[edit["line"] - 1]
    lines[edit["line"] - 1] = line[: edit["column"] - 1] + edit["text"] + line[edit["end_column"] - 1 :]
    return "\n".join(lines)


# Every construct of the language, in a story without errors.
EVERYTHING = (Path(__file__).parent / "everything.trl").read_text("utf-8")
