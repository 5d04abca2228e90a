"""A scripted model for real agents, in each of the three APIs that they speak."""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rig.loopback import Request, Response
from rig.model import IDLE_WORDS, Call, Tokens, Turn, as_messages, stream
from rig.world import Json

# The same for every call, so that what an agent reports can be checked against it.
TOKENS = Tokens(input=1000, output=50)
TOTAL = {"total_tokens": TOKENS.input + TOKENS.output}


@dataclass(frozen=True)
class AgentsModel:
    """As the agents' proxy, it refuses all their other traffic."""

    script: Callable[[Json], Call | None]

    def __call__(self, request: Request) -> Response:
        tag = uuid.uuid4().hex
        match request.method, request.target.partition("?")[0]:
            case "POST", "/v1/messages":
                body = json.loads(request.body)
                identity = {"id": f"msg_{tag}", "model": body["model"]}
                return stream(as_messages(Turn(request.body), self.script(body), identity, TOKENS))
            case "POST", "/v1/responses":
                return stream(as_responses(self.script(json.loads(request.body)), tag))
            case "POST", "/v1/chat/completions":
                return stream(as_chat(self.script(json.loads(request.body)), tag))
        return Response(404)


def offered_tools(request: Json) -> Iterator[tuple[str, str | None]]:
    for tool in request.get("tools") or []:
        if tool.get("type") == "namespace":
            yield from ((inner["name"], tool["name"]) for inner in tool["tools"])
        else:
            yield tool.get("function", tool).get("name", ""), None


def as_responses(call: Call | None, tag: str) -> Iterator[Json]:
    text = {"type": "output_text", "text": IDLE_WORDS}
    item: Json = {"type": "message", "id": f"msg_{tag}", "role": "assistant", "content": [text]}
    if call:
        item = {
            "type": "function_call",
            "call_id": f"call_{tag}",
            "name": call.tool,
            "namespace": call.namespace,
            "arguments": json.dumps(call.arguments),
        }
    usage = {"input_tokens": TOKENS.input, "output_tokens": TOKENS.output} | TOTAL
    yield {"type": "response.created", "response": {"id": tag}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": tag, "usage": usage}}


def as_chat(call: Call | None, tag: str) -> Iterator[Json]:
    delta: Json = {"content": IDLE_WORDS}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": tag, "type": "function", "function": function}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": TOKENS.input, "completion_tokens": TOKENS.output} | TOTAL
    yield {"id": tag, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {"id": tag, "choices": [ending], "usage": usage}
