"""What the issues alone cost in memory, and what one merge costs in GitHub's quota."""

from collections.abc import Iterator

from tests.bench import load, pipeline
from tests.bench.github_client import OUTSIDER, WRITER, GitHub
from tests.bench.rows import quota
from tests.bench.sizes import scaled
from tests.bench.table import Figure, at_most
from tests.support.env import TestEnv


def memory(env: TestEnv, scale: float) -> Iterator[Figure]:
    issues = scaled(10_000, scale)
    github = GitHub(env)
    for _ in range(issues):
        github.open_issue(OUTSIDER)
    quota.configure(env, github, runs=0, poll_seconds=1)
    process, tally = quota.first_poll(env, github)
    process.wait_until("a poll from the cache", lambda: tally.read().polls >= 3, pause=0.05)
    yield Figure(f"Polling {issues:,} issues, peak", process.peak_mib(), "MiB", at_most(60))


def merge_requests(env: TestEnv, _scale: float) -> Iterator[Figure]:
    """The first merge also pays for the reads that a daemon makes once."""
    github = GitHub(env)
    trigger = {
        "provider": "github_queue_poll",
        "source": github.source(poll_seconds=1),
        "workOnAll": True,
        "autoMerge": True,
        "ciGraceSeconds": 1,
    }
    pipeline.configure(env, trigger)
    process = load.start(env)

    def charged_for_merge(number: int, *labels: str) -> int:
        before = len(github.exchanges)
        github.open_issue(WRITER, *labels)
        load.wait_for_ends(env, process, number)
        return sum(it.is_charged for it in github.exchanges[before:])

    first = charged_for_merge(1)
    yield Figure(
        "Charged requests for one merge",
        charged_for_merge(2),
        "requests",
        at_most(25),
        f"{first} for the first after a start",
    )
    github.run_ci_on_base()
    # The first of these also pays for CI on its base, which the merge before did not have.
    charged_for_merge(3, "worktrain")
    yield Figure(
        "The same, queued by its label and with CI on the base too",
        charged_for_merge(4, "worktrain"),
        "requests",
    )
