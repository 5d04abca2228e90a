"""Gives a cluster in network namespaces one fault in each issue's session. Run it as root."""

import argparse
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial

from tests.interop.cluster import DAEMON, Cluster, bash, require, running
from tests.support import daemon, merge_test, phases, worker
from tests.support.env import built_binary
from tests.support.model_script import Call, Gate, Turn


class Script:
    """Coding makes two edits. Its second request is held the first time that it is made."""

    def __init__(self) -> None:
        self.start_issue("")

    def start_issue(self, name: str) -> None:
        self.name, self.gate = name, Gate()
        # The machine of each request of the coding session.
        self.machines: list[str] = []

    def reply(self, machine: str, turn: Turn) -> Call:
        phase = phases.latest_marked(turn.body.decode())
        if phase not in ("write", "coding"):
            return merge_test.COMPLETIONS[phase]
        self.machines.append(machine)
        if turn.number > 2:
            return merge_test.COMPLETIONS[phase]
        edit = bash(f"echo hello {self.name} {turn.number} >> greeting.txt")
        if turn.number == 2 and not self.gate.arrivals:
            self.gate.hold(turn)
        return edit


def kill_worker(cluster: Cluster, script: Script) -> None:
    lost = script.machines[0]
    cluster.workers[lost].child.kill()
    cluster.workers[lost].child.wait()
    shutil.rmtree(cluster.env.root / "workers" / lost)
    cluster.until(f"the session to move from {lost}", lambda: script.machines[-1] != lost)
    cluster.until(f"status to drop {lost}", lambda: lost not in worker.listed(cluster.env))
    cluster.workers[lost] = cluster.start_worker(lost)


def freeze_worker(cluster: Cluster, script: Script) -> None:
    frozen = script.machines[0]
    cluster.workers[frozen].child.send_signal(signal.SIGSTOP)
    try:
        script.gate.open()
        cluster.until(f"the session to move from {frozen}", lambda: script.machines[-1] != frozen)
    finally:
        cluster.workers[frozen].child.send_signal(signal.SIGCONT)


def kill_daemon(cluster: Cluster, _: Script) -> None:
    cluster.daemon.child.kill()
    cluster.daemon.child.wait()
    cluster.daemon = daemon.start(cluster.env)


def restart_database(cluster: Cluster, _: Script) -> None:
    with cluster.network.servers.entered():
        cluster.database.restart()


def restart_temporal(cluster: Cluster, _: Script) -> None:
    with cluster.network.servers.entered():
        cluster.temporal.restart()


Fault = Callable[[Cluster, Script], None]
FAULTS: list[Fault] = [kill_worker, freeze_worker, kill_daemon, restart_database, restart_temporal]


def merge_through(fault: Fault, cluster: Cluster, script: Script) -> None:
    env, name = cluster.env, fault.__name__
    earlier = len(env.runs())
    script.start_issue(name)
    env.queue_issue(name, phases.GREETING_ISSUE)
    cluster.until(f"the first edit before {name}", lambda: script.gate.arrivals)
    fault(cluster, script)
    script.gate.open()
    cluster.until(
        "the run to end", lambda: sum(run["state"] == "ended" for run in env.runs()) > earlier
    )
    require(
        "the outcomes", [run["outcome"]["kind"] for run in env.runs()], ["merged"] * (earlier + 1)
    )
    require("coding requests of the daemon", script.machines.count(DAEMON), 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=built_binary)
    script = Script()
    with running(parser.parse_args().binary, script.reply) as cluster:
        for fault in FAULTS:
            merge_through(fault, cluster, script)
        git = partial(cluster.env.git, folder=cluster.env.origin)
        edits = [f"hello {fault.__name__} {turn}" for fault in FAULTS for turn in (1, 2)]
        require("the edits", git("show", "main:greeting.txt").splitlines(), edits)
        commits = int(git("rev-list", "--count", "--first-parent", "main"))
        require("commits on main", commits, 1 + len(FAULTS))
    print("Each issue merged once, with both of its edits.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
