"""The partial order of a story's time markers."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise

from trl_engine.syntax import tree


def _list_postorder(roots: Iterable[str], graph: Mapping[str, list[str]], seen: set[str]) -> list[str]:
    order = []
    stack = [("", iter(roots))]
    while stack:
        following = next((marker for marker in stack[-1][1] if marker not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(graph[following])))
    return order[:-1]


class Chronology:
    def __init__(self, chrons: Iterable[tree.Chron]) -> None:
        # `markers` is the graph of all links. `steps` excludes `~~` links, which take no time.
        self.markers: dict[str, list[str]] = {}
        self.steps: list[tuple[str, str]] = []
        self.loops: set[str] = set()
        for chain in (chain for chron in chrons for chain in chron.chains):
            for node in chain.nodes:
                self.markers.setdefault(node.name.text, [])
                if any(tag.name.text == "Loop" for tag in node.tags):
                    self.loops.add(node.name.text)
            names = pairwise(node.name.text for node in chain.nodes)
            for operator, (a, b) in zip(chain.operators, names, strict=True):
                self.markers[a].append(b)
                if operator == "~~":
                    self.markers[b].append(a)
                else:
                    self.steps.append((a, b))

    @cached_property
    def _groups(self) -> list[list[str]]:
        """The strongly connected components of `markers`, earliest first (Kosaraju's algorithm)."""
        backwards: dict[str, list[str]] = {marker: [] for marker in self.markers}
        for marker, following in self.markers.items():
            for later in following:
                backwards[later].append(marker)
        seen: set[str] = set()
        order = reversed(_list_postorder(self.markers, self.markers, set()))
        return [group for marker in order if (group := _list_postorder([marker], backwards, seen))]

    @cached_property
    def _group_of(self) -> dict[str, int]:
        return {marker: index for index, group in enumerate(self._groups) for marker in group}

    @cached_property
    def _successor_masks(self) -> list[int]:
        """For each group, a bit mask of the groups that come after it."""
        group_of = self._group_of
        masks = [0] * len(self._groups)
        for a, b in sorted(((group_of[a], group_of[b]) for a, b in self.steps), reverse=True):
            masks[a] |= 1 << b | masks[b]
        return masks

    def is_before(self, earlier: object, later: object) -> bool:
        a, b = self._group_of.get(str(earlier)), self._group_of.get(str(later))
        return a is not None and b is not None and bool(self._successor_masks[a] >> b & 1)

    def find_cycles(self) -> list[list[str]]:
        return [group for i, group in enumerate(self._groups) if self._successor_masks[i] >> i & 1]
