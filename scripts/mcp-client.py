#!/usr/bin/env python3
"""Completes a workflow against `worktrain mcp` with the official client, over both transports.

pip install 'mcp>=2,<3'
scripts/mcp-client.py target/debug/worktrain
"""

import argparse
import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

DEADLINE_SECONDS = 60
ANNOUNCEMENT = "Serving MCP at "
WORKFLOW_ID = "team.greeting"
WORKFLOW = {
    "id": WORKFLOW_ID,
    "name": "Greeting",
    "description": "Chooses a name, then greets it.",
    "version": "1.0.0",
    "steps": [
        {"id": "choose", "title": "Choose", "prompt": "Set `name` for {{goal}}."},
        {"id": "greet", "title": "Greet", "prompt": "Greet {{name}}."},
    ],
}


async def main() -> None:
    parser = argparse.ArgumentParser(description="Check `worktrain mcp` with the official client.")
    parser.add_argument("binary", type=Path, help="the worktrain program")
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file():
        parser.error(f"there is no file {binary}; run `cargo build` first")

    with tempfile.TemporaryDirectory() as scratch:
        environment = prepare_home(Path(scratch))
        async with asyncio.timeout(DEADLINE_SECONDS):
            stdio = StdioServerParameters(command=str(binary), args=["mcp"], env=environment)
            async with Client(stdio) as client:
                print("stdio:", await complete_workflow(client, scratch))
            async with http_server(binary, environment) as url, Client(url) as client:
                print("http:", await complete_workflow(client, scratch))


def prepare_home(scratch: Path) -> dict[str, str]:
    """Returns the environment of a server that uses it."""
    home = scratch / "home"
    (home / "workflows").mkdir(parents=True)
    (home / "workflows" / "greeting.json").write_text(json.dumps(WORKFLOW))
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "WORKRAIL_HOME": str(home),
        "WORKRAIL_JSON_RESPONSES": "true",
    }


@asynccontextmanager
async def http_server(binary: Path, environment: dict[str, str]) -> AsyncIterator[str]:
    """Yields the server's URL."""
    settings = {"WORKRAIL_TRANSPORT": "http", "WORKRAIL_HTTP_PORT": "0"}
    server = await asyncio.create_subprocess_exec(
        binary, "mcp", env=environment | settings, stderr=asyncio.subprocess.PIPE
    )
    try:
        assert server.stderr is not None
        log = ""
        while not (line := (await server.stderr.readline()).decode()).startswith(ANNOUNCEMENT):
            require(bool(line), f"the HTTP server ended before it listened:\n{log}")
            log += line
        yield line.removeprefix(ANNOUNCEMENT).strip()
    finally:
        if server.returncode is None:
            server.kill()
        await server.wait()


async def complete_workflow(client: Client, workspace: str) -> str:
    tools = (await client.list_tools()).tools
    require(len(tools) == 7, f"expected seven tools, found {len(tools)}")
    listed = await call(client, "list_workflows", workspacePath=workspace, tags=["other"])
    ids = [workflow["workflowId"] for workflow in listed["workflows"]]
    require(WORKFLOW_ID in ids, f"the workflow is not listed: {listed}")

    reply = await call(
        client, "start_workflow", workflowId=WORKFLOW_ID, workspacePath=workspace, goal="a greeting"
    )
    steps: list[str] = []
    while not reply["isComplete"]:
        require(reply["kind"] == "ok", f"a step was blocked: {reply}")
        steps.append(reply["pending"]["stepId"])
        reply = await call(
            client,
            reply["nextCall"]["tool"],
            **reply["nextCall"]["params"],
            output={"notesMarkdown": "Done."},
            context={"name": "world"},
        )
    require(steps == ["wr-system-onboarding", "choose", "greet"], f"unexpected steps: {steps}")
    return f"completed {', '.join(steps)}"


async def call(client: Client, tool: str, **arguments: Any) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    text = "".join(item.text for item in result.content if isinstance(item, TextContent))
    require(not result.is_error, f"{tool} failed: {text}")
    reply: dict[str, Any] = json.loads(text)
    return reply


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise RuntimeError(problem)


if __name__ == "__main__":
    asyncio.run(main())
