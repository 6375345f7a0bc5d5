"""The rule evaluator against CLIPS and clingo, which must all derive the same pairs.

"Fixpoint" starts from facts and rules that each engine has already read: for CLIPS `reset` and `run`, for
clingo `ground`, and for us an evaluation of a story that has been evaluated before, as after an edit.
"From text" adds reading them, into a new engine that has compiled no rule. Each figure is the least CPU
time of several runs. For no engine does it count turning the results into Python objects, or freeing them.
"""

import gc
import random
import time
from collections.abc import Callable
from typing import NamedTuple

import clingo
import clips

from trl_engine import Workspace
from trl_engine.api.garbage_collection import run_without_gc
from trl_engine.evaluation.plan import compile_search
from trl_engine.evaluation.run import run_story

Pairs = set[tuple[str, str]]
# An engine, made ready: one function runs it, and the other reads what it derived.
Prepared = tuple[Callable[[], object], Callable[[], Pairs]]
RUNS = 7


class Workload(NamedTuple):
    """Each rule derives `out(first, last)` from `edge` and `out` atoms, of which some are negated."""

    edges: list[tuple[str, str]]
    rules: list[tuple[str, list[str]]]


def generate_edges(nodes: int, edges: int) -> list[tuple[str, str]]:
    rng = random.Random(1)
    return sorted({(f"n{rng.randrange(nodes)}", f"n{rng.randrange(nodes)}") for _ in range(edges)})


WORKLOADS = {
    "recursion": Workload(
        [(f"n{index}", f"n{index + 1}") for index in range(232)],
        [("a b", ["edge a b"]), ("a c", ["out a b", "edge b c"])],
    ),
    "four-way join": Workload(
        generate_edges(400, 4000), [("a c", ["edge a b", "edge b c", "edge c d", "edge d a"])]
    ),
    "negation": Workload(generate_edges(1000, 5000), [("a c", ["edge a b", "edge b c", "not edge a c"])]),
}


def format_rules(
    workload: Workload, atom: Callable[[str, str, str], str], negation: str, rule: str, separator: str
) -> list[str]:
    def format_condition(text: str) -> str:
        plain = atom(*text.split()[-3:])
        return negation.format(plain) if text.startswith("not") else plain

    return [
        rule.format(
            name=f"r{index}",
            head=atom("out", *head.split()),
            body=separator.join(map(format_condition, body)),
        )
        for index, (head, body) in enumerate(workload.rules)
    ]


def prepare_ours(workload: Workload) -> Prepared:
    operators = {"edge": "->", "out": ">"}
    form = "rule {name} {{ when: {body} then: {head} }}"
    rules = format_rules(
        workload, lambda name, a, b: f"${a} {operators[name]} ${b}", "not ( {} )", form, "\n"
    )
    compile_search.cache_clear()
    workspace = Workspace()
    workspace.set_story("story.trl", "\n".join([*(f"{a} -> {b}" for a, b in workload.edges), *rules]))
    runs = []

    def run_engine() -> None:
        runs.append(run_without_gc(lambda: run_story(workspace.get_story())))

    return run_engine, lambda: {fact.ends for fact in runs[-1].world.derived}


def prepare_ours_parsed(workload: Workload) -> Prepared:
    """Statements and rules are translated when they are first evaluated. No fact outlives an evaluation."""
    run, derived = prepare_ours(workload)
    run()
    return run, derived


def prepare_clips(workload: Workload) -> Prepared:
    engine = clips.Environment()
    form = "(defrule {name} {body} => (assert {head}))"
    for rule in format_rules(workload, lambda name, a, b: f"({name} ?{a} ?{b})", "(not {})", form, " "):
        engine.build(rule)
    engine.build(f"(deffacts start {' '.join(f'(edge {a} {b})' for a, b in workload.edges)})")
    return (
        lambda: (engine.reset(), engine.run()),
        lambda: {(str(fact[0]), str(fact[1])) for fact in engine.facts() if fact.template.name == "out"},
    )


def prepare_clingo(workload: Workload) -> Prepared:
    rules = format_rules(
        workload, lambda name, a, b: f"{name}({a.upper()},{b.upper()})", "not {}", "{head} :- {body}.", ", "
    )
    engine = clingo.Control()
    engine.add("base", [], "\n".join([*(f"edge({a},{b})." for a, b in workload.edges), *rules]))

    def list_derived() -> Pairs:
        pairs = (atom.symbol.arguments for atom in engine.symbolic_atoms.by_signature("out", 2))
        return {(a.name, b.name) for a, b in pairs}

    return lambda: engine.ground([("base", [])]), list_derived


def time_engine(
    engine: Callable[[Workload], Prepared], workload: Workload, reading: bool
) -> tuple[float, Pairs]:
    gc.collect()
    start = time.process_time()
    run, derived = engine(workload)
    if not reading:
        start = time.process_time()
    run()
    return (time.process_time() - start) * 1000, derived()


def main() -> None:
    print("| Workload | Derived facts | Timed | Troperoom, ms | CLIPS, ms | clingo, ms | Best peer ÷ ours |")
    print("|---|---|---|---|---|---|---|")
    for name, workload in WORKLOADS.items():
        for span, reading, our_engine in (
            ("fixpoint", False, prepare_ours_parsed),
            ("from text", True, prepare_ours),
        ):
            rounds = [
                [
                    time_engine(engine, workload, reading)
                    for engine in (our_engine, prepare_clips, prepare_clingo)
                ]
                for _ in range(RUNS)
            ]
            expected = rounds[0][0][1]
            if any(pairs != expected for each in rounds for _, pairs in each):
                raise SystemExit(f"The engines disagree on {name}.")
            times = [min(ms for ms, _ in column) for column in zip(*rounds, strict=True)]
            shown = " | ".join(f"{ms:.1f}" for ms in times)
            print(
                f"| {name} | {len(expected):,} | {span} | {shown} | {min(times[1:]) / times[0]:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
