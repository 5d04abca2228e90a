#!/usr/bin/env python3
"""Takes a local issue to a merge with the built-in agent, against a model mock that others wrote.

aimock is installed with npm in a scratch folder, and listens on loopback. The daemon runs with a
cleared environment, a scratch home and dummy keys.
"""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scene import KEY, WRITE, Json, completion, ends_in_a_merge, npm_install, set_the_scene

PACKAGE = "@copilotkit/aimock@1.44.0"
# For each provider: a model, the path of the API's root, and the variable for its key.
DIALECTS = {
    "anthropic": ("claude-sonnet-4-6", "", "ANTHROPIC_API_KEY"),
    "openai": ("gpt-5.1", "/v1", "OPENAI_API_KEY"),
    "gemini": ("gemini-2.5-pro", "/v1beta", "GEMINI_API_KEY"),
    "amazon-bedrock": ("us.anthropic.claude-sonnet-4-6", "", "BEDROCK_API_KEY"),
    "ollama": ("qwen3:32b", "", None),
}
START_SECONDS = 30


def fixture(match: Json, tool: str, arguments: Json) -> Json:
    call = {"name": tool, "arguments": json.dumps(arguments)}
    return {"match": match, "response": {"toolCalls": [call]}}


def finish(match: Json, phase: str, step: str) -> Json:
    return fixture(match, "complete_step", completion(phase, step))


def fixtures() -> list[Json]:
    """The first that matches answers, so a tool's result must have come back in its place."""
    return [
        finish({"toolResultContains": "(step:coding:report)"}, "coding", "report"),
        finish({"toolResultContains": "greeting-written"}, "coding", "write"),
        fixture({"userMessage": "(step:coding:write)"}, "Bash", {"command": WRITE}),
        finish({"userMessage": "(step:classify:size)"}, "classify", "size"),
        finish({"userMessage": "(step:review:judge)"}, "review", "judge"),
    ]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def aimock(folder: Path, node: str) -> Iterator[str]:
    """Gives the running mock's address."""
    npm_install(PACKAGE, folder)
    (folder / "fixtures.json").write_text(json.dumps({"fixtures": fixtures()}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [node, "node_modules/.bin/llmock", "--port", str(port), "--log-level", "warn"]
    mock = subprocess.Popen(
        [*command, "--fixtures", "fixtures.json"], cwd=folder, env={"HOME": str(folder)}
    )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if mock.poll() is not None or time.monotonic() > deadline:
                sys.exit("aimock did not start")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        mock.kill()
        mock.wait()


def merges(provider: str, binary: Path, url: str) -> bool:
    model, path, key_variable = DIALECTS[provider]
    with tempfile.TemporaryDirectory(prefix="wt", ignore_cleanup_errors=True) as folder:
        root = Path(folder)
        env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(root / "user"),
            "WORKRAIL_HOME": str(root / "home"),
        }
        if key_variable:
            env[key_variable] = KEY
        set_the_scene({"model": f"{provider}/{model}", "baseUrl": url + path}, root, env)
        return ends_in_a_merge(provider, binary, root, env)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the worktrain binary")
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file():
        parser.error(f"{binary} is not a file; build it with `cargo build`")
    node = shutil.which("node")
    if not node or not shutil.which("npm"):
        parser.error("node or npm is not on PATH; install Node.js")
    with tempfile.TemporaryDirectory(prefix="aimock") as folder, aimock(Path(folder), node) as url:
        results = [merges(provider, binary, url) for provider in DIALECTS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
