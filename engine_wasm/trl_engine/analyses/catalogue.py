"""The `corpus` and `corpus_source` methods, which list tropes and return their source."""

from collections.abc import Iterable

from trl_engine.model.corpus import Trope, list_rule_tags
from trl_engine.model.story import Story
from trl_engine.results import CorpusResult, CorpusSourceResult, TropeEntry
from trl_engine.spelling import build_ambiguous_error, build_not_found_error, normalize_name

_MAX_DESCRIPTION_LENGTH = 400


def find_trope(name: str, tropes: Iterable[Trope]) -> Trope:
    """Find a trope by its stem, path or title, or by the name of one of its rules."""
    known = list(dict.fromkeys(tropes))
    normalized = normalize_name(name)
    for matches in (
        [trope for trope in known if name in (trope.stem, trope.source.path)],
        [trope for trope in known if normalized in (normalize_name(trope.stem), normalize_name(trope.title))],
        [
            trope
            for trope in known
            if any(normalize_name(rule.name.text) == normalized for _, rule in trope.source.rules)
        ],
    ):
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise build_ambiguous_error(name, [trope.stem for trope in matches])
    raise build_not_found_error("trope", name, [trope.stem for trope in known])


def _extract_description(trope: Trope) -> str:
    """The first paragraph of the preamble's prose."""
    lines: list[str] = []
    for line in trope.source.lines:
        text = line.strip().removeprefix("//")
        if line.strip() and not line.lstrip().startswith("//"):
            break
        if text.strip() and not text.strip().startswith(("@", "==", "--")) and (lines or text[:2] != "  "):
            lines.append(text.strip())
        elif lines:
            break
    text = " ".join(lines).removeprefix("Laconic:").strip()
    is_short = len(text) <= _MAX_DESCRIPTION_LENGTH
    return text if is_short else text[:_MAX_DESCRIPTION_LENGTH].rsplit(" ", 1)[0] + "…"


def _build_entry(trope: Trope) -> TropeEntry:
    source = trope.source
    return {
        "name": trope.title,
        "trope": trope.stem,
        "path": source.path,
        "bucket": trope.bucket,
        "category": source.get_directive("category") or "",
        "domain": source.get_directive("domain") or "",
        "description": _extract_description(trope),
        "rules": [rule.name.text for _, rule in source.rules],
        "terms": list_rule_tags(source),
    }


def list_tropes(story: Story, query: str = "", bucket: str = "") -> CorpusResult:
    tropes = story.corpus.tropes.values()
    entries = story.cache.get_or_compute("catalogue", story.corpus, lambda: list(map(_build_entry, tropes)))
    buckets = sorted({entry["bucket"] for entry in entries})
    if bucket:
        entries = [entry for entry in entries if f"/{bucket.lower().strip('/')}/" in f"/{entry['bucket']}/"]
        if not entries:
            raise build_not_found_error("bucket", bucket, sorted(set("/".join(buckets).split("/"))))
    if words := [normalize_name(word) for word in query.split()]:
        texts = [normalize_name(" ".join(map(str, entry.values()))) for entry in entries]
        entries = [e for e, text in zip(entries, texts, strict=True) if all(word in text for word in words)]
        entries.sort(key=lambda entry: -sum(word in normalize_name(entry["name"]) for word in words))
    return {"count": len(entries), "buckets": buckets, "tropes": entries}


def get_source(story: Story, trope: str) -> CorpusSourceResult:
    """A trope's source, or that of any other corpus file, given its path."""
    corpus = story.corpus
    tropes = corpus.tropes.values()
    entry = (
        Trope.from_source(corpus.get_source(trope)) if trope in corpus.texts else find_trope(trope, tropes)
    )
    return {"name": entry.title, "trope": entry.stem, "path": entry.source.path, "source": entry.source.text}
