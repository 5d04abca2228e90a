"""How soon a run begins when `setup` is slow, and what it holds while it waits for a person."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench import load, pipeline
from tests.bench.github_client import WRITER, GitHub
from tests.bench.rows.worktree import commit_of
from tests.bench.sizes import scaled
from tests.bench.table import Figure, Target
from tests.bench.usage import wall_ms
from tests.support import daemon, phases
from tests.support.env import TestEnv
from tests.support.model_script import Call, Gate, Turn, complete_step

SETUP_SECONDS = 60
INSTALLED_MB = 100
RELEASE_SECONDS = 20
CLASSIFICATION = phases.HANDOFFS["classify"] | {"openDesign": False, "designsInterface": False}


def slow_setup(env: TestEnv, scale: float) -> Iterator[Figure]:
    """Times a trigger's first run, and the next, from the moment that its issue is labelled."""
    files = scaled(20_000, scale)
    env.git("fast-import", "--quiet", folder=env.origin, stdin=commit_of(files))
    calls: dict[str, list[float]] = {"classify": [], "coding": []}
    gate = Gate()

    def script(turn: Turn) -> Call:
        # The bundled classifier has no marker.
        phase = phases.latest_marked(turn.body.decode()) or "classify"
        calls[phase].append(wall_ms())
        if phase == "coding":
            gate.hold(turn)
        return complete_step(CLASSIFICATION)

    github = GitHub(env)
    trigger = {
        "provider": "github_queue_poll",
        "source": github.source(poll_seconds=1),
        "mode": "implement",
        "phases": phases.install(env, {"coding": [phases.step("coding")]}),
        "setup": [f"sleep {SETUP_SECONDS}"],
    }
    load.configure(env, script, trigger)
    process = daemon.start(env)

    def begin_run(number: int) -> tuple[float, float]:
        began = wall_ms()
        github.open_issue(WRITER, "worktrain")
        load.wait_at(env, process, gate, number + 1)
        return (calls["classify"][-1] - began) / 1000, (calls["coding"][-1] - began) / 1000

    target = Target("under", 2)
    first_call, coding = begin_run(0)
    work = f"To the first model call, with {files:,} files and a `setup` of a minute, wall"
    yield Figure(work, first_call, "s", target, "with the first fetch, and up to 1 s for a poll")
    yield Figure("To coding in that first run, wall", coding, "s")

    # A build that makes no spare is measured too, once it has had the time for one.
    deadline = time.monotonic() + SETUP_SECONDS + 20
    while time.monotonic() < deadline and "a spare worktree is ready" not in env.log():
        time.sleep(0.2)
    first_call, coding = begin_run(1)
    yield Figure("To the first model call of the next run, wall", first_call, "s", target)
    yield Figure("To coding in that run, wall", coding, "s")


def waiting_disk(env: TestEnv, _scale: float) -> Iterator[Figure]:
    """A run that waits for an approval, with the hour set to nothing."""
    env.queue_issue("greet-newcomers", phases.GREETING_ISSUE)
    env.publish({".gitignore": "installed\n"})
    trigger = {
        "provider": "local_queue_poll",
        "source": {"dir": str(env.queue)},
        "autoMerge": True,
        "protectedPaths": ["greeting.txt"],
        "setup": [f"head -c {INSTALLED_MB}000000 /dev/urandom > installed"],
    }
    pipeline.configure(env, trigger)
    config = env.home / "config.json"
    env.write(config, json.dumps(json.loads(config.read_text()) | {"idleWorktreeMinutes": 0}))
    process = daemon.start(env)
    process.wait_until(
        "the run to wait for a person",
        lambda: any(run.get("waitingFor") == "person" for run in env.runs()),
        pause=0.2,
    )
    deadline = time.monotonic() + RELEASE_SECONDS
    while time.monotonic() < deadline and "the worktree was released" not in env.log():
        time.sleep(0.2)
    folders = [env.home / name for name in ("worktrees", "indexes", "tmp", "caches/runs")]
    work = f"Disk of a run that waits for a person, whose `setup` installs {INSTALLED_MB} MB"
    yield Figure(work, sum(map(bytes_in, folders)) / 1e6, "MB", Target("under", 1))


def bytes_in(folder: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))
