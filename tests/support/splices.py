"""Edits a pycrdt replica by code-point offsets, as a client does."""

from collections.abc import Sequence

from pycrdt import Doc, Text

from troperoom_project.text.splices import Splice, get_story_text


def apply_splices(doc: Doc[Text], splices: Sequence[Splice]) -> bytes:
    """Apply ordered, disjoint splices in one transaction, and return its update."""
    text = get_story_text(doc)
    before = str(text)
    updates: list[bytes] = []
    subscription = doc.observe(lambda event: updates.append(event.update))
    with doc.transaction():
        at = offset = 0  # pycrdt counts UTF-8 bytes
        for start, end, inserted in splices:
            offset += len(before[at:start].encode())
            if end > start:
                del text[offset : offset + len(before[start:end].encode())]
            if inserted:
                text.insert(offset, inserted)
            offset += len(inserted.encode())
            at = end
    doc.unobserve(subscription)
    return updates[0] if updates else b"\0\0"
