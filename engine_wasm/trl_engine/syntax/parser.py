"""Parses statements. Parsing never fails: it returns a syntax tree and a list of problems."""

from collections.abc import Callable
from dataclasses import replace

from trl_engine import limits
from trl_engine.spelling import find_near_word, format_hint
from trl_engine.syntax import tree
from trl_engine.syntax.cursor import ParseError
from trl_engine.syntax.lexer import is_name, is_number
from trl_engine.syntax.rules import RuleParser
from trl_engine.syntax.tree import Ambiguity, Body, Name, Node, Problem, QuickFix, Statement, Wrapped

_WRAPPERS = ("!", "*", "?")
_AFTER_A_SUBJECT = tree.EDGES | {"["}
ACTION_CALLS = ("dialog", "surface", "surface_global", "prompt", "fork")
_CONDITION_CALLS = ("before", "after", "ui_click")


class Parser(RuleParser):
    def parse_statements(self, closers: tuple[str, ...], *, conditions: bool) -> tuple[Statement, ...]:
        statements: list[Statement] = []
        depth, failed = self.depth, self.statement_failed
        inline = bool(closers) and closers[0] != "}"
        while (token := self.tokens[self.index]) and token not in closers:
            if token == ",":
                if not inline:
                    self.layout.separators.add(self.index)
                self.index += 1
                continue
            if closers and (token == "}" or (self.in_rule and self.is_at_section())):
                break
            if inline and statements and self.on_new_line() and not self._is_closed_later(closers[0]):
                break
            first = self.index
            if not inline or (statements and self.tokens[first - 1] != ","):
                self.layout.line_starts.add(first)
            if self.statement_failed and not inline and (not first or self.on_new_line()):
                self.statement_failed = False
            try:
                # Most statements start with a plain name, and can be nothing but a node or a chain.
                plain = self.tokens[first + 1] in _AFTER_A_SUBJECT and token[0].isalpha() and not depth
                if plain and token not in KEYWORDS and not conditions:
                    self.depth = 1
                    statements.append(self.parse_node_or_chain())
                    self.depth = 0
                else:
                    statements.append(self.parse_statement(condition=conditions))
            except ParseError:
                if inline or depth > limits.NESTING // 2:
                    raise
                self.depth = depth
                self.skip_statement(first)
                statements.extend(self._recover_declaration(first))
                if len(self.problems) > limits.SYNTAX_ERRORS:
                    self.index = self.tokens.index("", self.index)
        self.statement_failed |= failed
        return tuple(statements)

    def _is_closed_later(self, closer: str) -> bool:
        """Whether `closer` follows within 2,000 tokens. If not, the bracket ends with its line."""
        opener, unclosed = "(" if closer == ")" else "[", 1
        for token in self.tokens[self.index : self.index + 2000]:
            unclosed += (token == opener) - (token == closer)
            if not unclosed:
                return True
        return False

    def _recover_declaration(self, first: int) -> list[Statement]:
        """Return a node for an invalid declaration, so that its uses are not reported as undeclared."""
        is_declaration = self.tokens[first] in tree.KINDS and is_name(self.tokens[first + 1])
        if not is_declaration or self.index < first + 2:
            return []
        name = Name(self.tokens[first + 1], self.starts[first + 1], self.ends[first + 1])
        return [Node(self.tokens[first], name, (), None, (), self.starts[first], name.end)]

    def parse_body(self, closer: str, *, conditions: bool) -> Body:
        opener_index = self.index
        self.index += 1
        statements = self.parse_statements((closer,), conditions=conditions)
        self.close_bracket(closer, opener_index)
        return Body(statements, self.starts[opener_index], self.end)

    def parse_statement(self, *, condition: bool) -> Statement:
        self.enter_nesting()
        statement = (self.parse_condition() if condition else None) or self._dispatch_statement(condition)
        self.depth -= 1
        return statement

    def _dispatch_statement(self, condition: bool) -> Statement:
        token, start = self.tokens[self.index], self.starts[self.index]
        if is_name(token):
            return self._parse_word_statement(token, start, condition)
        if token[:1] == "$" or self.is_at_cross_plane_name():
            return self.parse_node_or_chain()
        if token == "}" and self.depth == 1:
            self.index += 1
            while (
                self.token in _WRAPPERS
                and not self.gaps[self.index]
                and (self.gaps[self.index + 1] or not self.peek_token())
            ):
                self.mark_joined()
                self.index += 1
            return tree.Close(start, start + 1)
        if token in _WRAPPERS:
            return self._parse_wrapped(token, start, condition)
        if token == "(" and not condition:
            return self._parse_ambiguity(start)
        if token == "<<":
            return self._parse_plane(start, condition)
        if not token or token == "}":
            raise self.report_expected("a statement")
        message = f"A statement cannot start with `{token[:40]}`."
        self.report_error("unexpected-token", message, start, self.ends[self.index])
        raise ParseError

    def _parse_word_statement(self, word: str, start: int, condition: bool) -> Statement:
        following = self.peek_token()
        if following == "(":
            if word in (_CONDITION_CALLS if condition else ACTION_CALLS):
                self.index += 1
                return tree.Call(word, self.parse_arguments(), start, self.end)
            if not self.gaps[self.index + 1] or word == "not":
                raise self._report_unknown_call(condition)
        elif word not in KEYWORDS and is_name(following) and not self.on_new_line(1):
            word = self._correct_keyword(word)
        if word in tree.KINDS or word in tree.VOCABULARY_KINDS:
            if self.on_new_line(1) and following in KEYWORDS and is_name(self.peek_token(2)):
                self.index += 1
                raise self.report_expected("a name", "missing-name")
            may_open_scope = word in tree.SCOPE_KINDS and not condition and not self.in_rule
            if may_open_scope and (scope := self._parse_scope_header(word)):
                return scope
        if word in _KEYWORD_PARSERS and self._is_keyword_use(word, following):
            if condition or (word in _TOP_LEVEL_PARSERS and self.depth > 1):
                message = f"`{word}` cannot stand here."
                self.report_error("misplaced-statement", message, start, self.ends[self.index])
                raise ParseError
            self.index += 1
            return _KEYWORD_PARSERS[word](self, word, start)
        return self.parse_node_or_chain()

    def _is_keyword_use(self, word: str, following: str) -> bool:
        """Keywords are contextual: `resolve [+Firm]` is about a node called `resolve`."""
        if word == "retcon":
            return following == "{"
        if word in ("import", "print"):
            is_bare_import = word == "import" and is_name(following) and not self.on_new_line(1)
            return is_bare_import or following[:1] == '"'
        if word == "resolve" and self.on_new_line(1):
            return self.peek_token(2) == "->"
        return is_name(following) or (word == "foreach" and following[:1] == "$")

    def _report_unknown_call(self, condition: bool) -> ParseError:
        name = self.parse_name()
        known = (*_CONDITION_CALLS, "not", "count") if condition else ACTION_CALLS
        suggestion = find_near_word(name.text, known)
        message = f"`{name.text}(…)` cannot stand here.{format_hint(suggestion)}"
        fix = tree.build_spelling_fix(name, suggestion)
        self.report_error("unknown-form", message, name.start, name.end, fix)
        return ParseError()

    def _correct_keyword(self, word: str) -> str:
        """Report and correct a misspelt keyword. Two names in a row are legal, but `chr ida` is a typo."""
        min_length = 2 if self.peek_token(2) in ("{", "[") else 3
        suggestion = find_near_word(word, KEYWORDS) if min_length <= len(word) < 9 else None
        suggestion = suggestion or _KEYWORD_SYNONYMS.get(word)
        if not suggestion:
            return word
        name = Name(word, self.starts[self.index], self.ends[self.index])
        message = f"`{word}` is not a keyword.{format_hint(suggestion)}"
        fix = tree.build_spelling_fix(name, suggestion)
        self.problems.append(Problem("error", "unknown-keyword", message, name.start, name.end, fix))
        self.tokens[self.index] = suggestion
        return suggestion

    def _parse_scope_header(self, kind: str) -> tree.Open | None:
        """Parse a scope's header. Return None if no body follows, so the statement is a node or chain."""
        first, token = self.index, self.peek_token()
        named = is_name(token)
        if not (named or token[:1] == '"' or is_number(token)) or set(
            self.tokens[first - self.depth + 1 : first]
        ) - {*_WRAPPERS}:
            return None
        self.index += 1
        start = self.starts[first + 1]
        name = self.parse_name() if named else Name(str(self.parse_literal().value), start, self.end)
        tags: tuple[tree.Tag, ...] = ()
        slot = anchor = None
        try:
            while self.token in ("[", "@", "@@"):
                tags += self.parse_tags()
                if self.accept_token("@"):
                    slot = self.parse_name("a position such as `finale`")
                elif self.accept_token("@@"):
                    anchor = self.parse_name("a time marker")
        except ParseError:
            self._skip_to_brace()
        if self.token != "{" and not self.on_new_line() and self._skip_to_brace(report=True):
            named = False
        if not self.accept_token("{"):
            if named:
                self.index = first
                return None
            self.report_missing(" {", "unexpected-token", f"This {kind} needs a `{{` to open it.", first)
        node = Node(kind, name, tags, anchor, (), self.starts[first], self.end)
        return tree.Open(node, slot, "", node.start, node.end)

    def _skip_to_brace(self, *, report: bool = False) -> bool:
        ahead = 0
        while self.peek_token(ahead) not in ("{", "}", "", *KEYWORDS) and not self.on_new_line(ahead):
            ahead += 1
        if self.peek_token(ahead) != "{":
            return False
        if report:
            self.report_expected("`{`")
        self.index += ahead
        return True

    def _parse_wrapped(self, mark: str, start: int, condition: bool) -> Statement:
        opener_index = self.index
        self.index += 1
        self.mark_joined()
        inner = self.parse_statement(condition=condition)
        if isinstance(inner, tree.Open):
            return replace(inner, marks=mark + inner.marks)
        # A mark at the start of a line, with no space after it, opens the next statement.
        starts_line = self.on_new_line() and not self.gaps[self.index + 1]
        opens_next = starts_line and self.peek_token() not in ("", *_WRAPPERS)
        if self.token == mark and not opens_next:
            self.mark_joined()
            self.index += 1
        elif mark == "*":
            message, fix = "This `*` has no partner.", QuickFix("Insert *", self.end, self.end, "*")
            self.problems.append(Problem("warning", "unbalanced-wrapper", message, start, start + 1, fix))
        else:
            self.report_missing(mark, "unbalanced-wrapper", f"This `{mark}` has no partner.", opener_index)
        if self.token == "as" and is_name(self.peek_token()):
            inner = self._parse_as_clause(inner)
        return Wrapped(mark, inner, start, self.end)

    def _parse_as_clause(self, statement: Statement) -> Statement:
        if isinstance(statement, Wrapped):
            return replace(statement, statement=self._parse_as_clause(statement.statement))
        if not isinstance(statement, Ambiguity):
            message = "`as` names an ambiguity, such as `(A | B)`."
            self.report_error("unexpected-token", message, self.starts[self.index], self.ends[self.index])
            raise ParseError
        self.index += 1
        return replace(statement, name=self.parse_name())

    def _parse_ambiguity(self, start: int) -> Statement:
        opener_index = self.index
        self.index += 1
        branches, open_ended = [], False
        while True:
            if open_ended := self.accept_token("..."):
                if self.token == "|":
                    raise self.report_expected("`)`, since `...` comes last")
                break
            statements = self.parse_statements((")", "|"), conditions=False)
            if not statements:
                raise self.report_expected("a statement or `...`")
            branches.append(Body(statements, statements[0].start, self.end))
            if not self.accept_token("|"):
                break
        self.close_bracket(")", opener_index)
        ambiguity = Ambiguity(tuple(branches), open_ended, None, start, self.end)
        is_named = self.token == "as" and is_name(self.peek_token())
        return self._parse_as_clause(ambiguity) if is_named else ambiguity

    def _parse_plane(self, start: int, condition: bool) -> Statement:
        opener_index = self.index
        self.index += 1
        path = self.parse_plane_path()
        if self.accept_token("|"):
            inner = self.parse_statement(condition=condition)
            self.close_bracket(">>", opener_index)
            return tree.OnPlane(path, inner, start, self.end)
        options = []
        if self.accept_token(":"):
            options.append(self.parse_argument())
            while self.accept_token(","):
                options.append(self.parse_argument())
        self.close_bracket(">>", opener_index)
        return tree.Plane(path, tuple(options), start, self.end)

    def parse_resolve(self, keyword: str, start: int) -> tree.Resolve:
        name = self.parse_name("the name of an ambiguity")
        self.expect_token("->")
        return tree.Resolve(name, self.parse_statement(condition=False), start, self.end)

    def parse_retcon(self, keyword: str, start: int) -> tree.Retcon:
        opener_index, entries = self.index, []
        self.index += 1
        while self.token == "," or self.peek_token() == "->":
            if not self.accept_token(","):
                self.layout.line_starts.add(self.index)
                entries.append(self.parse_resolve(keyword, self.starts[self.index]))
        if self.token not in ("}", ""):
            raise self.report_expected("`name -> statement` or `}`")
        self.close_bracket("}", opener_index)
        return tree.Retcon(tuple(entries), start, self.end)

    def parse_print(self, keyword: str, start: int) -> tree.Call:
        text = self.parse_literal()
        return tree.Call(keyword, (tree.Arg("text", text, text.start),), start, self.end)


_KeywordParser = Callable[[Parser, str, int], Statement]
_TOP_LEVEL_PARSERS: dict[str, _KeywordParser] = {
    "import": Parser.parse_import,
    "ref": Parser.parse_import,
    "imply": Parser.parse_imply,
    "alias": Parser.parse_alias,
    "assoc": Parser.parse_assoc,
    "chron": Parser.parse_chron,
    "rule": Parser.parse_rule,
    "retcon": Parser.parse_retcon,
    **dict.fromkeys(tree.VOCABULARY_KINDS, Parser.parse_vocabulary),
}
_KEYWORD_PARSERS: dict[str, _KeywordParser] = {
    **_TOP_LEVEL_PARSERS,
    "resolve": Parser.parse_resolve,
    "foreach": Parser.parse_foreach,
    "print": Parser.parse_print,
}
KEYWORDS = tree.KINDS | _KEYWORD_PARSERS.keys()
_KEYWORD_SYNONYMS = {"character": "char", "object": "obj", "event": "evt", "setting": "set"}
