"""A seeded run of everything that a model and its relay get wrong, all at once."""

import json
import re
from random import Random

import pytest

from tests.fakes.provider import fail, raw_call, say
from tests.fakes.provider_mutations import sloppy
from tuppence.config.phrases import phrase

TEXTS = ["{}", "3 you>2: {}", "→ {}", "<think>PRIVATE</think>{}", "⟦PRIVATE⟧ {}", "[12:00] {}", "{}</invoke>"]
EXTRAS = {
    "reply_to": ["0", None, "none", "Ana", 10**20, [], {"line": 0}, "1 Ana: who"],
    "react": ["", "qwerty", None, 7, False],
    "sticker": ["🤐", "s9", None],
    "thought": ["PRIVATE"],
}
SPELLINGS = [
    lambda text: text,
    lambda text: text[:-1],
    lambda text: f"{text[:-1]},}}",
    lambda text: f"```json\n{text}\n```",
    lambda text: json.dumps(text),
    lambda text: text.replace('"text"', "message"),
    lambda text: f'{{"arguments": {text}}}',
]
NO_ANSWERS = [
    say(""),
    say("PRIVATE musing"),
    raw_call("send", "{}"),
    raw_call("send", '{"text": "PRIVATE and cut of'),
    raw_call("reply", '{"text": "PRIVATE"}'),
    *(fail(status, "no", {"Retry-After": "0.01"}) for status in (400, 404, 408, 413, 422, 429, 500, 502)),
]


def sloppy_send(random):
    arguments = {name: random.choice(values) for name, values in EXTRAS.items() if random.random() < 0.4}
    arguments["text"] = random.choice(TEXTS).format(f"Answer {random.getrandbits(32)}")
    return raw_call("send", random.choice(SPELLINGS)(json.dumps(arguments, ensure_ascii=False)))


@pytest.mark.parametrize("seed", range(3))
async def test_sloppy_replies_never_end_in_silence_a_leak_or_an_unbounded_bill(group, seed):
    random = Random(seed)
    await group.start(budget={"replies_per_member_hourly": 1000})
    group.provider.reshape = sloppy(random)

    def respond(request):
        if not request.tools:
            return say("ok")
        return random.choice(NO_ANSWERS) if random.random() < 0.3 else sloppy_send(random)

    group.provider.respond = respond
    for number in range(15):
        before = len(group.provider.requests)
        [post] = await group.ask(f"question {number}")
        assert re.fullmatch(r"Answer \d+", post.text) or post.text == phrase("en", "unanswered-failed")
        assert len(group.provider.requests) - before <= 12
