"""Matches the triggers of a fork's branch against the current state of a playthrough."""

from trl_engine.errors import EngineError
from trl_engine.evaluation.patterns import PatternCompiler, filter_visible, find_bound, flatten_terms
from trl_engine.evaluation.plan import LimitExceededError, Plan
from trl_engine.evaluation.world import Bound, World
from trl_engine.play.choices import Choice, Option
from trl_engine.syntax.block_index import list_variables


class Triggers:
    """The triggers of one branch. `deferred_actions` use a variable that only the triggers can bind."""

    def __init__(self, choice: Choice, option: Option, world: World) -> None:
        self.choice, self.option = choice, option
        compiler = PatternCompiler(choice.block, option.triggers, world.vocabulary)
        terms = compiler.compile_terms(option.triggers)
        conditions = flatten_terms(terms + compiler.build_distinct_terms(terms))
        self._new_variables = filter_visible(v for v in find_bound(conditions) if v not in choice.bound)
        self._plan = Plan(conditions, tuple(choice.bound), self._new_variables)
        self.deferred_actions = [
            action
            for action in option.statements
            if any(n.text in self._new_variables for n in list_variables([action]))
        ]

    @property
    def text(self) -> str:
        return ", ".join(map(self.choice.block.get_one_line, self.option.triggers))

    def find_bindings(self, world: World) -> Bound | None:
        """Return the bindings of the match with the newest fact, or None if the triggers do not hold."""
        bound, width = self.choice.bound, len(self._new_variables)
        matches = world.matcher.find_matches(self._plan, [(tuple(bound.values()), None)])
        try:
            latest = max(matches, key=lambda match: max(match[width:], default=0), default=None)
        except LimitExceededError:
            message = f"The triggers of “{self.option.label}” have too many combinations to try. Narrow them."
            raise EngineError("limit_exceeded", message) from None
        return None if latest is None else bound | dict(zip(self._new_variables, latest, strict=False))
