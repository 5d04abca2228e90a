#!/usr/bin/env python3
"""Takes a local issue to a merge with each real agent, against a scripted model on loopback.

The agents are installed with npm in a scratch folder. They run with a cleared environment, a
scratch home and dummy keys, so no login or agent of this machine is used.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scene import KEY, WRITE, Json, completion, ends_in_a_merge, npm_install, set_the_scene

PACKAGES = {
    "claude": "@agentclientprotocol/claude-agent-acp@0.101.0",
    "codex": "@agentclientprotocol/codex-acp@2.13.0",
    "opencode": "opencode-ai@1.19.5",
}


@dataclass
class Call:
    name: str
    namespace: str | None
    arguments: Json


def offered_tools(request: Json) -> Iterator[tuple[str, str | None]]:
    for tool in request.get("tools") or []:
        if tool.get("type") == "namespace":
            yield from ((inner["name"], tool["name"]) for inner in tool["tools"])
        else:
            yield tool.get("function", tool).get("name", ""), None


def next_call(request: Json) -> Call | None:
    """Goes by what the request holds, since agents also ask for titles and summaries."""
    said = json.dumps(request.get("messages") or request.get("input"))
    steps = re.findall(r"\(step:(\w+):(\w+)\)", said)
    if not steps:
        return None
    phase, step = steps[-1]
    must_write = step == "write" and "greeting-written" not in said
    for name, namespace in offered_tools(request):
        if must_write and name == "exec_command":
            return Call(name, namespace, {"cmd": WRITE})
        if must_write and name.lower() == "bash":
            return Call(name, namespace, {"command": WRITE, "description": "Greet"})
        if not must_write and name.endswith("complete_step"):
            return Call(name, namespace, completion(phase, step))
    return None


def as_messages(call: Call | None, tag: str, model: str) -> Iterator[Json]:
    usage = {"input_tokens": 1000, "output_tokens": 50}
    message = {"id": f"msg_{tag}", "role": "assistant", "model": model, "usage": usage}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": "Nothing to do."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{tag}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_start", "message": {**message, "type": "message", "content": []}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def as_responses(call: Call | None, tag: str) -> Iterator[Json]:
    text = {"type": "output_text", "text": "Nothing to do."}
    item: Json = {"type": "message", "id": f"msg_{tag}", "role": "assistant", "content": [text]}
    if call:
        item = {
            "type": "function_call",
            "call_id": f"call_{tag}",
            "name": call.name,
            "namespace": call.namespace,
            "arguments": json.dumps(call.arguments),
        }
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    yield {"type": "response.created", "response": {"id": tag}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": tag, "usage": usage}}


def as_chat(call: Call | None, tag: str) -> Iterator[Json]:
    delta: Json = {"content": "Nothing to do."}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": tag, "type": "function", "function": function}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
    yield {"id": tag, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {"id": tag, "choices": [ending], "usage": usage}


class Model(BaseHTTPRequestHandler):
    """Speaks the three dialects. As the agents' proxy, it refuses all their other traffic."""

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if path not in ("/v1/messages", "/v1/responses", "/v1/chat/completions"):
            self.send_error(404)
            return
        request = json.loads(body)
        call, tag = next_call(request), uuid.uuid4().hex
        events = {
            "/v1/messages": as_messages(call, tag, request["model"]),
            "/v1/responses": as_responses(call, tag),
            "/v1/chat/completions": as_chat(call, tag),
        }[path]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def install(agent: str, cache: Path) -> Path:
    """Gives the folder that holds the agent's program."""
    prefix = cache / agent
    name, _, version = PACKAGES[agent].rpartition("@")
    manifest = prefix / "node_modules" / name / "package.json"
    if not manifest.exists() or json.loads(manifest.read_text())["version"] != version:
        npm_install(PACKAGES[agent], prefix)
    if agent == "opencode":
        # Its launcher is put in place by an install script, which is not run.
        return min(prefix.glob("node_modules/opencode-*-*/bin"), key=lambda it: len(str(it)))
    return prefix / "node_modules" / ".bin"


def agent_variables(agent: str, url: str) -> dict[str, str]:
    if agent == "claude":
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}
    if agent == "codex":
        provider = {"name": "scripted", "base_url": f"{url}/v1", "env_key": "OPENAI_API_KEY"}
        codex = {
            "model": "scripted",
            "model_provider": "scripted",
            "model_providers": {"scripted": {**provider, "wire_api": "responses"}},
        }
        return {"OPENAI_API_KEY": KEY, "CODEX_CONFIG": json.dumps(codex)}
    model = {"cost": {"input": 3, "output": 15}, "limit": {"context": 100000, "output": 4000}}
    scripted = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:OPENCODE_API_KEY}"},
        "models": {"model": model},
    }
    opencode = {
        "model": "scripted/model",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": scripted},
    }
    return {"OPENCODE_API_KEY": KEY, "OPENCODE_CONFIG_CONTENT": json.dumps(opencode)}


def environment(agent: str, programs: Path, root: Path, url: str) -> dict[str, str]:
    node = Path(shutil.which("node") or "/usr/bin/node").parent
    return {
        "PATH": os.pathsep.join([str(programs), str(node), "/usr/bin", "/bin"]),
        "HOME": str(root / "user"),
        "WORKRAIL_HOME": str(root / "home"),
        "HTTP_PROXY": url,
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
        **agent_variables(agent, url),
    }


def merges(agent: str, binary: Path, programs: Path, url: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="wt", ignore_cleanup_errors=True) as folder:
        root = Path(folder)
        env = environment(agent, programs, root, url)
        set_the_scene({"agent": agent}, root, env)
        return ends_in_a_merge(agent, binary, root, env)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the worktrain binary")
    parser.add_argument("agents", nargs="*", help=f"any of {', '.join(PACKAGES)}; all by default")
    parser.add_argument("--cache", type=Path, help="keep the installed agents in this folder")
    options = parser.parse_intermixed_args()
    if unknown := set(options.agents) - set(PACKAGES):
        parser.error(f"unknown agent {min(unknown)}; use any of {', '.join(PACKAGES)}")
    if not options.binary.is_file():
        parser.error(f"{options.binary} is not a file; build it with `cargo build`")
    if not shutil.which("npm"):
        parser.error("npm is not on PATH; install Node.js")

    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{model.server_port}"
    with tempfile.TemporaryDirectory(prefix="agents") as scratch:
        cache = (options.cache or Path(scratch)).resolve()
        results = [
            merges(agent, options.binary.resolve(), install(agent, cache), url)
            for agent in options.agents or PACKAGES
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
