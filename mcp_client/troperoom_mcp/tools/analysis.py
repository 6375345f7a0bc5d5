"""Tools that analyse the story on the host's engine."""

from typing import Literal

from pydantic import Field

from troperoom_mcp.tools.common.paging import PagedArguments, define_engine_tool


class SuggestArguments(PagedArguments):
    status: Literal["confirmed", "in-flight", "possible"] | None = Field(
        default=None, description="List only the tropes with this status."
    )


class TropeArguments(PagedArguments):
    trope: str = Field(min_length=1, description="A trope's name, as trl_suggest or trl_corpus gives it.")


class DescribeArguments(PagedArguments):
    token: str = Field(min_length=1, description="A name, tag, verb or keyword, as the story writes it.")
    line: int | None = Field(default=None, ge=1, description="Its line, if it means several things.")


class QueryArguments(PagedArguments):
    pattern: str = Field(min_length=1, description="What could follow `when:` in a rule.")
    as_of: str | int | None = Field(
        default=None,
        description="Ask the story as it stood then: `scene`, `scene.beat`, a beat's name, `start` or `end`.",
    )


trl_validate = define_engine_tool(
    "validate",
    "Validate the story",
    "analysis",
    PagedArguments,
    "The story's errors, warnings and hints, each with its line, column and code.",
)
trl_suggest = define_engine_tool(
    "suggest",
    "List the story's tropes",
    "analysis",
    SuggestArguments,
    "The tropes in the story, best first, with confidence, bindings and spans. Confirmed: every condition "
    "held. In-flight: set up, with a pay-off still owed. Possible: a near miss, which trl_explain explains.",
)
trl_explain = define_engine_tool(
    "explain",
    "Explain a trope",
    "analysis",
    TropeArguments,
    "Why one trope does or does not hold in the story: the terms that matched, and those still missing.",
)
trl_eval = define_engine_tool(
    "eval",
    "Evaluate the rules",
    "analysis",
    PagedArguments,
    "Runs the rules until nothing changes. Gives those that fired, with bindings, and every derived fact.",
)
trl_query = define_engine_tool(
    "query",
    "Query the story",
    "analysis",
    QueryArguments,
    "Matches a `when:` pattern against the story, for questions such as who knows or holds what. "
    "A derived fact comes with the chain of rules and lines behind it. trl_syntax shows the patterns.",
)
trl_drams = define_engine_tool(
    "drams",
    "Measure trope coverage",
    "analysis",
    PagedArguments,
    "How much of the story the tropes account for: density, coverage, and the gap of facts that none covers.",
)
trl_symbols = define_engine_tool(
    "symbols",
    "List declarations",
    "analysis",
    PagedArguments,
    "What the story declares, such as characters, objects, scenes and rules, each with its line.",
)
trl_links = define_engine_tool(
    "links",
    "List references",
    "analysis",
    PagedArguments,
    "The reference graph of the story: which declarations mention or relate to which.",
)
trl_describe = define_engine_tool(
    "describe",
    "Describe a token",
    "analysis",
    DescribeArguments,
    "What a token means in this story. For the corpus's definition of a term, use trl_define.",
)
trl_format = define_engine_tool(
    "format",
    "Preview canonical formatting",
    "analysis",
    PagedArguments,
    "A preview of the story in canonical form, comments kept. It changes nothing.",
)
