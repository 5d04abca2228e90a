"""Controls the Rust stand-in for GitHub, and collects the requests that it serves."""

import re
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from tests.support.env import Json, TestEnv
from tests.support.process import TIMEOUT_SECONDS
from tests.support.stand_in import StandIn

TOKEN = "dummy-forge-token"
# The stand-in's own names.
REPOSITORY, WRITER, OUTSIDER = "acme/app", "maintainer", "passer-by"
REPOSITORY_PATH = re.compile(rf"^.*?/(repos/{REPOSITORY}|repositories/\d+)")


@dataclass(frozen=True)
class Exchange:
    # Relative to the repository.
    path: str
    query: dict[str, str]
    is_charged: bool


class GitHub:
    def __init__(self, env: TestEnv) -> None:
        self.exchanges: list[Exchange] = []
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._stand_in = StandIn(env.binary, ["github", str(env.origin), TOKEN], self._receive)
        env.stop_at_exit(self._stand_in)

    def source(self, poll_seconds: float) -> Json:
        return {
            "repo": REPOSITORY,
            "token": "$FORGE_TOKEN",
            "baseUrl": self._stand_in.url,
            "pollIntervalSeconds": poll_seconds,
            "writeIntervalSeconds": 0,
        }

    def open_issue(self, author: str, *labels: str) -> int:
        title, body = "Greet newcomers", "Add a file that says hello. " * 10
        return int(self._call("open_issue", author=author, title=title, body=body, labels=labels))

    def run_ci_on_base(self) -> None:
        self._call("run_ci_on_base")

    def copy_pull(self, issue: int, pull: int) -> dict[str, str]:
        """Copies both. Returns the new value of each number and commit that differs."""
        names: dict[str, str] = dict(self._call("copy_pull", issue=issue, pull=pull))
        # A run's evidence table abbreviates its commit, and a stale table would be written again.
        return names | {old[:10]: new[:10] for old, new in names.items()}

    def pulls(self) -> list[int]:
        return list(self._call("pulls"))

    def _call(self, command: str, **arguments: object) -> Any:
        self._stand_in.send({"command": command, **arguments})
        return self._results.get(timeout=TIMEOUT_SECONDS)

    def _receive(self, _: StandIn, message: Json, _payload: bytes) -> None:
        if "result" in message:
            self._results.put(message["result"])
        else:
            path = REPOSITORY_PATH.sub("", message["path"])
            self.exchanges.append(Exchange(path, dict(message["query"]), message["status"] != 304))
