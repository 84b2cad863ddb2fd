"""A model provider on loopback whose replies are files, so that anyone who can read can play it.

A request with no reply yet is written to FOLDER/open/ID.txt, and refused. The player puts an answer
in FOLDER/replies/ID.json, and the next round gets further. ID is a hash of the request, so it gives
nothing away, and replies stay good for as long as the request does not change.
"""

import hashlib
import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.fakes.server import serve
from tuppence.config.files import read_text
from tuppence.context.tokens import estimate

HOW_TO_PLAY = """\
Each file in open/ is one request to a language model, and you are that model. The requests have
nothing to do with each other: answer each from its own file alone.

For open/ID.txt write replies/ID.json, which holds one of these:

    {"text": "plain words"}
    {"calls": [{"name": "a tool's name", "arguments": {"an argument": "its value"}}]}

A reply may have both keys, and several calls. Calls are really run, and their results may come
back to you as a new request in the next round.
"""


class Rounds:
    def __init__(self, folder):
        self.open = folder / "open"
        self.replies = folder / "replies"
        self.unanswered = set()
        self.complaints = set()
        for stale in self.open.glob("*.txt"):
            stale.unlink()
        self.open.mkdir(parents=True, exist_ok=True)
        self.replies.mkdir(exist_ok=True)
        (folder / "README.txt").write_text(HOW_TO_PLAY)

    @asynccontextmanager
    async def serving(self):
        """Yields the base URL."""
        app = web.Application(client_max_size=16 << 20)
        app.router.add_post("/v1/chat/completions", self._answer)
        async with serve(app) as url:
            yield f"{url}/v1"

    async def _answer(self, http):
        request = readable(await http.json())
        name = hashlib.sha256(request.encode()).hexdigest()[:12]
        if message := self._recorded(name):
            return web.json_response(completion(request, message))
        self.unanswered.add(name)
        (self.open / f"{name}.txt").write_text(request, "utf-8")
        # The one refusal that is neither tried again nor reworded.
        return web.json_response({"error": {"message": "Insufficient Balance"}}, status=402)

    def _recorded(self, name):
        if not (path := self.replies / f"{name}.json").exists():
            return None
        try:
            return message_of(json.loads(read_text(path)), name)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self.complaints.add(f"{path} is not as README.txt says ({error!r}), so it is still open.")
            return None


def readable(body):
    """The request's tools and messages, with every text exactly as it was sent."""
    parts = []
    if tools := body.get("tools"):
        parts.append(("tools", "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)))
    for message in body["messages"]:
        content = message.get("content") or ""
        lines = [content] if isinstance(content, str) else [part["text"] for part in content]
        lines += [
            f"calls {call['function']['name']} {call['function']['arguments']}"
            for call in message.get("tool_calls", ())
        ]
        parts.append(("tool result" if message["role"] == "tool" else message["role"], "\n".join(filter(None, lines))))
    if isinstance(choice := body.get("tool_choice"), dict):
        parts.append(("tool choice", f"The reply must call {choice['function']['name']}."))
    elif choice == "required":
        parts.append(("tool choice", "The reply must call a tool."))
    return "".join(f"======== {heading} ========\n{text}\n\n" for heading, text in parts)


def message_of(reply, name):
    if not reply.keys() <= {"text", "calls"} or not isinstance(reply.get("text", ""), str):
        raise ValueError("it may have only `text` and `calls`")
    calls = [
        {
            "id": f"call_{name}_{number}",
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["arguments"], ensure_ascii=False)},
        }
        for number, call in enumerate(reply.get("calls", ()))
    ]
    return {"role": "assistant", "content": reply.get("text")} | ({"tool_calls": calls} if calls else {})


def completion(request, message):
    calls = message.get("tool_calls", ())
    prompt = estimate(request)
    output = estimate((message["content"] or "") + "".join(call["function"]["arguments"] for call in calls))
    return {
        "id": "round",
        "object": "chat.completion",
        "created": 1,
        "model": "player",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output},
    }
