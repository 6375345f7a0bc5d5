"""Formats source text. It changes only whitespace and separators, so comments and meaning are preserved."""

from collections import Counter

from trl_engine.errors import EngineError
from trl_engine.syntax.lexer import is_name, is_number
from trl_engine.syntax.parser import ACTION_CALLS, KEYWORDS, Parser
from trl_engine.syntax.source import Source

_OPENERS = ("{", "[", "(")
_CLOSERS = ("}", "]", ")")
_SIGILS = frozenset({*"+-~?!=#%@&^", "!@", "!="})
_WIDTH = 100


def format_source(source: Source) -> str:
    for error in source.syntax_diagnostics:
        if error["severity"] == "error":
            message = f"Fix the syntax error on line {error['line']} before formatting: {error['message']}"
            raise EngineError("syntax_error", message)
    parser = Parser(source.text)
    parser.parse_statements((), conditions=False)
    return _Printer(parser).format_text()


class _Printer:
    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.layout = parser.layout
        self.lines: list[str] = []
        # For each open bracket: the bracket, and the indent of the line that it is on.
        self.open_brackets: list[tuple[str, int]] = []
        self.indent = 0
        self.rule_depth: int | None = None
        self.previous = ""
        self.in_sigil = False

    def format_text(self) -> str:
        tokens, layout = self.parser.tokens, self.layout
        negated = {first for first, _ in layout.bare_negations}
        closing = Counter(last for _, last in layout.bare_negations)
        gap = ""
        for index in range(tokens.index("")):
            token = tokens[index]
            gap += self.parser.gaps[index]
            if index in layout.separators and not self._is_comma_required(index):
                continue
            spelling = self.parser.source[self.parser.starts[index] : self.parser.ends[index]]
            if index in negated:
                self.lines[-1] += " ("
            self._write_token(index, token, gap, spelling + " )" * closing[index])
            if closing[index]:
                self.previous = ")"
            gap = ""
        self._write_comments(gap + self.parser.gaps[tokens.index("")], 0)
        return "\n".join(self.lines).rstrip("\n") + "\n" if self.lines else ""

    def _is_comma_required(self, comma_index: int) -> bool:
        """Whether the statements around this comma would parse as one statement without it."""
        following = self.parser.tokens[comma_index + 1]
        if self.previous in ("", ",", "{", ":") or following in ("", "}", ","):
            return False
        words = (*KEYWORDS, *ACTION_CALLS, "not", "count", "past", "future")
        return self.previous in words or following in ("as", "(")

    def _write_token(self, index: int, token: str, gap: str, spelling: str) -> None:
        starts_statement = index in self.layout.line_starts
        bracket, outer = self.open_brackets[-1] if self.open_brackets else ("", -1)
        inner = outer + 1
        if len(self.open_brackets) == self.rule_depth and bracket == "{":
            section = starts_statement and self.parser.tokens[index + 1] == ":"
            inner += not section
        if token in _CLOSERS:
            indent, breaks = outer, token == "}" and self.previous != "{"
        elif starts_statement:
            attached = token == "dialog" and self.previous not in ("{", ":", "") and self.rule_depth is None
            indent, breaks = inner + attached, True
        else:
            indent, breaks = inner + (bracket in ("", "{")), False
        if "\n" in gap and not breaks and token != "," and index not in self.layout.joined:
            is_separator = self.previous in (*_OPENERS, ",", "|") or token in (*_CLOSERS, "|")
            listed = bracket in ("(", "[") and is_separator
            field = bracket == "(" and self.parser.tokens[index + 1] == "="
            breaks = (
                listed or field or (token != "{" and len(self.lines[-1]) + self._measure_rest(index) > _WIDTH)
            )
        commented = "//" in gap
        if breaks or commented or not self.lines:
            comment_indent = inner if token in _CLOSERS else indent
            self._write_comments(gap, comment_indent, blank=starts_statement and token != "}")
            self.indent = indent
            self.lines.append("  " * indent + spelling)
        else:
            self.lines[-1] += spelling if self._omits_space(index, token) else " " + spelling
        self._update_state(index, token, starts_statement)

    def _measure_rest(self, index: int) -> int:
        """Return the width of the tokens from `index` to the statement's end, without whitespace."""
        tokens, width = self.parser.tokens, 0
        for ahead in range(index, min(index + _WIDTH, len(tokens))):
            if ahead in self.layout.line_starts or tokens[ahead] in ("", "}"):
                break
            width += 0 if ahead in self.layout.separators else len(tokens[ahead])
        return width

    def _update_state(self, index: int, token: str, starts_statement: bool) -> None:
        in_tag = bool(self.open_brackets) and self.open_brackets[-1][0] == "["
        self.in_sigil = token in _SIGILS and in_tag and (self.previous in ("[", ",") or self.in_sigil)
        if token == "rule" and starts_statement and is_name(self.parser.tokens[index + 1]):
            self.rule_depth = len(self.open_brackets) + 1
        elif token in _OPENERS:
            self.open_brackets.append((token, self.indent))
        elif token in _CLOSERS and self.open_brackets:
            if token == "}" and len(self.open_brackets) == self.rule_depth:
                self.rule_depth = None
            self.open_brackets.pop()
        self.previous = token

    def _omits_space(self, index: int, token: str) -> bool:
        previous = self.previous
        if index in self.layout.padded:
            return False
        if self.in_sigil:
            return previous + token not in ("==", "!=", "!@", "--", "@@", "~~") and not is_number(token)
        if index in self.layout.joined or previous in ("(", "[", "<<") or token in (")", "]", ",", ">>"):
            return True
        in_brackets = bool(self.open_brackets) and self.open_brackets[-1][0] != "{"
        in_parameters = in_brackets and self.parser.tokens[index - 2] != "^"
        if token == "=":
            return in_parameters and self.parser.tokens[index + 1] != "{"
        return previous == "=" and not self.lines[-1].endswith(" =")

    def _write_comments(self, gap: str, indent: int, *, blank: bool = True) -> None:
        """Write the comments in `gap`, and collapse each run of blank lines to one."""
        first, *rest = (line.strip().strip("\ufeff\u200b").strip() for line in gap.split("\n"))
        if not self.lines:
            rest.insert(0, first)
        elif first:
            self.lines[-1] += "  " + first
        for number, line in enumerate(rest, 1):
            if line:
                self.lines.append("  " * indent + line)
            elif number < len(rest) and self.lines and self.lines[-1] and (blank or any(rest[number:])):
                self.lines.append("")
