"""A daemon and its workers, on a real PostgreSQL and Temporal's development server."""

import statistics
import threading
import time
from collections.abc import Iterator

from tests.bench import load
from tests.bench.sizes import scaled
from tests.bench.table import Figure, Target, at_most, rounded
from tests.bench.usage import wall_ms
from tests.support import daemon, postgres, temporal, worker
from tests.support.env import TestEnv
from tests.support.model_script import Call, Turn, complete_step
from tests.support.process import TIMEOUT_SECONDS, Failure, Process

WORKERS = 4
SLOTS = 2
ROUNDS = 3
REPLY_SECONDS = 6.0
SAMPLES = 5


class SlowModel:
    """Ends each session with its first reply, after `delay` seconds."""

    def __init__(self) -> None:
        self.delay = 0.0
        self.arrivals_ms: list[float] = []
        self.most_at_once = 0
        self._waiting = 0
        self._counting = threading.Lock()

    def __call__(self, _turn: Turn) -> Call:
        with self._counting:
            delay = self.delay
            self.arrivals_ms.append(wall_ms())
            self._waiting += 1
            self.most_at_once = max(self.most_at_once, self._waiting)
        time.sleep(delay)
        with self._counting:
            self._waiting -= 1
        return complete_step()

    def is_idle(self) -> bool:
        return self._waiting == 0


def workers(env: TestEnv, scale: float) -> Iterator[Figure]:
    sessions, model = scaled(ROUNDS, scale) * WORKERS * SLOTS, SlowModel()
    env.add_workflow("steps", load.numbered_steps(1))
    trigger = {"provider": "generic", "workflowId": "steps", "concurrencyMode": "parallel"}
    load.configure(env, model, trigger, sessions)
    env.environment["WORKTRAIN_DATABASE_URL"] = env.enter(postgres.running(fsync=True)).address
    address = env.enter(temporal.running()).address

    process = daemon.start(env)
    local = start_delay_ms(env, process, model)
    process.stop()

    env.environment["WORKTRAIN_TEMPORAL_ADDRESS"] = address
    process = daemon.start(env)
    first = worker.start(env, "worker-1", SLOTS)
    remote = start_delay_ms(env, process, model)
    yield Figure(
        "Hand-off: what a worker adds between a webhook and the first model call, wall",
        remote - local,
        "ms",
        beside=f"{rounded(remote)} ms, and {rounded(local)} ms with no workers",
    )

    one = sessions_a_minute(env, process, model, sessions)
    yield Figure(
        f"{sessions} sessions that wait {REPLY_SECONDS:g} s for the model, one worker, wall",
        one,
        "a minute",
        beside=f"{model.most_at_once} at once",
    )

    others = [worker.start(env, f"worker-{n}", SLOTS) for n in range(2, WORKERS + 1)]
    four = sessions_a_minute(env, process, model, sessions)
    yield Figure(
        f"The same with {WORKERS} workers", four, "a minute", beside=f"{model.most_at_once} at once"
    )
    yield Figure(f"{WORKERS} workers against one", four / one, "times", Target("at least", 3.5))

    for other in others:
        other.stop()
    takeover = takeover_seconds(env, process, model, first)
    yield Figure(
        "From a worker's death until its session goes on, wall", takeover, "s", at_most(60)
    )


def start_delay_ms(env: TestEnv, process: Process, model: SlowModel) -> float:
    """The median time from a webhook to the model call. The first run clones, so it is left out."""
    model.delay = 0
    delays: list[float] = []
    for _ in range(1 + SAMPLES):
        before, began = len(model.arrivals_ms), wall_ms()
        load.post(env)
        wait_for_requests(process, model, before + 1)
        delays.append(model.arrivals_ms[before] - began)
        wait_for_ends(env, process)
    return statistics.median(delays[1:])


def sessions_a_minute(env: TestEnv, process: Process, model: SlowModel, sessions: int) -> float:
    """Timed from the first webhook to the end of the last run."""
    model.delay, model.most_at_once = REPLY_SECONDS, 0
    before, began = len(model.arrivals_ms), wall_ms()
    load.post(env, sessions)
    wait_for_requests(process, model, before + sessions)
    # Listing the runs takes CPU time from the cluster, so it starts only now.
    process.wait_until("the last reply", model.is_idle)
    minutes = (wait_for_ends(env, process) - began) / 60_000
    if (requests := len(model.arrivals_ms) - before) != sessions:
        raise Failure(f"{sessions} sessions made {requests} requests")
    return sessions / minutes


def takeover_seconds(env: TestEnv, process: Process, model: SlowModel, only: Process) -> float:
    """Kills the only worker in the middle of a model call, once a spare one has started."""
    model.delay = TIMEOUT_SECONDS
    before = len(model.arrivals_ms)
    load.post(env)
    wait_for_requests(process, model, before + 1)
    model.delay = 0
    worker.start(env, "spare", SLOTS)
    only.child.kill()
    killed = wall_ms()
    wait_for_requests(process, model, before + 2)
    wait_for_ends(env, process)
    return (model.arrivals_ms[before + 1] - killed) / 1000


def wait_for_requests(process: Process, model: SlowModel, count: int) -> None:
    process.wait_until(f"model request {count}", lambda: len(model.arrivals_ms) >= count)


def wait_for_ends(env: TestEnv, process: Process) -> float:
    """Gives the time at which every run had ended."""

    def have_ended() -> bool:
        return all(run["state"] == "ended" for run in env.runs())

    process.wait_until("every run to end", have_ended, pause=0.1)
    ended = wall_ms()
    if failed := [run for run in env.runs() if run["outcome"]["kind"] != "completed"]:
        raise Failure(f"a run did not complete: {failed[0]}")
    return ended
