"""Starting a real server from a program that an environment variable names."""

import os
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tests.support.process import Failure, Process

START_SECONDS = 120


def installed(variable: str, what: str) -> Path:
    if not (path := os.environ.get(variable)):
        raise Failure(f"set {variable} to {what}")
    return Path(path).resolve()


@dataclass
class Server:
    """Runs in `folder` inside a `with` block. `is_ready` is given its output so far."""

    address: str
    command: list[str]
    folder: Path
    is_ready: Callable[[str], bool]
    environment: dict[str, str]
    user: int | None = None
    _process: Process | None = None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def restart(self) -> None:
        self._stop()
        self._start()

    def _start(self) -> None:
        log, name = self.folder / "server.log", self.command[0]
        with log.open("wb") as output:
            child = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                user=self.user,
                group=self.user,
                extra_groups=None if self.user is None else [],
            )
        self._process = Process(child)
        try:
            self._process.wait_until(
                f"{name} to start", lambda: self.is_ready(log.read_text()), timeout=START_SECONDS
            )
        except Failure as failure:
            self._stop()
            failure.add_note(f"The end of the log of {name}:\n{log.read_text()[-3000:]}")
            raise

    def _stop(self) -> None:
        if self._process:
            # After SIGTERM alone, PostgreSQL would wait for its clients to leave.
            self._process.child.send_signal(signal.SIGINT)
            self._process.stop()
