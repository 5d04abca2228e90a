"""What the trials share: a repository with one local issue, and a daemon that works on it."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DEADLINE_SECONDS = 300
KEY = "dummy-key-of-the-scripted-model"
WRITE = "echo hello > greeting.txt && printf 'greeting-%s' written"

# For each phase, its steps and the artifact that each hands over.
STEPS: dict[str, dict[str, Json | None]] = {
    "classify": {
        "size": {
            "kind": "wr.task_classification",
            "version": 1,
            "complexity": "small",
            "touchesUI": False,
        }
    },
    "coding": {
        "write": None,
        "report": {
            "kind": "wr.coding_handoff",
            "version": 1,
            "keyDecisions": [],
            "knownLimitations": [],
            "testsAdded": [],
            "filesChanged": ["greeting.txt"],
        },
    },
    "review": {
        "judge": {
            "kind": "wr.review_verdict",
            "verdict": "clean",
            "confidence": "high",
            "summary": "The greeting is in place.",
            "findings": [],
        }
    },
}


def completion(phase: str, step: str) -> Json:
    """The arguments of `complete_step`."""
    artifact = STEPS[phase][step]
    notes = "The step was done as asked, and its result was looked over."
    return {"notes": notes, "artifacts": [artifact] if artifact else []}


def npm_install(package: str, prefix: Path) -> None:
    npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run([*npm, "--prefix", str(prefix), package], check=True)


def set_the_scene(agent_config: Json, root: Path, env: dict[str, str]) -> None:
    (root / "home").mkdir(mode=0o700)
    for folder in ("user", "queue", "app", "home/workflows"):
        (root / folder).mkdir()
    (root / "app/README.md").write_text("# App\n")
    (root / "queue/greet.md").write_text("# Greet newcomers\n\nAdd a file that says hello.\n")
    git = ["git", "-c", "user.name=Trial", "-c", "user.email=trial@example.invalid"]
    for arguments in (
        ["init", "-q", "--bare", "-b", "main", str(root / "origin.git")],
        ["init", "-q", "-b", "main"],
        ["add", "."],
        ["commit", "-qm", "Add a README"],
        ["remote", "add", "origin", str(root / "origin.git")],
        ["push", "-qu", "origin", "main"],
    ):
        subprocess.run([*git, *arguments], cwd=root / "app", env=env, check=True)
    for phase, steps in STEPS.items():
        workflow = {
            "id": f"trial-{phase}",
            "name": f"Trial of {phase}",
            "description": "Steps that the scripted model knows.",
            "version": "1.0.0",
            "steps": [
                {"id": step, "title": step, "prompt": f"Do this. (step:{phase}:{step})"}
                for step in steps
            ],
        }
        (root / f"home/workflows/trial-{phase}.json").write_text(json.dumps(workflow))
    trigger = {
        "id": "app",
        "provider": "local_queue_poll",
        "workspacePath": str(root / "app"),
        "source": {"dir": str(root / "queue"), "pollIntervalSeconds": 1},
        "mode": "implement",
        "checks": ["grep -q hello greeting.txt"],
        "autoMerge": True,
        "agentConfig": agent_config,
        "phases": {phase: {"workflowId": f"trial-{phase}"} for phase in STEPS},
        "sandbox": {"env": {"npm_config_offline": "true", "OPENCODE_DISABLE_MODELS_FETCH": "1"}},
    }
    (root / "home/triggers.yml").write_text(json.dumps({"triggers": [trigger]}))


def last_run(binary: Path, root: Path, env: dict[str, str]) -> Json:
    """Runs the daemon until the run ends, the daemon exits or time is up."""
    run: Json = {}
    with (root / "daemon.log").open("w") as log:
        start = [str(binary), "daemon", "start", "--foreground"]
        daemon = subprocess.Popen(start, cwd=root, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while run.get("state") != "ended" and daemon.poll() is None:
            if time.monotonic() > deadline:
                break
            time.sleep(1)
            runs = [str(binary), "runs", "--json"]
            listing = subprocess.run(runs, cwd=root, env=env, capture_output=True, check=False)
            run = next(iter(json.loads(listing.stdout or "[]")), run)
    finally:
        daemon.kill()
        daemon.wait()
    return run


def ends_in_a_merge(name: str, binary: Path, root: Path, env: dict[str, str]) -> bool:
    run = last_run(binary, root, env)
    show = ["git", "-C", str(root / "origin.git"), "show", "main:greeting.txt"]
    greeting = subprocess.run(show, env=env, capture_output=True, check=False).stdout
    if (run.get("outcome") or {}).get("kind") == "merged" and greeting == b"hello\n":
        cost = "an unknown cost" if run["costUsd"] is None else f"${run['costUsd']:.4f}"
        print(f"{name}: merged, with {run['tokens']} tokens and {cost}")
        return True
    log = (root / "daemon.log").read_text(errors="replace")[-8000:]
    print(f"{name}: not merged\n{json.dumps(run, indent=2)}\n{log}", file=sys.stderr)
    return False
