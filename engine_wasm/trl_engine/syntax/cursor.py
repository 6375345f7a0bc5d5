"""The parser's position in the token list, with error reporting and error recovery."""

from typing import NamedTuple

from trl_engine import limits
from trl_engine.syntax.lexer import is_name, is_number, tokenize, unquote_string
from trl_engine.syntax.tree import Literal, Name, Problem, QuickFix

_MAX_NUMBER_LENGTH = 100


class ParseError(Exception):
    """Aborts parsing of the current statement. The error is already in `Cursor.problems`."""


class Layout(NamedTuple):
    """Token indices that the parser records for the formatter, which cannot infer them from tokens."""

    line_starts: set[int]
    joined: set[int]
    separators: set[int]
    padded: set[int]
    bare_negations: list[tuple[int, int]]


class Cursor:
    def __init__(self, text: str) -> None:
        self.source = text
        self.tokens, self.gaps, self.starts, self.ends, self.problems = tokenize(text)
        self.index = 0
        self.depth = 0
        self.layout = Layout(set(), set(), set(), set(), [])
        # One typo causes more errors in its statement, so only the first of each is reported.
        self.statement_failed = False

    @property
    def token(self) -> str:
        return self.tokens[self.index]

    @property
    def end(self) -> int:
        """The end offset of the last consumed token."""
        return self.ends[self.index - 1] if self.index else 0

    def peek_token(self, ahead: int = 1) -> str:
        return self.tokens[self.index + ahead]

    def on_new_line(self, ahead: int = 0) -> bool:
        return "\n" in self.gaps[self.index + ahead]

    def accept_token(self, token: str) -> bool:
        if self.tokens[self.index] == token:
            self.index += 1
            return True
        return False

    def mark_joined(self) -> None:
        """Make the formatter write no space before the current token."""
        self.layout.joined.add(self.index)

    def report_error(
        self, code: str, message: str, start: int, end: int, fix: QuickFix | None = None
    ) -> None:
        if not self.statement_failed:
            self.problems.append(Problem("error", code, message, start, end, fix))
        self.statement_failed = True

    def report_expected(self, description: str, code: str = "unexpected-token") -> ParseError:
        if self.index and (not self.token or self.on_new_line()):
            index = self.index - 1
            message = f"Expected {description} after `{self.tokens[index][:40]}`."
        else:
            index, message = self.index, f"Expected {description}, but found `{self.token[:40]}`."
        self.report_error(code, message, self.starts[index], self.ends[index])
        return ParseError()

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            raise self.report_expected(f"`{token}`")

    def report_missing(self, token: str, code: str, message: str, index: int) -> None:
        """Report that `token` is missing at token `index`. Parsing continues as if it were present."""
        fix = QuickFix(f"Insert {token}", self.end, self.end, token)
        self.report_error(code, message, self.starts[index], max(self.end, self.ends[index]), fix)

    def close_bracket(self, closer: str, opener_index: int) -> None:
        if self.accept_token(closer):
            return
        if self.token not in ("", "[", "]", "}") and not self.on_new_line():
            raise self.report_expected(f"`{closer}`")
        message = f"This `{self.tokens[opener_index]}` is never closed: `{closer}` is missing."
        self.report_missing(closer, "unclosed-bracket", message, opener_index)

    def enter_nesting(self) -> None:
        """Increment `depth`. The caller decrements it, or the statement loop resets it after an error."""
        self.depth += 1
        if self.depth > limits.NESTING:
            message = f"This is nested more than {limits.NESTING} levels deep, which is the limit."
            self.report_error("too-deep", message, self.starts[self.index], self.ends[self.index])
            raise ParseError

    def parse_name(self, description: str = "a name") -> Name:
        index = self.index
        token = self.tokens[index]
        if not ((first := token[:1]).isalpha() or first == "_" or first == "$"):
            raise self.report_expected(description, "missing-name")
        self.index = index + 1
        return Name(token, self.starts[index], self.ends[index])

    def parse_string(self, description: str = "text in double quotes") -> str:
        if self.token[:1] != '"':
            raise self.report_expected(description)
        self.index += 1
        return unquote_string(self.tokens[self.index - 1])

    def parse_number(self) -> float:
        token = self.token
        if not is_number(token) or len(token) > _MAX_NUMBER_LENGTH:
            raise self.report_expected("a number" if len(token) <= _MAX_NUMBER_LENGTH else "a shorter number")
        self.index += 1
        return float(token) if "." in token else int(token)

    def parse_literal(self) -> Literal:
        start = self.starts[self.index]
        return Literal(self.parse_string() if self.token[:1] == '"' else self.parse_number(), start, self.end)

    def get_indent(self, index: int) -> int:
        gap = self.gaps[index]
        return len(gap) - gap.rfind("\n") - 1

    def skip_statement(self, first: int) -> None:
        """Skip an invalid statement, up to the next statement's line or the enclosing scope's `}`."""
        self.index = max(self.index, first + 1)
        indent = self.get_indent(first)
        consumed = self.tokens[first : self.index]
        braces = max(0, consumed.count("{") - consumed.count("}"))
        while token := self.token:
            starts_line = self.on_new_line()
            if token == "}":
                if not braces or (starts_line and self.get_indent(self.index) < indent):
                    return
                braces -= 1
            elif token == "{":
                braces += 1
            elif (
                starts_line
                and self.get_indent(self.index) <= indent
                and (is_name(token) or token[0] in "$!?*(<")
            ):
                return
            self.index += 1
