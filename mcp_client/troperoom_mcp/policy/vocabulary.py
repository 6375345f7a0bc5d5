"""Search synonyms for each tool, since a query seldom uses the words of the tool's description."""

_STOP_WORD_TEXT = (
    "a an and any are as at be by can do does for from has have i if in into is it its me my of on or "
    "our please s so t that the their them there this to trl was we were will with you your"
)
STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())

SYNONYMS = {
    "trl_read_document": "show view see get fetch print display content contents text draft manuscript "
    "passage lines written says",
    "trl_session_info": "who people writers collaborators online present permission rights allowed role "
    "saved status title",
    "trl_validate": "check lint verify valid parse compile mistakes problems broken wrong typos "
    "diagnostics syntax errors",
    "trl_suggest": "detect recognise identify tropes used patterns devices motifs setups payoffs "
    "unresolved owed foreshadowing",
    "trl_explain": "why reason cause trope failed missing conditions match apply confirmed evidence",
    "trl_eval": "evaluate run execute infer deduce derive consequences implications conclusions rules fired",
    "trl_query": "ask question who whom whether true knows believes holds owns world state facts at that "
    "point",
    "trl_drams": "metrics measure score statistics percentage coverage covered density gaps uncovered",
    "trl_symbols": "list cast characters people places locations props objects entities names declared "
    "inventory",
    "trl_links": "graph network map relationships connections related references dependencies edges",
    "trl_describe": "hover inspect information about identifier word name symbol meaning here",
    "trl_format": "tidy clean pretty print prettify beautify reformat indent whitespace spacing layout style",
    "trl_syntax": "language grammar help guide tutorial manual documentation cheat sheet keywords how "
    "write notation",
    "trl_corpus": "browse search list library catalogue collection available known tropes categories",
    "trl_corpus_source": "code implementation file written trope rule example sample",
    "trl_define": "definition glossary dictionary vocabulary look up meaning tag verb concept",
    "trl_engine_version": "release build number analyser software installed",
    "trl_edit": "change modify replace rewrite revise reword correct fix update delete remove cut text "
    "sentence passage",
    "trl_insert": "add append prepend put write new extend continue scene beat line character",
    "trl_wait_for_request": "listen poll next task job work instruction queue inbox pending",
    "trl_reply": "respond response answer report back tell host finished done complete",
    "trl_sessions": "list stories documents rooms access connected available",
    "trl_connect": "switch select change use another other different story document current",
    "trl_preview": "dry run try simulate what if effect impact consequences diff before without applying "
    "change",
    "trl_proposals": "suggestions proposed pending accepted rejected approved stale status review",
    "trl_comment": "note annotate annotation remark feedback margin discuss thread",
    "trl_outline": "summary summarise overview synopsis structure contents plot",
    "trl_find": "search grep locate look where occurrences appears mentions word phrase text",
    "trl_trace": "route path way lead reach get between nodes scenes flow",
    "trl_rename": "change name call everywhere throughout refactor symbol character",
    "trl_list_files": "folder directory project browse show all which files exist",
    "trl_open_file": "load switch go work on another file",
    "trl_create_file": "make start add new blank empty file",
    "trl_move_file": "relocate put file folder directory filename path",
    "trl_delete_file": "remove erase trash discard rid file",
    "trl_save": "write store flush persist disk",
    "trl_play_start": "begin launch new playthrough playtest game player reader",
    "trl_play_choose": "pick select take decide choice option branch fork playthrough",
    "trl_play_state": "current position where now options stats player playthrough",
    "trl_play_trace": "history log transcript happened so far choices playthrough playtest",
    "trl_play_end": "stop quit finish exit abandon playthrough playtest",
    "trl_autoplay": "explore automatically every all paths branches endings unreachable dead",
}
