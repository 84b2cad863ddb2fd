"""A seeded run of everything that a model and its relay get wrong, all at once."""

import json
from random import Random

import pytest

from tests.fakes.provider import fail, raw_call, say
from tests.fakes.provider_mutations import sloppy
from tuppence.config.phrases import phrase

TEXTS = ["{}", "3 you>2: {}", "<think>PRIVATE</think>{}", "⟦PRIVATE note.⟧ {}", "{}</parameter></invoke>"]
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


def sloppy_send(random, words):
    arguments = {name: random.choice(values) for name, values in EXTRAS.items() if random.random() < 0.4}
    arguments["text"] = random.choice(TEXTS).format(words)
    return raw_call("send", random.choice(SPELLINGS)(json.dumps(arguments, ensure_ascii=False)))


@pytest.mark.parametrize("seed", range(3))
async def test_sloppy_replies_never_end_in_silence_a_leak_or_an_unbounded_bill(group, seed):
    random = Random(seed)
    await group.start(budget={"replies_per_member_hourly": 1000})
    group.provider.reshape = sloppy(random)

    answers = []

    def respond(request):
        if not request.tools:
            return say("ok")
        if random.random() < 0.3:
            return random.choice(NO_ANSWERS)
        answers.append(f"Answer {random.getrandbits(32)}")
        return sloppy_send(random, answers[-1])

    group.provider.respond = respond
    apology = phrase("en", "unanswered-failed")
    for number in range(15):
        before = len(group.provider.requests)
        answers.clear()
        [post] = await group.ask(f"question {number}")
        assert post.text in (*answers, apology)
        assert len(group.provider.requests) - before <= 12
    # Only a run of bad luck earns the apology.
    assert sum(post.text == apology for post in group.telegram.posts) <= 3
