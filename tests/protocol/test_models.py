"""The result types that requests declare, and the wire names of fields."""

from troperoom_protocol.edits import Edit, Edited, Proposed
from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_protocol.local import DirectoryListing
from troperoom_protocol.requests import Flush, Position, Serve
from troperoom_protocol.review import Revert, Reverted


def test_a_request_parses_its_declared_result():
    assert Flush.parse_result({"position": 3}) == Position(position=3)
    assert Revert.parse_result({"changed": True}) == Reverted(changed=True)
    assert Serve.parse_result({}) is None


def test_an_edit_has_either_result():
    assert isinstance(Edit.parse_result({"name": "a", "position": 1, "changed": []}), Edited)
    assert isinstance(Edit.parse_result({"name": "a", "proposal": "p", "status": "open"}), Proposed)


def test_a_renamed_field_keeps_its_wire_name():
    message = {"folder": "/stories", "files": [], "texts": {}}
    listing = DirectoryListing.model_validate(message)
    assert listing.directory == "/stories"
    assert listing.model_dump() == message


def test_an_unknown_error_code_is_passed_on():
    info = ErrorInfo(code="from_a_newer_version", message="Update Troperoom.")
    assert AppError.from_info(info).info == info
