"""Tools that describe the language and the host's corpus."""

from pydantic import Field

from troperoom_mcp.tools.analysis import TropeArguments
from troperoom_mcp.tools.common.definition import Arguments, ToolCall, define_tool
from troperoom_mcp.tools.common.effects import Effect
from troperoom_mcp.tools.common.paging import PagedArguments, define_engine_tool


class CorpusArguments(PagedArguments):
    query: str | None = Field(default=None, description="List only the tropes that mention these words.")
    bucket: str | None = Field(default=None, description="List only the tropes in this bucket.")


class DefineArguments(PagedArguments):
    term: str = Field(min_length=1, description="A tag, verb, concept or trope.")


@define_tool("corpus", title="Read the TropeLang primer", effect=Effect.READS)
async def trl_syntax(call: ToolCall, args: Arguments) -> str:
    """A short primer on TropeLang, with examples. Read it before you write or query any TropeLang."""
    room = await call.connect()
    return str((await room.call_engine("syntax"))["text"])


trl_corpus = define_engine_tool(
    "corpus",
    "Search the corpus",
    "corpus",
    CorpusArguments,
    "The tropes of the loaded corpus, each with its bucket, category and terms: all, or those that match.",
)
trl_corpus_source = define_engine_tool(
    "corpus_source",
    "Read a trope's source",
    "corpus",
    TropeArguments,
    "One trope's full .trl source, with its rules and its example.",
)
trl_define = define_engine_tool(
    "define",
    "Define a corpus term",
    "corpus",
    DefineArguments,
    "A term's definition in the corpus. For its meaning in this story, use trl_describe.",
)
trl_engine_version = define_engine_tool(
    "engine_version",
    "Show the engine version",
    "corpus",
    Arguments,
    "The version of the host's engine, which computes every analysis.",
)
