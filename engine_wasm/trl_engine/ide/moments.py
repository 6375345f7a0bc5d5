"""Maps scopes in the source to moments of the evaluation."""

from trl_engine.evaluation.run import run_story
from trl_engine.model.story import Story
from trl_engine.syntax.source import Scope


def map_scopes_to_moments(story: Story) -> dict[Scope, int]:
    """The moment at which each scope opens. Statements between scopes have moments of their own."""
    moments = enumerate(story.get_cached(run_story).world.moments[1:], 1)
    scopes = story.source.scopes
    return {scope: next(index for index, label in moments if label == scope.full_name) for scope in scopes}
