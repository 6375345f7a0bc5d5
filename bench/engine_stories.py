"""The corpus and the stories that the engine is timed on. Both are the same at every run."""

import random
import re
from itertools import count
from pathlib import Path

from tests.engine.stories import read_corpus_files
from tests.support.relay import STANDARD_CORPUS
from trl_engine.data import get_starter_corpus_directory
from trl_engine.model.corpus import INDEX, TROPES
from trl_engine.syntax import tree
from trl_engine.syntax.source import Source

Files = list[dict[str, str]]
SIZES = (200, 2_000, 20_000)


def build_large_corpus(tropes: int = 300) -> Files:
    """The starter corpus, the sample of the standard one if it is there, and renamed copies of both.

    A copy's rules ask for the same facts as the original's, so they fire as often.
    """
    roots = [root for root in (Path(get_starter_corpus_directory()), STANDARD_CORPUS) if root.is_dir()]
    texts = {file["path"]: file["source"] for root in roots for file in read_corpus_files(root)}
    texts = {path: text for path, text in texts.items() if path.startswith("trl/") and path != INDEX}
    originals = {Path(path).stem: path for path in texts if path.startswith(TROPES)}
    originals.pop("index", None)
    paths = sorted(originals.values())
    for number in range(tropes - len(paths)):
        path = paths[number % len(paths)]
        renamed = re.sub(r"^(rule \w+|// @trope .*)", rf"\1_{number}", texts[path], flags=re.MULTILINE)
        texts[path.replace(".trl", f"_{number}.trl")] = renamed
    return [{"path": path, "source": text} for path, text in sorted(texts.items())]


def generate_serial(files: Files, lines: int, seed: int = 1) -> str:
    """Random use of the rules' own tags and verbs, by the latest dozen of an ever growing cast."""
    rules = [rule for file in files for _, rule in Source(file["path"], file["source"]).rules]
    nodes = [node for rule in rules for node in rule.when if isinstance(node, tree.Node)]
    traits = sorted({t.name.text for n in nodes if n.kind == "char" for t in n.tags if not t.args})
    verbs = sorted(
        {(t.name.text, *(a.key or "" for a in t.args)) for n in nodes for t in n.tags if t.facet == "&"}
    )
    rng = random.Random(seed)
    cast = [f"person_{number}" for number in range(12)]
    text = [f"char {name} [+{rng.choice(traits)}]" for name in cast]
    while len(text) < lines:
        text.append(f"scene scene_{len(text)} {{")
        for beat in range(1, 4):
            text.append(f"  beat {beat} {{")
            if beat == 1 and rng.random() < 0.5:
                cast.append(f"person_{len(cast)}")
                text.append(f"    char {cast[-1]} [+{rng.choice(traits)}]")
            for _ in range(2):
                verb, *roles = rng.choice(verbs)
                given = ", ".join(f"{role}={rng.choice(cast[-12:])}" for role in roles)
                text.append(f"    evt event_{len(text)} [&{verb}({given})]")
            a, b = rng.sample(cast[-12:], 2)
            text.append(f"    {a} [{rng.choice('++-')}{rng.choice(traits)}]")
            text += [f"    {a} {rng.choice(['--', '><', '>', '!--'])} {b}", "  }"]
        text.append("}")
    return "\n".join(text) + "\n"


def generate_anthology(files: Files, lines: int, seed: int = 1) -> str:
    """The corpus's vignettes in a random order, each with a cast of its own."""
    sources = [Source(file["path"], file["source"]) for file in files if file["path"].startswith(TROPES)]
    vignettes = []
    for source in sources:
        statements = [
            block.get_text(statement)
            for block, statement in source.iter_statements()
            if statement not in block.parsed.index.declarations
            and getattr(statement, "kind", "") != "concept"
        ]
        names = [name for name, kind in source.kinds.items() if kind != "concept"]
        if source.scopes and not any("<<" in text or "@@" in text for text in statements):
            vignettes.append(
                ("\n".join(statements) + "\n", re.compile(rf"(?<![$\w])({'|'.join(names)})\b(?!=| \w)"))
            )
    rng, story = random.Random(seed), ""
    for number in count():
        if story.count("\n") >= lines:
            break
        text, names_in = rng.choice(vignettes)
        story += names_in.sub(rf"\1_{number}", text)
    return story


def insert_event(story: str, number: int) -> str:
    """With one more line, an event, half way down."""
    offset = story.index("\n", story.index("beat ", len(story) // 2))
    return f"{story[:offset]}\n    evt added_{number} [&Waves]{story[offset:]}"


STORIES = {"serial": generate_serial, "anthology": generate_anthology}
