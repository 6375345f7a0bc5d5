"""The grammar of rules: their sections, conditions and actions."""

from abc import abstractmethod

from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.declarations import DeclarationParser
from trl_engine.syntax.lexer import is_name, is_number
from trl_engine.syntax.tree import Compare, Count, Foreach, Not, Problem, Rule, Statement, TimeBlock

_SECTIONS = ("when", "then", "unique")


class RuleParser(DeclarationParser):
    @abstractmethod
    def parse_statement(self, *, condition: bool) -> Statement: ...

    @abstractmethod
    def parse_statements(self, closers: tuple[str, ...], *, conditions: bool) -> tuple[Statement, ...]: ...

    def is_at_section(self) -> bool:
        is_label = self.peek_token() == ":" and is_name(self.token) and self.peek_token(2)[:1] != '"'
        return is_label or self.token == "then"

    def parse_rule(self, keyword: str, start: int) -> Rule:
        name = self.parse_name("a rule name")
        self.parse_tags()
        opener_index, problem_count = self.index, len(self.problems)
        if not self.accept_token("{"):
            self.report_missing(" {", "unexpected-token", "A rule's body starts with `{`.", self.index - 1)
        sections: dict[str, tuple[Statement, ...]] = {}
        unique = False
        self.in_rule = True
        while self.token not in ("}", ""):
            section = self._parse_section_name(sections)
            if section == "unique":
                unique = self.token == "true"
                if not (self.accept_token("true") or self.accept_token("false")):
                    self.report_expected("`true` or `false`")
                self.accept_token(",")
            else:
                statements = self.parse_statements(("}",), conditions=section == "when")
                sections[section] = sections.get(section, ()) + statements
        self.in_rule = False
        self.statement_failed = any(problem.severity == "error" for problem in self.problems[problem_count:])
        self.close_bracket("}", opener_index)
        for section in ("when", "then"):
            if section not in sections:
                message = f"The rule `{name.text}` needs a `{section}:` section."
                self.report_error("missing-section", message, name.start, name.end)
        earlier_problems = self.problems[:problem_count]
        broken = self.statement_failed or any(start <= p.start < self.end for p in earlier_problems)
        return Rule(name, unique, sections.get("when", ()), sections.get("then", ()), broken, start, self.end)

    def _parse_section_name(self, seen: dict[str, tuple[Statement, ...]]) -> str:
        expected = "then" if "when" in seen else "when"
        self.layout.line_starts.add(self.index)
        if not self.is_at_section() and self.token not in _SECTIONS:
            message = f"A rule needs `{expected}:` before this."
            self.report_error("missing-section", message, self.starts[self.index], self.ends[self.index])
            return expected
        word = self.parse_name()
        self.mark_joined()
        if not self.accept_token(":"):
            message = f"`{word.text}` needs a `:` after it."
            self.report_missing(":", "unexpected-token", message, self.index - 1)
        if word.text in _SECTIONS:
            return word.text
        suggestion = find_near_word(word.text, (expected,)) or find_near_word(word.text, _SECTIONS)
        message = f"A rule has `when:`, `then:` and `unique:`, but no `{word.text}:`."
        message += format_hint(suggestion)
        fix = tree.build_spelling_fix(word, suggestion)
        self.problems.append(Problem("error", "unknown-section", message, word.start, word.end, fix))
        if not suggestion and is_number(self.token):
            self.index += 1
        return suggestion or expected

    def parse_condition(self) -> Statement | None:
        """Parse syntax that is valid only in a condition. Return None if none starts at the cursor."""
        token, following, start = self.token, self.peek_token(), self.starts[self.index]
        if token == "not" and following == "(":
            self.index += 1
            return Not(self._parse_parenthesised(), start, self.end)
        if token == "not" and (is_name(following) or following[:1] == "$"):
            first = self.index = self.index + 1
            inner = self.parse_statement(condition=True)
            self.layout.bare_negations.append((first, self.index - 1))
            return Not((inner,), start, self.end)
        if token == "count" and following == "(":
            self.index += 1
            self.mark_joined()
            counted = self._parse_parenthesised()
            return Count(counted, self._parse_comparison(), self.parse_value(), start, self.end)
        if token == "beat" and following == "+":
            self.index += 2
            if not self.token.isdecimal():
                raise self.report_expected("a whole number of beats")
            beats = int(self.parse_number())
            return TimeBlock("beat", beats, None, self._parse_braced(conditions=True), start, self.end)
        if token in ("past", "future") and following == "scene":
            self.index += 1
            scene = self.parse_node()
            return TimeBlock(token, 0, scene, self._parse_braced(conditions=True), start, self.end)
        is_edge = following == ">" and not is_number(token) and not is_number(self.peek_token(2))
        if following in tree.COMPARISONS and not is_edge:
            return Compare(self.parse_value(), self._parse_comparison(), self.parse_value(), start, self.end)
        return None

    def _parse_comparison(self) -> str:
        if self.token not in tree.COMPARISONS:
            raise self.report_expected("a comparison such as `>= 2`")
        self.index += 1
        return self.tokens[self.index - 1]

    def _parse_parenthesised(self) -> tuple[Statement, ...]:
        opener_index = self.index
        if self.peek_token() == ")":
            self.index += 1
            raise self.report_expected("a condition")
        conditions = self.parse_body(")", conditions=True).statements
        self.layout.padded.update((opener_index + 1, self.index - 1))
        return conditions

    def _parse_braced(self, *, conditions: bool) -> tuple[Statement, ...]:
        if self.token != "{":
            raise self.report_expected("`{`")
        return self.parse_body("}", conditions=conditions).statements

    def parse_foreach(self, keyword: str, start: int) -> Foreach:
        node = self.parse_node()
        group = self.parse_value() if self.accept_token("in") else None
        where: tuple[Statement, ...] = ()
        if self.token == "(" and self.peek_token() == "where":
            opener_index = self.index
            self.index += 2
            where = self.parse_statements((")", "{"), conditions=True)
            self.close_bracket(")", opener_index)
        return Foreach(node, group, where, self._parse_braced(conditions=False), start, self.end)
