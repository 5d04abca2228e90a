"""Configuring the daemon, starting it, and giving it work."""

import json
import socket
import uuid
from pathlib import Path

from rig import store
from rig.loopback import Request, fetch
from rig.model import Gate, Model
from rig.process import PATIENCE_SECONDS, Failure, Process
from rig.world import Json, World, numbered_steps

TRIGGER = "app"


def configure(world: World, model: Model, trigger: Json, sessions: int = 3) -> None:
    """One trigger, with limits that no row reaches."""
    agent = {
        "baseUrl": world.serve(model),
        "stallTimeoutSeconds": 2 * PATIENCE_SECONDS,
        "maxTurns": 100_000,
    }
    common = {
        "id": TRIGGER,
        "workspacePath": str(world.checkout),
        "maxConcurrent": sessions,
        "budget": {"maxCostUsd": 1000, "maxTokens": 10**9},
        "agentConfig": agent,
    }
    limits = {"maxConcurrentSessions": sessions, "maxDailyCostUsd": 10**6, "maxDailyTokens": 10**11}
    # JSON is YAML.
    world.write(world.home / "triggers.yml", json.dumps({"triggers": [common | trigger]}))
    world.write(world.home / "config.json", json.dumps(limits))


def start(world: World) -> Process:
    """Returns once it answers `status`."""
    daemon = world.spawn("daemon", "start", "--foreground")
    daemon.wait_until("a first status", lambda: is_healthy(world.home), pause=0.001)
    return daemon


def start_for_webhooks(world: World, model: Model, steps: int, sessions: int) -> Process:
    """Each `post` then begins a run of one workflow."""
    world.add_workflow("steps", numbered_steps(steps))
    trigger = {"provider": "generic", "workflowId": "steps", "concurrencyMode": "parallel"}
    configure(world, model, trigger, sessions)
    return start(world)


def post(world: World, runs: int = 1) -> None:
    body = json.dumps({"goal": "Take each step in turn"}).encode()
    for _ in range(runs):
        # Without a key of its own, a repeated payload is taken for a retry.
        headers = {"content-type": "application/json", "idempotency-key": uuid.uuid4().hex}
        fetch(world.webhook_port, Request("POST", f"/webhook/{TRIGGER}", headers, body))


def wait_at(world: World, daemon: Process, gate: Gate, sessions: int) -> None:
    def have_arrived() -> bool:
        store.require_no_escalation(world)
        return len(gate.arrivals) >= sessions

    daemon.wait_until(f"{sessions} sessions to reach the model", have_arrived)


def wait_for_ends(world: World, daemon: Process, runs: int) -> None:
    """Reads the store, since asking the daemon would add to its time."""
    daemon.wait_until(f"{runs} runs to end", lambda: store.closed_runs(world) >= runs, pause=0.1)
    store.require_no_escalation(world)


def status(home: Path) -> bytes:
    """The control socket's answer, as `worktrain status` asks for it."""
    request = {"token": (home / "token").read_text().strip(), "request": "Status"}
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(PATIENCE_SECONDS)
        control.connect(str(home / "control.sock"))
        control.sendall(json.dumps(request).encode() + b"\n")
        answer = b"".join(iter(lambda: control.recv(1 << 20), b""))
    if not answer.startswith(b'{"Ok"'):
        raise Failure(f"status answered {answer[:500]!r}")
    return answer


def is_healthy(home: Path) -> bool:
    try:
        status(home)
    except (FileNotFoundError, ConnectionRefusedError):
        return False
    return True
