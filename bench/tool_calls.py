"""Arguments with which each tool succeeds on bench.harness's story, however often it is called."""

import os
from itertools import count

from tests.mcp_client.assistants import Assistant
from tests.support.peer import Peer
from tests.support.relay import Relay
from troperoom_protocol.messages import Json

_FIXED: dict[str, Json] = {
    "trl_find": {"query": "lamp"},
    "trl_explain": {"trope": "chekhovs_gun"},
    "trl_query": {"pattern": "$c [+Protagonist]"},
    "trl_describe": {"token": "odile"},
    "trl_trace": {"source": "stranger", "target": "red_lamp"},
    "trl_corpus_source": {"trope": "chekhovs_gun"},
    "trl_define": {"term": "Protagonist"},
    "trl_preview": {"old": "odile @ signal_box", "new": "odile @ viaduct"},
    "trl_comment": {"text": "Why here?", "quote": "odile @ signal_box"},
}


class ToolCallScript:
    def __init__(self, relay: Relay, file: str) -> None:
        self._relay, self._file = relay, file
        self._numbers = count()
        self._renamed = "the_viaduct"

    async def prepare_arguments(self, client: Assistant, tool: str, local: bool) -> Json:
        """Return arguments for `tool`, after creating what the call needs, such as a file to move."""
        unique_name = f"n{next(self._numbers)}"
        match tool:
            case "trl_edit":
                return {"old": "stat Nerve\n", "new": f"stat Nerve\nchar {unique_name}\n"}
            case "trl_insert":
                return {"text": f"char {unique_name}\n"}
            case "trl_rename":
                old, self._renamed = self._renamed, unique_name
                return {"symbol": old, "new_name": unique_name}
            case "trl_connect":
                return {"document": self._file}
            case "trl_open_file":
                return {"file": self._file}
            case "trl_create_file":
                return {"file": f"{self._file}_{unique_name}.trl"}
            case "trl_move_file" | "trl_delete_file":
                file_args = await self.prepare_arguments(client, "trl_create_file", local)
                await client.call_text("trl_create_file", **file_args)
                # The relay delays reading a recently modified file, so backdate it.
                os.utime(self._relay.directory / file_args["file"], (0, 0))
                return (
                    file_args | {"to": f"moved/{file_args['file']}"} if tool == "trl_move_file" else file_args
                )
            case "trl_wait_for_request":
                if (await client.call_json(tool, timeout_seconds=0))["request"] is None:
                    await self._create_agent_task("local" if local else "agent")
            case "trl_reply":
                await self.prepare_arguments(client, "trl_wait_for_request", local)
                request = (await client.call_json("trl_wait_for_request"))["request"]
                return {"request_id": request["request_id"], "text": "Done."}
            case "trl_play_choose" | "trl_play_state" | "trl_play_trace" | "trl_play_end":
                started = {"playthrough": (await client.call_json("trl_play_start"))["playthrough"]}
                return started | {"choice": 1} if tool == "trl_play_choose" else started
        return _FIXED.get(tool, {})

    async def _create_agent_task(self, kind: str) -> None:
        host = await Peer(self._relay.open_document(self._file)).connect()
        members = [*host.state["participants"], *host.state["host"]["agents"]]
        agent = next(member for member in members if member["kind"] == kind)
        await host.request("ask_agent", agent=agent["id"], instruction="Tighten the ending.")
        await host.abort_connection()
