"""A stand-in for Anthropic's streaming API. A script chooses each reply."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass

from rig.loopback import Request, Response
from rig.world import Json

NOTES = "The step was done as asked, and its result was read through and found to be right. " * 4


@dataclass(frozen=True)
class Turn:
    body: bytes

    @property
    def number(self) -> int:
        """From 1. It is counted without parsing, to leave the cores to the daemon."""
        return self.body.count(b'"tool_use_id"') + 1


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json


def complete_step(*artifacts: Json) -> Call:
    return Call("complete_step", {"notes": NOTES, "artifacts": artifacts})


class Gate:
    """Holds the sessions that reach it, until it is opened."""

    def __init__(self) -> None:
        self.arrivals: list[Turn] = []
        self._opened = threading.Event()

    def hold(self, turn: Turn) -> None:
        self.arrivals.append(turn)
        self._opened.wait()

    def open(self) -> None:
        self._opened.set()


@dataclass(frozen=True)
class Model:
    script: Callable[[Turn], Call]

    def __call__(self, request: Request) -> Response:
        turn = Turn(request.body)
        frames = (
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            for event in events(turn, self.script(turn))
        )
        return Response(200, "".join(frames).encode(), {"content-type": "text/event-stream"})


def events(turn: Turn, call: Call) -> list[Json]:
    usage = {"input_tokens": len(turn.body) // 4, "output_tokens": 0}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    block = {"type": "tool_use", "id": f"toolu_{turn.number}", "name": call.tool, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    ending = {"stop_reason": "tool_use", "stop_sequence": None}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 100}},
        {"type": "message_stop"},
    ]


def held_at(gates: dict[int, Gate]) -> Model:
    """Finishes a step each turn, once past the gate that has the turn's number."""

    def script(turn: Turn) -> Call:
        if gate := gates.get(turn.number):
            gate.hold(turn)
        return complete_step()

    return Model(script)
