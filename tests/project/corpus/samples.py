"""A small corpus, and ways to store it."""

import hashlib
import io
import json
import tarfile

SOURCES = {
    "trl/concepts/index.trl": "concept café\n",
    "trl/prelude.trl": "attr Kind\n",
    "trl/tropes/arc/quest.trl": "// @trope Quest\n",
    "trl/tropes/death/duel.trl": "// @trope Duel\n",
    "trl/tropes/index.trl": 'import "trl/tropes/arc/quest.trl"\nimport "trl/tropes/death/duel.trl"\n',
}
SETTINGS = 'name = "small"\ntropes = "trl/tropes"\nindex = "trl/tropes/index.trl"\nengine_min = "0.8.1"\n'
PLAIN_FILES = {**SOURCES, "trl/tropes/corpus.toml": SETTINGS}


def write_files(directory, files):
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def build_tarball(files, *extra_members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
        for member in extra_members:
            archive.addfile(member)
    return buffer.getvalue()


def build_published_files(files=SOURCES, prefix="", **manifest):
    bundle = json.dumps([{"path": path, "source": source} for path, source in files.items()])
    digest = hashlib.sha256(bundle.encode()).hexdigest()
    manifest = {"id": "small", "engineMin": "0.8.1", "bundle": "corpus.json", "sha256": digest, **manifest}
    return {f"{prefix}corpus.json": bundle, f"{prefix}manifest.json": json.dumps(manifest)}


def get_sources(corpus):
    return {file["path"]: file["source"] for file in corpus.files}
