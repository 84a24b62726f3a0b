"""A model that plays a script, in the streaming format of whichever client asks."""

from __future__ import annotations

import itertools
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from clients import PORT, Client

# `read`, `write` or `shell` with its values, or `say` with the answer.
Step = tuple[str, ...]
Call = tuple[str, Any]
numbers = itertools.count()


def as_call(client: Client, step: Step) -> Call:
    kind, *values = step
    if client.tools:
        name, *parameters = client.tools[kind].split()
        return name, dict(zip(parameters, [*values, "a step"], strict=False))
    if kind == "write":
        lines = "".join(f"+{line}\n" for line in values[1].splitlines())
        patch = f"*** Begin Patch\n*** Add File: {values[0]}\n{lines}*** End Patch\n"
        return "exec", f"text(await tools.apply_patch({json.dumps(patch)}))"
    command = values[0] if kind == "shell" else f"cat {values[0]}"
    return "exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"


def for_claude(name: str, text: str, call: Call | None) -> list[Any]:
    start = {"type": "tool_use", "id": name, "name": call[0], "input": {}} if call else {"type": "text", "text": ""}
    more = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        if call
        else {"type": "text_delta", "text": text}
    )
    usage = {"input_tokens": 1000, "output_tokens": 100}
    events: dict[str, dict[str, Any]] = {
        "message_start": {
            "message": {"id": name, "type": "message", "role": "assistant", "content": [], "usage": usage}
        },
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": more},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        "message_stop": {},
    }
    return [{"type": kind, **fields} for kind, fields in events.items()]


def for_codex(name: str, text: str, call: Call | None) -> list[Any]:
    item: dict[str, Any] = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if call:
        item = {"type": "custom_tool_call", "call_id": name, "name": call[0], "input": call[1]}
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "output_index": 0, "item": {"id": name, **item}},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


def for_gemini(_name: str, text: str, call: Call | None) -> list[Any]:
    parts = [{"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}]
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
    return [
        {"usageMetadata": usage, "candidates": [{"finishReason": "STOP", "content": {"parts": parts, "role": "model"}}]}
    ]


def for_the_others(name: str, text: str, call: Call | None) -> list[Any]:
    said: dict[str, Any] = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        said["tool_calls"] = [{"index": 0, "id": name, "type": "function", "function": function}]
    choices: list[dict[str, Any]] = [{"delta": said}, {"delta": {}, "finish_reason": "tool_calls" if call else "stop"}]
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    head = {"id": name, "object": "chat.completion.chunk", "created": 0, "model": "scripted", "usage": usage}
    return [{**head, "choices": [{"index": 0, **choice}]} for choice in choices] + ["[DONE]"]


DIALECTS = {
    "/messages": for_claude,
    "/responses": for_codex,
    "GenerateContent": for_gemini,
    "/completions": for_the_others,
}


class Model:
    """`script` gives the steps for a conversation, from the text of a request. `heard` has each such text."""

    def __init__(self, client: Client) -> None:
        self.script: Callable[[str], list[Step]] = lambda _: []
        self.heard: list[str] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = self.rfile.read(int(self.headers["content-length"])).decode()
                dialect = next((it for end, it in DIALECTS.items() if self.path.split("?")[0].endswith(end)), None)
                if not dialect:
                    self.send_error(404)
                    return
                step = model.step(request)
                text, call = (step[1], None) if step[0] == "say" else ("", as_call(client, step))
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                for event in dialect(f"id_{next(numbers)}", text, call):
                    kind = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{kind}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode())

            def log_message(self, format: str, *args: Any) -> None:
                pass

        threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever, daemon=True).start()

    def step(self, request: str) -> Step:
        if '"tools"' not in request:
            return "say", "A title"
        self.heard.append(request)
        body = json.loads(request)
        history = next(body[key] for key in ("messages", "input", "contents") if key in body)
        turns = sum(it.get("role") in ("assistant", "model") or it.get("type") == "custom_tool_call" for it in history)
        return [*self.script(request)[turns:], ("say", "Done.")][0]
