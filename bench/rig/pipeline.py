"""A real run of the pipeline, with one step a phase, for the rows that need many."""

from rig import daemon, store
from rig.model import Call, Model, Turn, complete_step
from rig.world import Json, World

HANDOFFS: dict[str, Json] = {
    "classify": {
        "kind": "wr.task_classification",
        "version": 1,
        "complexity": "small",
        "touchesUI": False,
    },
    "coding": {
        "kind": "wr.coding_handoff",
        "version": 1,
        "keyDecisions": [],
        "knownLimitations": [],
        "testsAdded": [],
        "filesChanged": [],
    },
    "review": {
        "kind": "wr.review_verdict",
        "verdict": "clean",
        "confidence": "high",
        "summary": "The change was read in full.",
        "findings": [],
    },
}


def configure(world: World, trigger: Json) -> None:
    for phase in HANDOFFS:
        step = {"id": "the-step", "title": "The step", "prompt": f"Do it. {marker(phase)}"}
        world.add_workflow(f"short-{phase}", [step])
    phases = {phase: {"workflowId": f"short-{phase}"} for phase in HANDOFFS}
    daemon.configure(world, Model(play), {"phases": phases, "checks": ["true"]} | trigger)


def fill_with_ended_runs(world: World, runs: int) -> None:
    """Merges one issue of a local queue, and multiplies its run."""
    queue, issue = world.root / "queue", "greet-newcomers"
    world.write(queue / f"{issue}.md", "# Greet newcomers\n\nAdd a file that says hello.\n")
    trigger = {"provider": "local_queue_poll", "source": {"dir": str(queue)}, "autoMerge": True}
    configure(world, trigger)
    process = daemon.start(world)
    daemon.wait_for_ends(world, process, 1)
    process.stop()
    (item,) = store.query(world, "SELECT item FROM claims")
    store.multiply(world, runs, lambda copy: {item: f"{copy}-{item}"})


def play(turn: Turn) -> Call:
    phase = next(phase for phase in HANDOFFS if marker(phase).encode() in turn.body)
    if phase == "coding" and turn.number == 1:
        return Call("Write", {"filePath": "greeting.txt", "content": "hello\n"})
    return complete_step(HANDOFFS[phase])


def marker(phase: str) -> str:
    return f"(phase:{phase})"
