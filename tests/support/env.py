"""A scratch home, checkout and origin, and the processes that run in them."""

import argparse
import json
import os
import socket
import subprocess
import tempfile
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self

from tests.support.process import TIMEOUT_SECONDS, Failure, Process
from tests.support.server import Server

Json = dict[str, Any]


class TestEnv:
    """Leaving it ends the processes and servers that it started, and removes its files."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary
        self._cleanup = ExitStack()
        # An agent's own children may still be writing when the daemon has gone.
        scratch = tempfile.TemporaryDirectory(prefix="wtb", ignore_cleanup_errors=True)
        self.root = Path(self._cleanup.enter_context(scratch))
        self.home = self.root / "home"
        self.checkout = self.root / "app"
        self.origin = self.root / "origin.git"
        self.queue = self.root / "queue"
        self.webhook_port = free_port()
        self._log = self.root / "stderr.log"
        # The whole environment of the child processes. Add to it before starting them.
        self.environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "HOME": str(self.root / "user"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "WORKRAIL_HOME": str(self.home),
            "WORKRAIL_TRIGGER_PORT": str(self.webhook_port),
            "WORKTRAIN_METRICS_PORT": "0",
        }

    def __enter__(self) -> Self:
        for folder in (self.home, self.queue, self.root / "user"):
            folder.mkdir(mode=0o700)
        self._log.touch()
        self.git("init", "--bare", "-b", "main", str(self.origin), folder=self.root)
        self.git("init", "-b", "main", str(self.checkout), folder=self.root)
        self.git("remote", "add", "origin", str(self.origin))
        self.publish({"README.md": "# App\n"})
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error:
            error.add_note(f"The end of the log:\n{self.log()[-8000:]}")
        self._cleanup.close()

    def log(self) -> str:
        """What the spawned processes have written to standard error."""
        return self._log.read_text(errors="replace")

    def enter(self, server: AbstractContextManager[Server]) -> Server:
        """Starts a server that outlasts the processes started after it."""
        return self._cleanup.enter_context(server)

    def stop_at_exit(self, process: Process) -> None:
        self._cleanup.callback(process.stop)

    def write(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def publish(self, files: dict[str, str]) -> None:
        """Commits the files in the checkout, and pushes them."""
        for name, text in files.items():
            self.write(self.checkout / name, text)
        self.git("add", ".")
        self.git("-c", "user.name=Bench", "-c", "user.email=b@example.com", "commit", "-m", "Add")
        self.git("push", "origin", "main")

    def queue_issue(self, name: str, text: str) -> None:
        # The poller must never see half a file.
        draft = self.root / "draft"
        draft.write_text(text)
        draft.rename(self.queue / f"{name}.md")

    def add_workflow(self, name: str, steps: list[Json]) -> None:
        workflow = {"id": name, "name": name, "description": "For measuring.", "version": "1.0.0"}
        text = json.dumps(workflow | {"steps": steps}, separators=(",", ":"))
        self.write(self.home / "workflows" / f"{name}.json", text)

    def git(self, *arguments: str, folder: Path | None = None, stdin: bytes = b"") -> str:
        return self._run(["git", *arguments], folder or self.checkout, stdin)

    def command(self, *arguments: str) -> str:
        return self._run([str(self.binary), *arguments], self.checkout, b"")

    def runs(self) -> list[Json]:
        return list(json.loads(self.command("runs", "--json")))

    def spawn(self, *arguments: str, environment: dict[str, str] | None = None) -> Process:
        return self.spawn_program(str(self.binary), *arguments, environment=environment)

    def spawn_program(self, *command: str, environment: dict[str, str] | None = None) -> Process:
        with self._log.open("ab") as log:
            child = subprocess.Popen(
                command,
                cwd=self.root,
                env=environment or self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        process = Process(self._cleanup.enter_context(child))
        self._cleanup.callback(process.stop)
        return process

    def _run(self, command: list[str], folder: Path, stdin: bytes) -> str:
        ended = subprocess.run(
            command,
            cwd=folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        if ended.returncode != 0:
            printed = (ended.stdout + ended.stderr).decode(errors="replace")
            raise Failure(f"{command} exited with {ended.returncode}:\n{printed}")
        return ended.stdout.decode()


def built_binary(argument: str) -> Path:
    """A `type` for argparse."""
    binary = Path(argument).resolve()
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{argument} is not a program; build it with cargo")
    return binary


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
