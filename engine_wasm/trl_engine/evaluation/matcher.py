"""Binds a compiled plan to the indexes of one store, and runs it."""

from collections.abc import Iterator

from trl_engine import limits
from trl_engine.evaluation.plan import Constant, Lookup, Plan, Search, Seeds
from trl_engine.evaluation.store import Store
from trl_engine.evaluation.values import Match
from trl_engine.model.chronology import Chronology

NO_SEED: Seeds = (((), None),)


class Matcher:
    """Runs plans against the current facts of one store, or with `include_ended`, against all its facts."""

    def __init__(self, store: Store, chronology: Chronology, *, include_ended: bool = False) -> None:
        self._store, self._chronology, self._include_ended = store, chronology, include_ended
        self._step_budget = [limits.JOIN_STEPS]
        self._searches: dict[Plan, Search] = {}

    def set_step_budget(self, steps: int) -> None:
        self._step_budget[0] = steps

    def get_search(self, plan: Plan) -> Search:
        return self._searches.get(plan) or self._bind_plan(plan)

    def find_matches(self, plan: Plan, seeds: Seeds = NO_SEED) -> Iterator[Match]:
        return self.get_search(plan)(seeds)

    def _bind_plan(self, plan: Plan) -> Search:
        resources = map(self._resolve_resource, plan.resources)
        get_kind, is_before = self._store.kinds.get, self._chronology.is_before
        search = plan.bind_resources(self._step_budget, get_kind, is_before, *resources)
        self._searches[plan] = search
        return search

    def _resolve_resource(self, resource: Lookup | Plan | Constant) -> object:
        if isinstance(resource, Constant):
            return resource.value
        if isinstance(resource, Plan):
            return self._bind_plan(resource)
        view = self._store.get_view(resource.shape, include_ended=self._include_ended)
        return view.get_index(resource.positions, resource.width) if resource.positions else view.rows
