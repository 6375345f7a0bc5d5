"""The vocabulary that a set of files declares: signatures, implications, aliases and verb classes."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from trl_engine.syntax import tree
from trl_engine.syntax.block_index import ALIASED_NODES
from trl_engine.syntax.source import PositionedBlock, Source

VERB_CLASSES = "trl/ontology/verb_classes.trl"
# Keys that fill the same role of an event, in order of preference.
PATIENT_KEYS = ("target", "subject", "to", "of", "ally", "other", "object", "against", "victim")
AGENT_KEYS = ("agent", "by")
_SAME_ROLE = {key: keys for keys in (PATIENT_KEYS, AGENT_KEYS) for key in keys}

# The parameters of an implied tag: each key with `("key", source key)` or `("value", constant)`.
ParameterMap = tuple[tuple[str, tuple[str, object]], ...]


class Implication(NamedTuple):
    tag: str
    parameter_map: ParameterMap | None


def get_role_keys(key: str) -> tuple[str, ...]:
    return _SAME_ROLE.get(key, ())


class Vocabulary:
    def __init__(
        self, sources: Iterable[Source], base: Vocabulary | None = None, shadowed: Iterable[str] = ()
    ) -> None:
        self.signatures: dict[str, tuple[tree.Declare, ...]] = dict(base.signatures) if base else {}
        self.implies: dict[str, tuple[tree.Imply, ...]] = dict(base.implies) if base else {}
        self.aliases: dict[str, str] = dict(base.aliases) if base else {}
        self.classes: dict[str, tuple[str, ...]] = dict(base.classes) if base else {}
        for name in shadowed:
            del self.aliases[name]
        self._implications: dict[str, list[Implication]] = {}
        self._required_roles: dict[str, tuple[str, ...]] = {}
        implies = []
        for source in sources:
            for _, declaration in source.declarations:
                if isinstance(declaration, tree.Declare):
                    name = declaration.name.text
                    self.signatures[name] = (*self.signatures.get(name, ()), declaration)
                elif isinstance(declaration, tree.Alias):
                    self.aliases[declaration.name.text] = declaration.target.text
                elif isinstance(declaration, tree.Imply) and source.path == VERB_CLASSES:
                    verb = declaration.source.name.text
                    classes = [tag.name.text for tag in declaration.components]
                    self.classes[verb] = (*self.classes.get(verb, ()), *classes)
                elif isinstance(declaration, tree.Imply):
                    implies.append(declaration)
            for _, node in source.list_with_blocks(ALIASED_NODES):
                self.aliases.update((name.text, node.name.text) for name in node.aka)
        for declaration in implies:
            tag = self.resolve_alias(declaration.source.name.text)
            self.implies[tag] = (*self.implies.get(tag, ()), declaration)

    def resolve_alias(self, name: str) -> str:
        if name not in self.aliases:
            return name
        seen = []
        while name in self.aliases and name not in seen:
            seen.append(name)
            name = self.aliases[name]
        return min(seen[seen.index(name) :]) if name in seen else name

    def resolve_value(self, value: tree.Value) -> Any:
        if isinstance(value, tree.Name):
            return self.resolve_alias(value.text)
        if isinstance(value, tree.Literal):
            return get_constant(value)
        args = value.args if isinstance(value, tree.Items) else ()
        return tuple(self.resolve_value(arg.value) for arg in args)

    @cached_property
    def tags(self) -> set[str]:
        """Every tag that is defined or implied."""
        implied = (t.name.text for implies in self.implies.values() for i in implies for t in i.components)
        return {*self.signatures, *self.implies, *self.aliases, *self.classes, *self._class_names, *implied}

    @cached_property
    def _class_names(self) -> set[str]:
        return {name for classes in self.classes.values() for name in classes}

    def get_direct_classes(self, verb: str) -> tuple[str, ...]:
        """Return the verb classes that a pattern with `verb` requires."""
        return (verb,) if verb in self._class_names else self.classes.get(verb, ())

    def list_all_classes(self, verb: str) -> list[str]:
        """Return the verb classes of an event with `verb`, including their ancestors."""
        classes = list(self.get_direct_classes(verb))
        for name in classes:
            classes.extend(parent for parent in self.classes.get(name, ()) if parent not in classes)
        return classes

    def find_ancestors(self, tag: str) -> set[str]:
        """Return `tag` and all its declared parents, transitively."""
        names = [tag]
        for name in names:
            parents = {parent.name.text for d in self.signatures.get(name, ()) for parent in d.parents}
            names.extend(parents.difference(names))
        return set(names)

    def get_required_roles(self, verb: str) -> tuple[str, ...]:
        """Return the typed slots without `null` that every declaration of `verb` has."""
        if verb not in self.signatures:
            return ()
        if verb not in self._required_roles:
            role_sets = [
                {slot.name.text for slot in declaration.slots if slot.types and "null" not in slot.types}
                for declaration in self.signatures.get(verb, ())
                if declaration.keyword == "verb"
            ]
            self._required_roles[verb] = tuple(sorted(set.intersection(*role_sets))) if role_sets else ()
        return self._required_roles[verb]

    def list_missing_roles(self, verb: str, keys: Iterable[str | None]) -> list[str]:
        given = set(keys)
        return [r for r in self.get_required_roles(verb) if given.isdisjoint((r, *get_role_keys(r)))]

    def list_implications(self, tag: str) -> list[Implication]:
        """Return `tag` itself (with `parameter_map` None), then every tag that it implies."""
        if tag not in self.implies:
            return [Implication(tag, None)]
        if tag not in self._implications:
            implications = [Implication(tag, None)]
            seen = set(implications)
            for name, parameter_map in implications:
                for imply in self.implies.get(name, ()):
                    for component in imply.components:
                        step = Implication(
                            self.resolve_alias(component.name.text),
                            _map_parameters(imply, component, parameter_map, self),
                        )
                        if step not in seen:
                            seen.add(step)
                            implications.append(step)
            self._implications[tag] = implications
        return self._implications[tag]


def _map_parameters(
    imply: tree.Imply, component: tree.Tag, received: ParameterMap | None, vocabulary: Vocabulary
) -> ParameterMap:
    args = imply.source.args
    formal = {a.value.text: a.key or a.value.text for a in args if isinstance(a.value, tree.Name)}
    parameter_map: list[tuple[str, tuple[str, object]]] = []
    for key, value, _ in component.args:
        if isinstance(value, tree.Name) and (value.text in formal or not key):
            source_key = formal.get(value.text, value.text)
            source = ("key", source_key) if received is None else dict(received).get(source_key)
            if source:
                parameter_map.append((key or source_key, source))
        elif key:
            parameter_map.append((key, ("value", vocabulary.resolve_value(value))))
    return tuple(parameter_map)


def get_constant(value: tree.Name | tree.Literal) -> str | float:
    """Return a value's runtime form. A string keeps its quotes, so that `"ida"` differs from `ida`."""
    if isinstance(value, tree.Name):
        return value.text
    return f'"{value.value}"' if isinstance(value.value, str) else value.value


PositionedStatement = tuple[PositionedBlock, tree.Statement]


def list_initial_facts(source: Source) -> list[PositionedStatement]:
    """Return the declarations, tags and edges outside all scopes. An import supplies these."""
    facts: list[PositionedStatement] = []
    depth = 0
    braces, factual = tree.Open | tree.Close, tree.Node | tree.Chain | tree.Ambiguity
    for block in source.blocks:
        for statement in block.parsed.statements:
            if isinstance(statement, braces):
                depth = max(0, depth + (1 if isinstance(statement, tree.Open) else -1))
            elif not depth and isinstance(tree.unwrap_marks(statement)[1], factual):
                facts.append((block, statement))
    return facts
