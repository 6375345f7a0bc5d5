"""The Web Worker's entry point, which takes a JSON request and returns a JSON reply."""

import json
import re
from collections import deque
from typing import Any

from trl_engine.api.paging import split_into_pages
from trl_engine.api.workspace import Workspace
from trl_engine.errors import EngineError
from trl_engine.json_codec import dump_json

_SURROGATE = re.compile("[\ud800-\udfff]")
_workspace = Workspace()
# The last result that was split into pages, and its pages.
_last_paged: tuple[object, list[dict[str, Any]]] = (None, [])
# The latest results for the current story, each with its encoded reply.
_recent_replies: deque[tuple[object, str]] = deque(maxlen=8)


def handle_request(request_json: str) -> str:
    """Return a result or an error. Only KeyboardInterrupt, which cancels a call, is raised."""
    reply: dict[str, object]
    try:
        return _encode_result(_dispatch_request(json.loads(request_json)))
    except EngineError as error:
        reply = {"error": {"code": error.code, "message": error.message}}
    except ModuleNotFoundError as error:
        # The worker installs the library and repeats the request.
        message = f"The engine failed to load its library `{error.name}`. Try again."
        reply = {"missing_library": error.name, "error": {"code": "internal", "message": message}}
    except json.JSONDecodeError as error:
        reply = {"error": {"code": "bad_request", "message": f"The request is not JSON: {error}."}}
    except Exception as error:
        message = f"The engine failed: {type(error).__name__}: {error}"
        reply = {"error": {"code": "internal", "message": message}}
    return _encode_reply(reply)


def _encode_reply(reply: object) -> str:
    text = dump_json(reply)
    # A lone surrogate cannot be encoded as UTF-8.
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _encode_result(result: object) -> str:
    for cached_result, text in _recent_replies:
        if cached_result is result:
            return text
    _recent_replies.append((result, _encode_reply({"result": result})))
    return _recent_replies[-1][1]


def _dispatch_request(request: Any) -> object:
    match {"manifest": None, "args": None, "page": None, **request} if isinstance(request, dict) else None:
        case {"op": "corpus", "files": list(files), "manifest": dict() | None as manifest}:
            return _workspace.load_corpus(files, manifest)
        case {"op": "story", "path": str(path), "text": str(text)}:
            _recent_replies.clear()
            _workspace.set_story(path, text)
            return {}
        case {"op": "files", "files": dict(texts)} if all(isinstance(t, str | None) for t in texts.values()):
            _workspace.set_files(texts)
            return {}
        case {"op": "call", "method": str(method), "args": dict() | None as args, "page": page}:
            result = _workspace.call(method, args)
            return result if page is None else _get_page(result, page)
    raise EngineError("bad_request", "A request is a corpus, story, files or call operation with its fields.")


def _get_page(result: dict[str, Any], number: object) -> dict[str, Any]:
    global _last_paged
    if _last_paged[0] is not result:
        _last_paged = result, split_into_pages(result)
    pages = _last_paged[1]
    if not isinstance(number, int) or not 1 <= number <= len(pages):
        raise EngineError("bad_page", f"There is no page {number}: this answer has pages 1 to {len(pages)}.")
    return pages[number - 1]
