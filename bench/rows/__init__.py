"""The measurements. Each gets a fresh world and the scale, and yields its figures."""

from collections.abc import Callable, Iterator

from rig.world import World
from rows import agents, daemon, history, mcp, prompts, quota, worktree
from table import Figure

Row = Callable[[World, float], Iterator[Figure]]

ROWS: dict[str, Row] = {
    "mcp-step": mcp.step,
    "list-workflows": mcp.list_workflows,
    "agent-step": agents.step,
    "start": daemon.start,
    "idle": daemon.idle,
    "crowd": agents.crowd,
    "history": history.history,
    "first-request": prompts.first_request,
    "cache": prompts.cache,
    "quota": quota.hour,
    "worktree": worktree.worktree,
}
