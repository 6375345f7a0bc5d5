"""Merges a corpus layer with its base. A trope is identified by its file stem, in any bucket."""

from difflib import get_close_matches

from troperoom_project.corpus.index import render_index
from troperoom_project.corpus.manifest import parse_version
from troperoom_project.corpus.model import INDEX, TROPES, CorpusError, Layer, get_stem, is_trope


def merge_layers(base: Layer, upper: Layer) -> Layer:
    inherited = {get_stem(path) for path in base.files if is_trope(path)}
    struck = {get_stem(entry) for entry in upper.manifest.get("strike", [])}
    for name in sorted(struck - inherited):
        suggestions = get_close_matches(name.lower(), inherited, n=1)
        hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
        raise CorpusError(f"strike names {name!r}, but the base has no trope file of that name.{hint}")
    # A layer whose settings are beside its base's trl/ directory has also read the base's files.
    added = {path: text for path, text in upper.files.items() if base.files.get(path) != text}
    hidden = struck | {get_stem(path) for path in added if is_trope(path)}
    files = {p: text for p, text in base.files.items() if not (is_trope(p) and get_stem(p) in hidden)}
    # A layer that is stored inside its base's trl/ directory was also read as part of the base.
    if (upper_tropes := upper.manifest.get("tropes", TROPES)) != TROPES:
        files = {path: text for path, text in files.items() if not path.startswith(f"{upper_tropes}/")}
    files |= added
    # The index is regenerated, because neither layer's own index lists the merged files.
    files[INDEX] = render_index(files)
    manifest = dict(upper.manifest)
    if levels := [layer.manifest["engine_min"] for layer in (base, upper) if "engine_min" in layer.manifest]:
        manifest["engine_min"] = max(levels, key=parse_version)
    skipped_version = upper.skipped_version or base.skipped_version
    return Layer(manifest, files=files, skipped_version=skipped_version, offline_copy=base.offline_copy)
