"""Stores the current facts, and an indexed view of them for each pattern shape.

`imply`, verb classes, role slots and symmetric edges are applied when a fact is added to a view. The matcher
sees only rows.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from trl_engine.evaluation.facts import Fact, FactBatch, FactTable, Firing
from trl_engine.evaluation.values import (
    ANY_TAG,
    INTERNAL,
    OTHER_END,
    STAT,
    VERB_CLASS,
    Params,
    Row,
    Serial,
    Value,
)
from trl_engine.evaluation.views import Shape, View
from trl_engine.model.vocabulary import ParameterMap, Vocabulary, get_role_keys
from trl_engine.syntax.tree import EDGES, SYMMETRIC_EDGES

_Projection = Callable[[Fact], tuple[Row, ...]]


class _Relation:
    """The facts of one predicate, and their projections into views.

    While a view's rows would equal `current`, both use the same dict, and `is_shared` is True.
    """

    __slots__ = ("current", "has_levels", "history", "is_shared", "projections", "variants")

    def __init__(self) -> None:
        self.history: list[Serial] = []
        # Keyed by ends and sorted parameters. Facts with parameters are also in `variants`, keyed by ends.
        self.current: dict[Row, Serial] = {}
        self.variants: dict[Row, dict[Fact, None]] = {}
        self.projections: list[tuple[_Projection, View]] = []
        self.is_shared = self.has_levels = False

    def unshare_rows(self) -> None:
        if self.is_shared:
            self.current, self.is_shared = dict(self.current), False


class Store:
    def __init__(self, vocabulary: Vocabulary, kinds: dict[str, str]) -> None:
        self.vocabulary = vocabulary
        self.kinds = kinds
        self.table = FactTable()
        self.changed: dict[View, None] = {}
        self.new_predicates: list[str] = []
        # For each predicate in patterns: the stored predicates that match it, with the implied tag and
        # parameters.
        self.sources: dict[str, list[tuple[str, str, ParameterMap | None]]] = {}
        self._relations: dict[str, _Relation] = {}
        self._views: dict[tuple[Shape, bool], View] = {}
        self._live_views: dict[str, list[tuple[Shape, View]]] = {}

    def iter_history(self) -> Iterator[Fact]:
        """Yield every tag and edge, current or ended, grouped by predicate."""
        for predicate, relation in self._relations.items():
            if predicate[0] != INTERNAL:
                yield from self.table.get_facts(relation.history)

    def get_view(self, shape: Shape, *, include_ended: bool = False) -> View:
        """Return the live view for `shape`, or with `include_ended`, a snapshot that has ended facts too."""
        view = self._views.get((shape, include_ended))
        if view is None:
            view = View(self.changed)
            sources = self.sources.get(shape.predicate, ())
            for stored, tag, parameter_map in sources:
                project = self._build_projection(shape, stored, tag, parameter_map)
                relation = self._relations[stored]
                is_identical = project is _project_ends and len(sources) == 1 and not relation.variants
                if is_identical and not (include_ended or relation.is_shared or stored[0] == INTERNAL):
                    view.rows, relation.is_shared = relation.current, True
                else:
                    for fact in self.table.get_facts(relation.history):
                        for row in project(fact) if include_ended or fact.until is None else ():
                            view.add_row(row, fact.serial)
                if not include_ended:
                    relation.projections.append((project, view))
            if not include_ended:
                self._live_views.setdefault(shape.predicate, []).append((shape, view))
            self._views[shape, include_ended] = view
        return view

    def list_current(self, predicate: str, ends: Row) -> list[Fact]:
        """Return the current facts with this predicate and these ends, whatever their parameters."""
        relation = self._relations.get(predicate)
        if not relation:
            return []
        variants = relation.variants.get(ends, ())
        return [self.table[relation.current[ends]], *variants] if ends in relation.current else [*variants]

    def has_fact(self, predicate: str, ends: Row, params: Params, level: str) -> bool:
        """Whether adding this fact would change nothing."""
        relation = self._relations.get(predicate)
        serial = relation.current.get(_build_key(ends, params)) if relation else None
        return serial is not None and _merge_levels(level, old := self.table[serial].level) == old

    def add_fact(
        self,
        predicate: str,
        ends: Row,
        params: Params,
        facet: str,
        level: str,
        now: int,
        cause: Firing | None,
    ) -> tuple[Fact, bool]:
        """Add a fact unless it already holds. Return the fact, and whether it is new."""
        relation, table = self._relations.get(predicate) or self._create_relation(predicate), self.table
        key = _build_key(ends, params) if params else ends
        if key in relation.current:
            fact = table[relation.current[key]]
            self._merge_level(fact, level)
            return fact, False
        serial = table.size
        table.size += 1
        fact = table[serial] = Fact(serial, predicate, ends, params, facet, level, now, cause)
        relation.history.append(serial)
        if level:
            relation.has_levels = True
        if params:
            relation.unshare_rows()
            relation.variants.setdefault(ends, {})[fact] = None
        for project, view in relation.projections:
            for row in project(fact):
                view.add_row(row, serial)
        # Internal rows may repeat, and each copy is ended separately.
        if predicate[0] != INTERNAL:
            relation.current[key] = serial
        return fact, True

    def add_batch(self, batch: FactBatch) -> tuple[list[Serial], list[Serial]]:
        """Return the serial for each row, and the new serials. Plain rows need no Python-level loop."""
        predicate, level, rows = batch.change.predicate, batch.change.level, batch.rows
        relation = self._relations.get(predicate) or self._create_relation(predicate)
        current = relation.current
        before = len(current)
        new = serials = list(map(current.setdefault, rows, self.table.reserve_serials(batch), strict=False))
        if level:
            relation.has_levels = True
        if (count := len(current) - before) < len(rows):
            rows = list(islice(reversed(current), count))[::-1]
            new = list(islice(reversed(current.values()), count))[::-1]
            for serial in dict.fromkeys(serials) if relation.has_levels else ():
                if serial < batch.first_serial:
                    self._merge_level(self.table[serial], level)
        relation.history += new
        for project, view in relation.projections if new else ():
            if view.rows is current:
                view.register_rows(rows, new)
            else:
                for fact in self.table.get_facts(new):
                    for row in project(fact):
                        view.add_row(row, fact.serial)
        return serials, new

    def end_fact(self, fact: Fact, moment: int) -> None:
        relation = self._relations[fact.predicate]
        self._remove_from_views(fact)
        fact.until = moment
        relation.current.pop(_build_key(fact.ends, fact.params), None)
        if fact.params:
            del relation.variants[fact.ends][fact]

    def _merge_level(self, fact: Fact, level: str) -> None:
        if level != fact.level and (level := _merge_levels(level, fact.level)) != fact.level:
            self.set_level(fact, level)

    def set_level(self, fact: Fact, level: str) -> None:
        relation = self._relations[fact.predicate]
        self._remove_from_views(fact)
        fact.level, relation.has_levels = level, True
        for project, view in relation.projections:
            for row in project(fact):
                view.add_row(row, fact.serial)

    def _remove_from_views(self, fact: Fact) -> None:
        for project, view in self._relations[fact.predicate].projections:
            for row in project(fact):
                view.remove_row(row, fact.serial)

    def _create_relation(self, stored: str) -> _Relation:
        relation = self._relations[stored] = _Relation()
        is_tag = stored[0] not in (INTERNAL, STAT) and stored not in EDGES
        for tag, parameter_map in self.vocabulary.list_implications(stored):
            classes = [VERB_CLASS + name for name in self.vocabulary.list_all_classes(tag)]
            for predicate in (tag, ANY_TAG, *classes) if is_tag else (tag,):
                if predicate not in self.sources:
                    self.new_predicates.append(predicate)
                sources = self.sources.setdefault(predicate, [])
                if len(sources) == 1:
                    self._relations[sources[0][0]].unshare_rows()
                sources.append((stored, tag, parameter_map))
                for shape, view in self._live_views.get(predicate, ()):
                    projection = self._build_projection(shape, stored, tag, parameter_map)
                    relation.projections.append((projection, view))
        return relation

    def _build_projection(
        self, shape: Shape, stored: str, tag: str, parameter_map: ParameterMap | None
    ) -> _Projection:
        if stored[0] == INTERNAL:
            return _project_ends
        if shape.more_classes and not set(shape.more_classes).issubset(self.vocabulary.list_all_classes(tag)):
            return lambda fact: ()
        keys, level = shape.keys, set(shape.level)
        needs_roles = shape.verb and bool(self.vocabulary.get_required_roles(stored))
        symmetric = stored in SYMMETRIC_EDGES
        if not (keys or level or needs_roles or symmetric or shape.predicate == ANY_TAG):
            return _project_ends
        kinds, vocabulary = self.kinds, self.vocabulary
        tag_column = (tag,) if shape.predicate == ANY_TAG else ()
        mirrored_keys = [OTHER_END.get(key, key) for key in keys] if symmetric else ()

        def project_fact(fact: Fact) -> tuple[Row, ...]:
            if level and not level.issubset(fact.level):
                return ()
            params = dict(fact.params)
            is_checked = needs_roles and kinds.get(fact.subject) == "evt"
            if is_checked and vocabulary.list_missing_roles(stored, params):
                return ()
            if parameter_map is not None:
                params = {
                    k: v if origin == "value" else params[str(v)]
                    for k, (origin, v) in parameter_map
                    if origin == "value" or v in params
                }
            values = tuple(map(params.get, keys))
            if symmetric:
                rows = fact.ends + values, fact.ends[::-1] + tuple(map(params.get, mirrored_keys))
                return tuple(row for row in dict.fromkeys(rows) if None not in row)
            if None in values and not (shape.verb and (values := _match_by_role(keys, params))):
                return ()
            return (fact.ends + tag_column + values,)

        return project_fact


def _project_ends(fact: Fact) -> tuple[Row, ...]:
    return (fact.ends,)


def _build_key(ends: Row, params: Params) -> Row:
    return ends + (tuple(sorted(params)) if len(params) > 1 else params)


def _merge_levels(added: str, current: str) -> str:
    """Merge two sets of marks: `!` remains if either has it, and any other mark only if both do."""
    return (
        current if added == current else "".join(sorted({*added} & {*current} | {"!"} & {*added, *current}))
    )


def _match_by_role(keys: tuple[str, ...], params: dict[str, Value]) -> Row:
    """Return the values for `keys`. A missing key takes an unused parameter that has the same role."""
    unused = {key: value for key, value in params.items() if key not in keys}
    values = []
    for key in keys:
        if key in params:
            values.append(params[key])
        elif substitute := next(filter(unused.__contains__, get_role_keys(key)), None):
            values.append(unused.pop(substitute))
        else:
            return ()
    return tuple(values)
