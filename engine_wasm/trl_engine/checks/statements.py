"""Checks that depend only on one block and the story's declarations, so their results can be cached."""

from trl_engine.checks.rules import check_rule
from trl_engine.model import dialog
from trl_engine.model.story import Story
from trl_engine.results import Severity
from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.source import ParsedBlock
from trl_engine.syntax.tree import Literal, Name, Problem, QuickFix, Tag

_RESERVED_KINDS = {"site": ("set", "a set"), "event": ("evt", "an evt")}
_NODE_TYPES = frozenset({"concept", "entity", "node"})
_SLOT_TYPES = _NODE_TYPES | tree.KINDS | {"value", "null"}
_MIN_CHECKED_TAG_LENGTH = 5


class SpellingSuggester:
    """Suggests the name or tag for a typo. Event names are excluded, because they change too often."""

    def __init__(self, story: Story, cast: set[str]) -> None:
        self.names = cast | story.corpus.concepts.keys()
        self.tags = story.vocabulary.tags | story.corpus.rule_tags.keys() | story.corpus.concepts.keys()
        self._suggestions: dict[tuple[str, bool], str | None] = {}

    def suggest_word(self, word: str, *, tag: bool = False) -> str | None:
        if (word, tag) not in self._suggestions:
            if len(self._suggestions) > 20_000:
                self._suggestions.clear()
            self._suggestions[word, tag] = find_near_word(word, self.tags if tag else self.names)
        return self._suggestions[word, tag]


