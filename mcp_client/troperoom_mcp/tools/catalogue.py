"""The list of every tool."""

from troperoom_mcp.tools import (
    agent_tasks,
    analysis,
    corpus,
    document,
    editing,
    files,
    navigation,
    playtesting,
    renaming,
    review,
    sessions,
)
from troperoom_mcp.tools.common.definition import Tool, Transport

# Clients see the tools in this order. The tools of one group must be adjacent.
_TOOL_LIST = (
    document.trl_read_document,
    document.trl_session_info,
    navigation.trl_outline,
    navigation.trl_find,
    analysis.trl_validate,
    analysis.trl_suggest,
    analysis.trl_explain,
    analysis.trl_eval,
    analysis.trl_query,
    analysis.trl_drams,
    analysis.trl_symbols,
    analysis.trl_links,
    analysis.trl_describe,
    analysis.trl_format,
    navigation.trl_trace,
    corpus.trl_syntax,
    corpus.trl_corpus,
    corpus.trl_corpus_source,
    corpus.trl_define,
    corpus.trl_engine_version,
    editing.trl_edit,
    editing.trl_insert,
    renaming.trl_rename,
    review.trl_preview,
    review.trl_proposals,
    review.trl_comment,
    agent_tasks.trl_wait_for_request,
    agent_tasks.trl_reply,
    sessions.trl_sessions,
    sessions.trl_connect,
    files.trl_list_files,
    files.trl_open_file,
    files.trl_create_file,
    files.trl_move_file,
    files.trl_delete_file,
    files.trl_save,
    playtesting.trl_play_start,
    playtesting.trl_play_choose,
    playtesting.trl_play_state,
    playtesting.trl_play_trace,
    playtesting.trl_play_end,
    playtesting.trl_autoplay,
)
TOOLS = {tool.name: tool for tool in _TOOL_LIST}


def get_tool_group(name: str) -> str | None:
    return TOOLS[name].group if name in TOOLS else None


def get_transport_tools(transport: Transport) -> dict[str, Tool]:
    return {name: tool for name, tool in TOOLS.items() if transport in tool.transports}
