"""Reading a long history. Every run falls within the report's day."""

import json
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

from rig import pipeline
from rig.loopback import Request, fetch
from rig.process import Cost, Failure, cost_of_command
from rig.sizes import median, scaled
from rig.world import World
from table import Figure, at_most, rounded

SAMPLES = 5


def history(world: World, scale: float) -> Iterator[Figure]:
    runs = scaled(10_000, scale)
    pipeline.fill_with_ended_runs(world, runs)
    if (listed := len(json.loads(world.command("runs", "--json")))) != runs:
        raise Failure(f"{listed} of {runs} runs are listed")

    def figure(work: str, costs: list[Cost]) -> Figure:
        cost = median(costs)
        wall = f"wall {rounded(cost.wall_ms)} ms"
        return Figure(f"{work}, with {runs:,} runs", cost.cpu_ms, "ms", at_most(50), wall)

    for command in ("runs", "runs --json", "report"):
        run = partial(world.command, *command.split())
        yield figure(f"`{command}`", [cost_of_command(run) for _ in range(SAMPLES)])
    yield figure("The console's list", console_pages(world))


def console_pages(world: World) -> list[Cost]:
    console = world.spawn("console", "--port", "0")
    assert console.child.stdout
    address = urlsplit(console.child.stdout.readline().decode().strip())
    if address.port is None:
        raise Failure("the console printed no address")
    token = address.query.removeprefix("token=")
    request = Request("GET", "/runs", {"authorization": f"Bearer {token}"}, b"")
    return [console.cost(partial(fetch, address.port, request)) for _ in range(SAMPLES)]
