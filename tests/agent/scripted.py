"""An OpenAI-compatible server on loopback that follows a script, and the agent as a process."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

_ids = count()


def stream_text(text, finish="stop"):
    return [*({"content": word} for word in _split_into_chunks(text)), finish]


def stream_calls(*tool_calls, finish="tool_calls"):
    """Return a stream of `tool_calls`, each (name, arguments). String arguments are sent unchanged."""
    deltas = []
    for index, (name, arguments) in enumerate(tool_calls):
        first_delta = {
            "index": index,
            "id": f"call{next(_ids)}",
            "type": "function",
            "function": {"name": name},
        }
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        chunks = [{"index": index, "function": {"arguments": chunk}} for chunk in _split_into_chunks(text)]
        deltas += [{"tool_calls": [chunk]} for chunk in (first_delta, *chunks)]
    return [*deltas, finish] if finish else deltas


def stream_call(name, /, **arguments):
    return stream_calls((name, arguments))


def _split_into_chunks(text):
    return [text[start : start + 9] for start in range(0, len(text), 9)]


class ScriptedModel(ThreadingHTTPServer):
    """A step of `script` is a stream's parts, (status, message), or a function that gives one of these.
    A part is a delta, a finish reason, raw bytes, or an Event to wait for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers, self.summarised = [], [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def get_last_message(self, request=-1):
        """Return the content of the last message in the request with the index `request`."""
        return self.requests[request]["messages"][-1]["content"]

    def get_next_step(self, body):
        if error_message := _find_unpaired_call(body["messages"]):
            return 400, error_message
        if body["messages"][0]["content"].startswith("Summarise"):
            self.summarised.append(body["messages"][1]["content"])
            return stream_text(f"Summary {len(self.summarised)}.")
        self.requests.append(body)
        step = self.script.pop(0) if self.script else (400, "the script has ended")
        return step() if callable(step) else step


def _find_unpaired_call(messages):
    """Return an error for a tool call without a result or a result without a call, as hosted servers do."""
    pending_ids = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in pending_ids:
                return "a tool's answer has no call"
            pending_ids.remove(message["tool_call_id"])
        elif pending_ids:
            break
        for tool_call in message.get("tool_calls", ()):
            json.loads(tool_call["function"]["arguments"])
            pending_ids.add(tool_call["id"])
    return "a call has no answer" if pending_ids else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.headers.append(self.headers)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = (
            self.server.get_next_step(body) if self.path == "/v1/chat/completions" else (404, "no such path")
        )
        with suppress(ConnectionError):
            (self._send_error if isinstance(step, tuple) else self._send_stream)(step)

    def _send_error(self, step):
        self.send_response(step[0])
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": step[1]}}).encode())

    def _send_stream(self, parts):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for part in parts:
            if isinstance(part, threading.Event):
                part.wait(WAIT_TIMEOUT_SECONDS)
            elif isinstance(part, bytes):
                self.wfile.write(part)
            else:
                delta, finish = ({}, part) if isinstance(part, str) else (part, None)
                chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
                self.wfile.write(
                    f"data: {json.dumps(chunk)}\n\n".encode() + b"data: [DONE]\n\n" * bool(finish)
                )

    def log_message(self, *args):
        pass


class AgentProcess:
    def __init__(self, process):
        self.process, self.output = process, ""
        self.reader = asyncio.create_task(self._read_output())

    async def _read_output(self):
        raw = b""
        while data := await self.process.stdout.read(65536):
            raw += data
            self.output = raw.decode(errors="replace")

    def send_line(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    async def wait_for_output(self, text, times=1):
        await wait_until(lambda: self.output.count(text) >= times or self.reader.done(), text)
        assert self.output.count(text) >= times, self.output

    async def wait_for_exit(self):
        await asyncio.wait_for(self.reader, WAIT_TIMEOUT_SECONDS)
        return await self.process.wait()


@asynccontextmanager
async def run_agent_process(settings_paths, *args):
    process = await asyncio.create_subprocess_exec(
        *[sys.executable, "-m", "troperoom", "agent", *args],
        cwd=settings_paths.project_directory,
        env=os.environ | {"HOME": str(settings_paths.home)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    running = AgentProcess(process)
    try:
        yield running
    finally:
        if process.returncode is None:
            process.kill()
        await running.wait_for_exit()
    assert "Traceback" not in running.output, running.output
