"""The JSON encodings of results and of packed arguments."""

import json


def dump_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def unpack_json(packed: str, max_bytes: int) -> object:
    """Decode deflated JSON in base64. Return None if it is malformed or inflates past `max_bytes`."""
    import base64
    import zlib

    try:
        return json.loads(zlib.decompressobj().decompress(base64.b64decode(packed), max_bytes))
    except ValueError, zlib.error, RecursionError:
        return None
