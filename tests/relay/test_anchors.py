import json
import math
import subprocess
from pathlib import Path

import pytest

from tests.relay.review.test_revert_properties import PERSON, Model
from troperoom_project.text.splices import Splice
from troperoom_protocol.spans import Anchor, ItemId
from troperoom_relay.crdt.anchors import AnchorResolver
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.updates import read_update

CLIENTS = Path(__file__).parent / "agents" / "clients"


def create_model(text):
    model = Model(0)
    model.apply_splices(PERSON, Splice(0, 0, text))
    return model


@pytest.mark.parametrize("alphabet", ["mixed", "plain"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_anchors_agree_with_real_yjs(seed, alphabet):
    steps = json.loads(subprocess.check_output(["node", CLIENTS / "anchors.mjs", str(seed), alphabet]))
    document, anchors = TextDocument(), []
    resolver = AnchorResolver(document)
    for position, step in enumerate(steps, 1):
        accepted = document.accept_update(read_update(bytes.fromhex(step["update"])), WorkBudget(math.inf))
        document.apply_update(accepted, position, is_revertible=False)
        anchors.append(Anchor.model_validate(step["anchor"]))
        assert resolver.create_anchor(step["offset"], anchors[-1].assoc).model_dump() == step["anchor"]
        assert [resolver.get_offset(anchor) for anchor in anchors] == step["offsets"]


def test_a_span_stays_with_its_own_text():
    model = create_model("🎭 one 物語 two")
    resolver = AnchorResolver(model.document)
    span = resolver.create_span(6, 8)
    model.apply_splices(PERSON, Splice(0, 0, "👩‍🚀"), Splice(6, 6, "<"), Splice(7, 7, "é"), Splice(8, 8, ">"))
    assert resolver.get_offsets(span) == (10, 13)
    model.apply_splices(PERSON, Splice(9, 14, ""))
    assert resolver.get_offsets(span) == (9, 9)


def test_an_anchor_from_another_document_has_no_offset():
    resolver = AnchorResolver(create_model("abc").document)
    for item in (ItemId(client=7, clock=0), ItemId(client=PERSON, clock=3)):
        assert resolver.get_offset(Anchor(item=item)) is None


def test_an_offset_outside_the_text_is_refused():
    with pytest.raises(IndexError, match="offset 2 is outside a text of 1"):
        AnchorResolver(create_model("🎭").document).create_anchor(2)
