"""The servers, a daemon and two workers, each in a network namespace of its own. It needs root.

Every machine has a model on its own loopback, so one that is cut off could go on spending, and
that would be seen.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from tests.interop.network import SERVERS_ADDRESS, Network, forward
from tests.support import daemon, merge_test, model_script, postgres, temporal, worker
from tests.support.env import TestEnv
from tests.support.model_script import Call, Turn
from tests.support.process import Failure, Process

DAEMON = "daemon"
WORKERS = ["worker-1", "worker-2"]
# All machines must name the same address for the model.
MODEL_PORT = 8080

# It is given the name of the machine that asks.
Model = Callable[[str, Turn], Call]


class Cluster:
    def __init__(self, env: TestEnv, network: Network, model: Model) -> None:
        """The caller is in the daemon's namespace."""
        self.env, self.network = env, network
        with network.servers.entered():
            self.database = env.enter(postgres.running(SERVERS_ADDRESS))
            self.temporal = env.enter(temporal.running(SERVERS_ADDRESS, "0.0.0.0", durable=True))
        env.environment |= {
            "WORKTRAIN_DATABASE_URL": self.database.address,
            "WORKTRAIN_TEMPORAL_ADDRESS": self.temporal.address,
            "PATH": merge_test.SYSTEM_PATH,
            "ANTHROPIC_API_KEY": model_script.KEY,
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{MODEL_PORT}",
        }
        for name, machine in network.machines.items():
            with machine.entered():
                forward(MODEL_PORT, port_of(model_script.serve(env, partial(model, name))))
        merge_test.configure(env, {"stallTimeoutSeconds": 3600}, sandbox={})
        self.daemon = daemon.start(env)
        self.workers = {name: self.start_worker(name) for name in WORKERS}

    def start_worker(self, name: str) -> Process:
        with self.network.machines[name].entered():
            return worker.start(self.env, name, 2)

    def until(self, what: str, condition: Callable[[], object]) -> None:
        began = time.monotonic()
        self.daemon.wait_until(what, condition, pause=0.2, timeout=merge_test.DEADLINE_SECONDS)
        print(f"Waited {time.monotonic() - began:.1f} s for {what}.")


@contextmanager
def running(binary: Path, model: Model) -> Iterator[Cluster]:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Failure("it needs Linux and root, to make network namespaces")
    network = Network([DAEMON, *WORKERS])
    with network.machines[DAEMON].entered(), TestEnv(binary) as env:
        yield Cluster(env, network, model)


def bash(command: str) -> Call:
    return Call("Bash", {"command": command})


def port_of(url: str) -> int:
    port = urlsplit(url).port
    assert port
    return port


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Failure(f"{what}: expected {expected!r}, found {found!r}")