class BlockCheck:
    """Checks one block. If `is_cacheable`, the result is valid until a kind in `dependencies` changes."""

    def __init__(self, story: Story, spelling: SpellingSuggester, block: ParsedBlock) -> None:
        self.problems: list[Problem] = []
        self.dependencies: set[str] = set()
        self.is_cacheable = not block.index.sidecars
        self._story, self._spelling, self._vocabulary = story, spelling, story.vocabulary
        for statement in block.index.story_statements:
            self._check_statement(statement)
        for statement in block.index.declarations:
            self._check_declaration(statement)
        del self._story

    def _add_problem(
        self, severity: Severity, code: str, message: str, location: tree.Located, fix: QuickFix | None = None
    ) -> None:
        self.problems.append(Problem(severity, code, message, location.start, location.end, fix))

    def _add_typo(
        self, severity: Severity, code: str, message: str, name: Name, suggestion: str | None
    ) -> None:
        self._add_problem(
            severity, code, message + format_hint(suggestion), name, tree.build_spelling_fix(name, suggestion)
        )

    def _get_kind(self, name: Name) -> str | None:
        text = self._vocabulary.resolve_alias(name.text)
        self.dependencies.add(text)
        return self._story.kinds.get(text) or ("concept" if text in self._story.corpus.concepts else None)

    def _check_statement(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Node):
            self._check_node(statement)
        elif isinstance(statement, tree.Chain):
            for tag in statement.tags:
                self._check_tag(tag, None)
        elif isinstance(statement, tree.Call) and statement.name == "dialog":
            self._check_dialog(statement)
        elif isinstance(statement, tree.Foreach):
            message = "`foreach` belongs in a rule's `then:`."
            self._add_problem("error", "misplaced-statement", message, statement)

    def _check_node(self, node: tree.Node) -> None:
        name = node.name
        kind = node.kind or self._get_kind(name)
        if name.text[:1] == "$":
            self._report_variable(name)
        elif not kind and not self._story.import_missing and len(name.text) > 2:
            suggestion = self._spelling.suggest_word(name.text)
            if suggestion:
                message = f"`{name.text}` is not declared."
                self._add_typo("warning", "undeclared-name", message, name, suggestion)
        for tag in node.tags:
            self._check_tag(tag, kind)

    def _report_variable(self, name: Name) -> None:
        message = f"`{name.text}` is a variable, which only a rule can have."
        self._add_problem("error", "stray-variable", message, name)

    def _check_tag(self, tag: Tag, node_kind: str | None) -> None:
        name = self._vocabulary.resolve_alias(tag.name.text)
        self._check_tag_spelling(tag)
        if tag.comparison and tag.comparison[0] != "=":
            message = "Only a rule's `when:` can compare a stat. Set it with `=`."
            self._add_problem("error", "stat-comparison", message, tag)
        if node_kind == "evt" and tag.action == "+":
            for role in self._vocabulary.list_missing_roles(name, (arg.key for arg in tag.args)):
                message = f"`{name}` needs `{role}=`. Without it, no rule recognises this event."
                self._add_problem("warning", "missing-role", message, tag)
        for key, value, _ in tag.args:
            if key is None:
                message = "No rule can match a value without `key=`."
                self._add_problem("warning", "unnamed-parameter", message, value)
            elif isinstance(value, Name | Literal):
                self._check_argument(tag, key, value)

    def _check_tag_spelling(self, tag: Tag) -> None:
        name = tag.name.text
        if len(name) >= _MIN_CHECKED_TAG_LENGTH and name not in self._spelling.tags and name[0] != "$":
            suggestion = self._spelling.suggest_word(name, tag=True)
            if suggestion and suggestion[0].isupper() == name[0].isupper():
                message = f"Nothing defines the tag `{name}`."
                self._add_typo("hint", "unknown-tag", message, tag.name, suggestion)

    def _check_argument(self, tag: Tag, key: str, value: Name | Literal) -> None:
        if isinstance(value, Literal) or value.text in ("true", "false"):
            kind = "value"
        elif value.text[0] == "$":
            self._report_variable(value)
            return
        elif not (kind := self._get_kind(value) or ""):
            known = value.text in self._story.chronology.markers or self._story.import_missing
            if value.text[0].islower() and key != "as" and not known:
                suggestion = self._spelling.suggest_word(value.text)
                message = f"`{value.text}` is not declared."
                self._add_typo("warning", "undeclared-name", message, value, suggestion)
            return
        if tag.facet == "~" and key == "target" and isinstance(value, Literal):
            message = "An intent is aimed at a node, so write a name here."
            self._add_problem("error", "intent-target", message, value)
        elif key in _RESERVED_KINDS and kind != _RESERVED_KINDS[key][0]:
            message = f"`{key}=` must name {_RESERVED_KINDS[key][1]}, and this is declared `{kind}`."
            message = message if kind != "value" else message.split(",")[0] + "."
            self._add_problem("error", f"{key}-kind", message, value)
        else:
            self._check_slot(self._vocabulary.resolve_alias(tag.name.text), key, value, kind)

    def _check_slot(self, tag: str, key: str, value: Name | Literal, kind: str) -> None:
        """Check an argument's type. It need match only one of the declarations of `tag`."""
        declarations = self._vocabulary.signatures.get(tag, ())
        slots = [slot for declaration in declarations for slot in declaration.slots if slot.name.text == key]
        matching_types = {kind} if kind == "value" else {kind, *_NODE_TYPES}
        compatible = [slot for slot in slots if not slot.types or not matching_types.isdisjoint(slot.types)]
        if slots and not compatible:
            message = f"`{key}=` of `{tag}` takes {' or '.join(slots[-1].types)}, not {kind}."
            self._add_problem("warning", "slot-type", message, value)
        elif compatible and isinstance(value, Name) and all(slot.constraints for slot in compatible):
            self.is_cacheable = False
            node = self._vocabulary.resolve_alias(value.text)
            node_tags = self._story.get_cached(_collect_added_tags).get(node, set())
            missing = [
                [c.name.text for c in s.constraints if c.name.text not in node_tags] for s in compatible
            ]
            if all(missing):
                message = f"`{key}=` of `{tag}` must be tagged `{missing[0][0]}`, and `{value.text}` is not."
                self._add_problem("warning", "slot-constraint", message, value)

    def _check_dialog(self, call: tree.Call) -> None:
        kind = call.get_field("kind")
        if isinstance(kind, Name) and kind.text not in dialog.KINDS:
            message = f"A dialog's kind is one of {', '.join(dialog.KINDS)}."
            self._add_typo("warning", "dialog-kind", message, kind, find_near_word(kind.text, dialog.KINDS))
        try:
            dialog.load_prose(self._story, self._story.source.path, call)
        except dialog.ProseError as error:
            self.problems.append(error.problem)

    def _check_declaration(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Rule) and not statement.broken:
            self._check_rule(statement)
        elif isinstance(statement, tree.Declare):
            for slot in statement.slots:
                if slot.name.text in tree.KINDS | tree.VOCABULARY_KINDS:
                    message = f"The slot `{slot.name.text}` is named after a keyword."
                    self._add_problem("hint", "keyword-slot", message, slot.name)
                for unknown in sorted(set(slot.types) - _SLOT_TYPES):
                    message = f"`{unknown}` is not a type.{format_hint(find_near_word(unknown, _SLOT_TYPES))}"
                    self._add_problem("warning", "unknown-type", message, slot.name)
        elif isinstance(statement, tree.Assoc):
            for name, _ in statement.targets:
                is_known = self._get_kind(name) or name.text in self._spelling.tags
                if not is_known and not self._story.corpus.has_stem(name.text):
                    message = f"`{name.text}` is no concept, tag or trope that is loaded."
                    suggestion = self._spelling.suggest_word(name.text)
                    self._add_typo("hint", "dangling-assoc", message, name, suggestion)

    def _check_rule(self, rule: tree.Rule) -> None:
        self.problems += check_rule(rule)
        for statement in tree.walk([rule]):
            if isinstance(statement, tree.Call) and statement.name == "dialog":
                self._check_dialog(statement)


def _collect_added_tags(story: Story) -> dict[str, set[str]]:
    vocabulary = story.vocabulary
    nodes = [node for block in story.source.blocks for node in block.parsed.index.nodes]
    background = story.imported_facts + [pair for pairs in story.corpus.concepts.values() for pair in pairs]
    nodes += [node for node in tree.walk(s for _, s in background) if isinstance(node, tree.Node)]
    node_tags: dict[str, set[str]] = {}
    for node in nodes:
        for tag in node.tags:
            if tag.action == "+":
                for implied, _ in vocabulary.list_implications(vocabulary.resolve_alias(tag.name.text)):
                    node_tags.setdefault(node.name.text, set()).update(vocabulary.find_ancestors(implied))
    return node_tags
