"""Parses declarations: imports, vocabulary, aliases, associations and `chron` statements."""

from trl_engine.syntax.terms import TermParser
from trl_engine.syntax.tree import Alias, Assoc, Chain, Chron, Declare, Imply, Import, Node, Slot


class DeclarationParser(TermParser):
    """Each `parse_` method is called with the cursor just after the statement's keyword."""

    def parse_import(self, keyword: str, start: int) -> Import:
        only = None
        if keyword == "ref":
            only = self.parse_name()
            self.expect_token("from")
        return Import(self.parse_string("a path in double quotes"), only, start, self.end)

    def parse_vocabulary(self, keyword: str, start: int) -> Declare:
        name, slots = self.parse_name(), []
        if self.token == "(" and not self.on_new_line():
            opener_index = self.index
            self.mark_joined()
            self.index += 1
            while self.token != ")":
                slots.append(self._parse_slot())
                if not self.accept_token(","):
                    break
            self.close_bracket(")", opener_index)
        return Declare(keyword, name, tuple(slots), self.parse_tags(), start, self.end)

    def _parse_slot(self) -> Slot:
        name = self.parse_name("a slot name")
        types: list[str] = []
        while self.token == ("|" if types else ":"):
            self.mark_joined()
            self.index += 1
            if types:
                self.mark_joined()
            types.append(self.parse_name("a type").text)
        return Slot(name, tuple(types), self.parse_tags())

    def parse_imply(self, keyword: str, start: int) -> Imply:
        source = self.parse_tag(self.starts[self.index])
        self.expect_token("->")
        opener_index = self.index
        self.expect_token("[")
        components = []
        while self.token != "]":
            components.append(self.parse_tag(self.starts[self.index]))
            if not self.accept_token(","):
                break
        self.close_bracket("]", opener_index)
        return Imply(source, tuple(components), start, self.end)

    def parse_alias(self, keyword: str, start: int) -> Alias:
        name = self.parse_name()
        self.expect_token("->")
        return Alias(name, self.parse_name(), start, self.end)

    def parse_assoc(self, keyword: str, start: int) -> Assoc:
        name = self.parse_name()
        self.expect_token("->")
        opener_index = self.index
        self.expect_token("[")
        targets = []
        while self.token != "]":
            targets.append((self.parse_name(), self.parse_string() if self.accept_token(":") else None))
            if not self.accept_token(",") and self.peek_token() != ":":
                break
        self.close_bracket("]", opener_index)
        return Assoc(name, tuple(targets), start, self.end)

    def parse_chron(self, keyword: str, start: int) -> Chron:
        chains = [self._parse_marker_chain()]
        while self.token == "," and self._is_before_chain():
            self.index += 1
            chains.append(self._parse_marker_chain())
        return Chron(tuple(chains), start, self.end)

    def _is_before_chain(self) -> bool:
        """Whether another marker chain follows the comma, which could also separate two statements."""
        ahead = 2
        while self.peek_token() and self.peek_token(ahead) == "[" and self.peek_token(ahead + 3) == "]":
            ahead += 4
        return self.peek_token(ahead) in ("~>", "~~")

    def _parse_marker_chain(self) -> Chain:
        markers: list[Node] = []
        operators: list[str] = []
        while True:
            name = self.parse_name("a time marker")
            markers.append(Node(None, name, self.parse_tags(), None, (), name.start, self.end))
            if self.token == "->":
                raise self.report_expected("`~>` (comes before) or `~~` (the same moment)")
            if self.token not in ("~>", "~~"):
                return Chain(tuple(markers), tuple(operators), None, (), markers[0].start, self.end)
            operators.append(self.token)
            self.index += 1
