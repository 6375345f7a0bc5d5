from pathlib import Path

import pytest

from tests.engine.stories import read_corpus_files
from trl_engine import Workspace
from trl_engine.data import get_starter_corpus_directory

CROSSING = Path(__file__).with_name("the_crossing.trl")


@pytest.fixture(scope="session")
def workspace():
    workspace = Workspace()
    assert workspace.load_corpus(read_corpus_files(get_starter_corpus_directory()))["ok"]
    return workspace


@pytest.fixture
def call_engine(workspace):
    def call_method(method, text=None, **args):
        workspace.set_story("story.trl", CROSSING.read_text() if text is None else text)
        return workspace.call(method, args)

    return call_method
