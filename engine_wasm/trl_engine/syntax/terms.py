"""The grammar of values, tags, nodes and chains."""

from abc import ABC, abstractmethod
from dataclasses import replace

from trl_engine.syntax import tree
from trl_engine.syntax.cursor import Cursor, ParseError
from trl_engine.syntax.lexer import is_name, is_number
from trl_engine.syntax.tree import Arg, Body, Chain, Items, Name, Node, QuickFix, Statement, Tag, Value

_TAG_FACETS = tree.FACETS | {"~", "^"}
_AFTER_A_NAME = frozenset({"[", "@@", "("})


class TermParser(Cursor, ABC):
    in_rule = False

    @abstractmethod
    def parse_body(self, closer: str, *, conditions: bool) -> Body:
        """Parse the statements from the opening bracket at the cursor to `closer`."""

    def parse_plane_path(self) -> Name:
        first = self.parse_name("the name of a plane")
        path = first.text
        while self.token == ".":
            self.mark_joined()
            self.index += 1
            self.mark_joined()
            path += "." + self.parse_name("the name of a plane").text
        return Name(path, first.start, self.end)

    def is_at_cross_plane_name(self) -> bool:
        """Whether `<<plane|name>>` starts here."""
        if self.token != "<<":
            return False
        ahead = 2
        while self.peek_token(ahead) == ".":
            ahead += 2
        return self.peek_token(ahead) == "|" and self.peek_token(ahead + 2) == ">>"

    def parse_reference(self, description: str = "a name") -> Name:
        if not self.accept_token("<<"):
            return self.parse_name(description)
        plane = self.parse_plane_path().text
        self.mark_joined()
        self.expect_token("|")
        self.mark_joined()
        name = self.parse_name()
        self.expect_token(">>")
        return replace(name, plane=plane)

    def parse_value(self) -> Value:
        token = self.tokens[self.index]
        if is_name(token):
            return self.parse_name()
        if token[:1] == '"' or is_number(token):
            return self.parse_literal()
        if token == "[":
            return self.parse_items("]")
        if token == "{":
            if self.peek_token(2) == "=" or (self.peek_token()[:1] == '"' and self.peek_token(2) == ":"):
                return self.parse_items("}")
            return self.parse_body("}", conditions=False)
        return self.parse_reference("a value")

    def parse_items(self, closer: str) -> Items:
        opener_index = self.index
        self.index += 1
        self.enter_nesting()
        args = []
        while self.tokens[self.index] not in (closer, ""):
            if closer == "}":
                self.layout.line_starts.add(self.index)
            args.append(self.parse_argument())
            if not self.accept_token(",") and self.peek_token() not in ("=", ":"):
                break
        if self.token == "@@" and closer == ")":
            raise self.report_expected("`)`: an `@@` anchor goes after the tags, not among parameters")
        self.close_bracket(closer, opener_index)
        self.depth -= 1
        return Items(tuple(args), self.starts[opener_index], self.end)

    def parse_argument(self) -> Arg:
        token, following = self.tokens[self.index], self.tokens[self.index + 1]
        start = self.starts[self.index]
        if following == ":" and token[:1] == '"':
            label = self.parse_string()
            self.index += 1
            return Arg(label, self.parse_value(), start)
        if following not in ("=", ":") or not is_name(token):
            return Arg(None, self.parse_value(), start)
        self.index += 1
        if following == ":":
            colon = self.starts[self.index]
            fix = QuickFix("Change to =", colon, colon + 1, "=")
            message = "A parameter is written `key=value`."
            self.report_error("unexpected-token", message, colon, colon + 1, fix)
        self.index += 1
        if self.token == "[" and token in ("triggers", "context") and self.peek_token(2) != "=":
            return Arg(token, self.parse_body("]", conditions=True), start)
        return Arg(token, self.parse_value(), start)

    def parse_arguments(self) -> tuple[Arg, ...]:
        if self.tokens[self.index] != "(":
            return ()
        self.mark_joined()
        return self.parse_items(")").args

    def parse_tag(self, start: int) -> Tag:
        """Parse the content between a tag's brackets."""
        action, facet, token = "+", "", self.tokens[self.index]
        if token in ("!@", "!="):
            action, facet = token[0], token[1]
            self.index += 1
        elif token in ("+", "-", "?", "!"):
            action = token
            self.index += 1
        if not facet and self.tokens[self.index] in _TAG_FACETS:
            facet = self.tokens[self.index]
            self.index += 1
        name = self.parse_name("a tag name")
        args = self.parse_arguments() if not self.on_new_line() or self.peek_token(2) == "=" else ()
        comparison = None
        if facet == "^" and (self.token == "=" or self.token in tree.COMPARISONS):
            self.index += 1
            comparison = (self.tokens[self.index - 1], self.parse_number())
        return Tag(action, facet, name, args, comparison, start, self.end + (self.tokens[self.index] == "]"))

    def parse_tags(self) -> tuple[Tag, ...]:
        tags = []
        while self.tokens[self.index] == "[":
            opener_index = self.index
            self.index += 1
            tags.append(self.parse_tag(self.starts[opener_index]))
            while self.tokens[self.index] == "," and not self.on_new_line(1):
                self.index += 1
                tags.append(self.parse_tag(self.starts[self.index]))
            self.close_bracket("]", opener_index)
        return tuple(tags)

    def is_at_kind(self, *, leading: bool) -> bool:
        """Whether the current word is a kind keyword, and not a node that is named `work` or `set`."""
        following = self.peek_token()
        if self.on_new_line(1) and (not leading or following == "<<"):
            return False
        return is_name(following) or following[:1] == "$" or following == "<<"

    def parse_node(self, *, leading: bool = True) -> Node:
        tokens = self.tokens
        start, kind, token = self.starts[self.index], None, tokens[self.index]
        if token in tree.KINDS and self.is_at_kind(leading=leading):
            self.index += 1
            kind, token = token, tokens[self.index]
        if token == "then" and (self.in_rule or self.peek_token() == ":"):
            raise self.report_expected("a name", "missing-name")
        name = self.parse_reference() if token == "<<" else self.parse_name()
        if tokens[self.index] not in _AFTER_A_NAME:
            return Node(kind, name, (), None, (), start, self.ends[self.index - 1])
        tags = self.parse_tags()
        anchor = None
        if self.accept_token("@@"):
            anchor = self.parse_name("a time marker")
            tags += self.parse_tags()
        aka: tuple[Name, ...] = ()
        if self.tokens[self.index] == "(" and self.peek_token() == "aka":
            aka = self._parse_aliases()
            tags += self.parse_tags()
        return Node(kind, name, tags, anchor, aka, start, self.end)

    def _parse_aliases(self) -> tuple[Name, ...]:
        opener_index = self.index
        self.index += 2
        names = [self.parse_name()]
        while self.accept_token(","):
            names.append(self.parse_name())
        self.close_bracket(")", opener_index)
        return tuple(names)

    def parse_chain(self, first: Node) -> Statement:
        tokens, nodes, operators = self.tokens, [first], []
        while (token := tokens[self.index]) in tree.EDGES:
            operators.append(token)
            self.index += 1
            nodes.append(self.parse_node(leading=False))
        last = nodes[-1]
        label, tags = None, last.tags if last.kind is None else ()
        if token == ":":
            self.index += 1
            label, tags = self.parse_string("a label in double quotes"), self.parse_tags()
        elif tags:
            nodes[-1] = replace(last, tags=())
        return Chain(tuple(nodes), tuple(operators), label, tags, first.start, self.ends[self.index - 1])

    def parse_node_or_chain(self) -> Statement:
        node = self.parse_node()
        token = self.tokens[self.index]
        if token in tree.EDGES:
            return self.parse_chain(node)
        if token[:1] == '"' and not self.on_new_line():
            message = "A declaration takes no inline label. Put the display name in a comment above it."
            fix = QuickFix("Remove the label", self.end, self.ends[self.index], "")
            self.report_error("inline-label", message, self.starts[self.index], self.ends[self.index], fix)
            self.index += 1
            return replace(node, tags=node.tags + self.parse_tags(), end=self.end)
        if token == ":":
            message = "Only an edge can have a label."
            self.report_error("misplaced-label", message, node.start, self.ends[self.index])
            raise ParseError
        if token == "{" and not self.on_new_line():
            message = "Only an arc, act, scene, beat or rule has a `{ }` body. Give a node tags instead."
            self.report_error("unexpected-body", message, self.starts[self.index], self.ends[self.index])
            raise ParseError
        return node
