"""Cuts a worker off from the servers in mid-session, and later joins it again. Run it as root."""

import argparse
import sys
from functools import partial

from tests.interop.cluster import DAEMON, WORKERS, Cluster, bash, port_of, require, running
from tests.support import merge_test, phases, worker
from tests.support.env import built_binary
from tests.support.model_script import Call, Gate, Turn

STALE = "from-the-stale-worker"


class Script:
    """Coding makes an edit. Its second request is held on the first worker, and on the next."""

    def __init__(self) -> None:
        self.before_cut, self.after_cut = Gate(), Gate()
        # The machine and the turn's number of each request of the coding session.
        self.requests: list[tuple[str, int]] = []
        self.machines: list[str] = []

    def reply(self, machine: str, turn: Turn) -> Call:
        self.machines.append(machine)
        phase = phases.latest_marked(turn.body.decode())
        if phase not in ("write", "coding"):
            return merge_test.COMPLETIONS[phase]
        self.requests.append((machine, turn.number))
        if turn.number == 1:
            return bash("echo hello > greeting.txt")
        if turn.number > 2:
            return merge_test.COMPLETIONS[phase]
        if not self.before_cut.arrivals:
            self.before_cut.hold(turn)
            return bash(f"echo {STALE} | tee {STALE} >> greeting.txt")
        self.after_cut.hold(turn)
        return bash("echo again >> greeting.txt")


def check(cluster: Cluster, script: Script, only_database: bool) -> None:
    env, network, until = cluster.env, cluster.network, cluster.until
    env.queue_issue("greet", phases.GREETING_ISSUE)
    until("the session's first edit", lambda: script.before_cut.arrivals)
    lost = script.requests[0][0]
    require("the session runs on a worker", lost in WORKERS, True)
    (other,) = set(WORKERS) - {lost}

    cut, heal = partial(network.cut, lost), partial(network.heal, lost)
    if only_database:
        port = port_of(cluster.database.address)
        cut, heal = partial(network.cut_port, lost, port), partial(network.heal_port, lost, port)
    cut()
    cut_at = len(script.machines)
    script.before_cut.open()
    until(f"the session to move from {lost}, which is cut off", lambda: script.after_cut.arrivals)
    until(f"status to drop {lost}", lambda: lost not in worker.listed(env))

    heal()
    until(f"{lost} to return, idle", lambda: worker.listed(env).get(lost, {}).get("running") == 0)
    require(f"model calls of {lost} since the cut", script.machines[cut_at:].count(lost), 0)
    require("files that the stale command made", list(env.root.rglob(STALE)), [])

    script.after_cut.open()
    until("the run to end", lambda: all(run["state"] == "ended" for run in env.runs()))
    runs = env.runs()
    require("the outcomes", [run["outcome"]["kind"] for run in runs], ["merged"])
    moved = [(lost, 1), (lost, 2), (other, 2), (other, 3), (other, 4)]
    require("the coding session's requests", script.requests, moved)
    require("model calls of the daemon", script.machines.count(DAEMON), 0)
    transcript = env.command("session", "events", runs[0]["id"], "--full")
    require("the transcript has the second edit", "echo again" in transcript, True)
    require("the transcript has the stale reply", STALE in transcript, False)
    git = partial(env.git, folder=env.origin)
    require("the greeting", git("show", "main:greeting.txt"), "hello\nagain\n")
    require("commits on main", git("rev-list", "--count", "--first-parent", "main"), "2\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=built_binary)
    parser.add_argument(
        "--only-database", action="store_true", help="the worker still reaches Temporal"
    )
    arguments = parser.parse_args()
    script = Script()
    with running(arguments.binary, script.reply) as cluster:
        check(cluster, script, arguments.only_database)
    print("The issue merged once. The worker that was cut off wrote nothing and spent nothing.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
