"""What a server takes is found by trying: a forced tool, logprobs, a thinking level, room to think."""

from dataclasses import replace
from itertools import pairwise

import pytest

from tests.fakes.provider import fail, say, send, verdict
from tuppence.models.types import FREE, Failure, ModelError, Prompt, Question, Request, Result, ToolSpec

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = (ToolSpec("web", "Searches.", SCHEMA), ToolSpec("send", "Posts.", SCHEMA))
FORCED = Request("Be kind.", (Prompt("Ana: hi"),), 500, TOOLS, "chat", force_tool="send")
UNFORCED = replace(FORCED, force_tool=None)
QUESTION = Question("Should the bot speak?", "Ana: anyone?")
OBSCURE = "E1042"  # a refusal whose words say nothing


@pytest.mark.parametrize(
    ("name", "thinking", "is_forced"),
    [
        ("openai-chat:local", "off", True),
        ("deepseek:deepseek-flash", "off", True),
        ("deepseek:deepseek-flash", "low", False),
        ("openai:gpt-6-luna", "low", True),
        ("anthropic:claude-haiku-5-5", "off", True),
        ("anthropic:claude-haiku-5-5", "low", False),
        ("anthropic:claude-sonnet-5-5", "off", False),
        ("anthropic:claude-sonnet-5-6", "off", False),
        ("google:gemini-3.5-flash-lite", "off", True),
        ("openrouter:deepseek/deepseek-v4.1-flash", "off", True),
        ("openrouter:anthropic/claude-sonnet-5.6", "off", False),
    ],
)
async def test_a_tool_is_forced_where_that_is_allowed(provider, connect, name, thinking, is_forced):
    await connect(name, thinking=thinking).complete(FORCED)
    [seen] = provider.requests
    assert (seen.forced_tool, seen.tools) == ("send" if is_forced else None, ["web", "send"])


async def test_forcing_on_claude_pays_for_no_write_and_leaves_the_cache_as_it_was(provider, connect):
    model = connect("anthropic:claude-haiku-5-5")
    provider.script(say("Hello."))
    first = await model.complete(UNFORCED)
    steps = (*UNFORCED.steps, first.value, Prompt("Use send."))
    assert (await model.complete(replace(FORCED, steps=steps))).usage.written == 0
    assert (await model.complete(replace(UNFORCED, steps=steps))).usage.cached == first.usage.prompt


@pytest.mark.parametrize("status", [400, 404, 422, 500])
async def test_a_server_that_refuses_tool_choice_is_answered_without_it(provider, connect, status):
    provider.respond = lambda seen: fail(status, OBSCURE) if seen.forced_tool else send("hi")
    model = connect()
    for _ in range(3):
        assert (await model.complete(FORCED)).value.calls
    assert sum(bool(seen.forced_tool) for seen in provider.requests) == 2


async def test_a_refusal_that_has_another_cause_teaches_nothing(provider, connect):
    provider.script(fail(400, "first words"), fail(400, "second words"))
    model = connect()
    with pytest.raises(ModelError) as raised:
        await model.complete(FORCED)
    assert (raised.value.said, raised.value.bill) == ("HTTP 400: first words", FREE)
    await model.complete(FORCED)
    assert provider.requests[-1].forced_tool == "send"


async def test_a_failure_that_may_have_been_billed_is_not_tried_again(provider, connect):
    provider.script(fail(200, {"error": {"message": OBSCURE, "code": 400}}))
    with pytest.raises(ModelError):
        await connect().complete(FORCED)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("status", [400, 403])
async def test_a_server_that_refuses_logprobs_twice_is_not_asked_again(provider, roster, status):
    provider.respond = lambda seen: fail(status, OBSCURE) if "logprobs" in seen.body else say("yes")
    decider = roster().decider
    assert [(await decider.decide(QUESTION)).value for _ in range(3)] == [1, 1, 1]
    assert ["logprobs" in seen.body for seen in provider.requests] == [True, False, True, False, False]


@pytest.mark.parametrize(
    "name",
    [
        "groq:openai/gpt-oss-20b",
        "ollama:gpt-oss:20b",
        "openai-chat:gpt-oss-20b",
        "openrouter:openai/gpt-oss-20b",
        "google:gemini-flash-latest",
        "google:gemini-3.8-flash",
    ],
)
async def test_a_model_known_to_think_gets_a_level_that_it_takes_and_room(provider, roster, table, name):
    provider.script(verdict(0.9))
    assert (await roster(decider=table(name)).decider.decide(QUESTION)).value == 1
    [seen] = provider.requests
    assert b'"low"' in seen.raw.lower()
    assert seen.max_output > 1000


@pytest.mark.parametrize(
    ("name", "lowest"),
    [
        ("google:gemini-5-flash", b"MINIMAL"),
        ("openai:gpt-6-luna", b'"none"'),
        ("ollama:novel", b'"none"'),
        ("anthropic:claude-haiku-5-5", b'"disabled"'),
    ],
)
async def test_a_model_that_refuses_the_lowest_level_gets_the_next(provider, connect, name, lowest):
    provider.respond = lambda seen: fail(400, OBSCURE) if lowest in seen.raw else None
    model = connect(name)
    for _ in range(4):
        reserved = model.output_limit(500)
        await model.complete(UNFORCED)
        assert provider.requests[-1].max_output == reserved
    assert [lowest in seen.raw for seen in provider.requests] == [True, False, True, False, False, False]


async def test_a_chance_refusal_does_not_switch_thinking_on(provider, connect):
    provider.script(fail(400, OBSCURE), send("a"), send("b"), fail(400, OBSCURE))
    model = connect("openai:gpt-6-luna")
    for _ in range(2):
        await model.complete(UNFORCED)
    with pytest.raises(ModelError):  # Another level would cost the whole cache.
        await model.complete(UNFORCED)
    await model.complete(UNFORCED)
    assert [seen.thinks for seen in provider.requests] == [False, True, False, False, False]


def taking_turns(status):
    """A template such as Mistral's, which leaves calls and their results out of its count."""

    def respond(seen):
        roles = [turn.role for turn in seen.turns if turn.role != "tool" and not turn.calls]
        if any((role == "user") != (place % 2 == 0) for place, role in enumerate(roles)):
            return fail(status, "Conversation roles must alternate user/assistant/user/assistant/...")
        return say("Nothing to add.") if seen.last == "quiet" else send("hi")

    return respond


@pytest.mark.parametrize(("name", "status"), [("openai-chat:local", 400), ("ollama:gemma", 500)])
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_template_that_wants_turns_taken_gets_them(provider, connect, name, status, restarts):
    provider.respond = taking_turns(status)
    model, steps = connect(name), [Prompt("the opening")]
    for batch in (["Ana: hi"], ["quiet"], ["Bo: hello", "a note"], ["Bo: bye"]):
        steps += map(Prompt, batch)
        model = connect(name) if restarts else model
        answer = (await model.complete(replace(UNFORCED, steps=tuple(steps)))).value
        steps += [answer, *(Result(made.id, made.name, "ok") for made in answer.calls)]
    answered = [seen for seen in provider.requests if seen.bill]
    assert len(provider.requests) - len(answered) == (4 if restarts else 1)
    assert all(later.extends(earlier) for earlier, later in pairwise(answered))


async def test_a_refusal_that_only_sounds_like_that_changes_no_later_request(provider, connect):
    provider.script(*[fail(400, "Try an alternate region")] * 2)
    model, request = connect(), replace(UNFORCED, steps=(Prompt("the opening"), Prompt("Ana: hi")))
    with pytest.raises(ModelError):
        await model.complete(request)
    await model.complete(request)
    assert provider.requests[-1].raw == provider.requests[0].raw


async def decide(decider):
    """As the retry layer does it."""
    for _ in range(3):
        try:
            return (await decider.decide(QUESTION)).value
        except ModelError as error:
            if error.kind is not Failure.TRANSIENT:
                return error.kind
    return None


@pytest.mark.parametrize(
    ("cut_off", "whole", "needs"),
    [
        ("<think>Yes, the user", "<think>Yes, the user asks. Hm.</think>no", 200),
        ("Okay, the user", "Okay, the user asks. Hm.</think>no", 200),
        ("<think>Okay", "<think>Okay, at great length.</think>no", 3000),
        ("", "<think>In a field of its own.</think>no", 200),
    ],
)
async def test_a_decider_found_to_think_gets_room(provider, roster, caplog, cut_off, whole, needs):
    caplog.set_level("INFO", "tuppence")
    provider.respond = lambda seen: say(whole) if seen.max_output > needs else say(cut_off, stop="length")
    decider = roster().decider
    assert await decide(decider) == 0
    asked = len(provider.requests)
    assert await decide(decider) == 0
    assert len(provider.requests) == asked + 1
    assert decider.max_output == provider.requests[-1].max_output
    assert "thinks before it decides" in caplog.text


async def test_a_decider_that_only_rambles_gets_room_once(provider, roster):
    provider.respond = lambda seen: say("Well, it depends", stop="length" if seen.max_output <= 64 else None)
    decider = roster().decider
    assert [await decide(decider) for _ in range(3)] == [Failure.EMPTY] * 3
    assert [seen.max_output <= 64 for seen in provider.requests] == [True, False, True, True]


async def test_a_chat_model_found_to_think_gets_room(provider, connect):
    provider.script(say("<think>The picture shows", stop="length"))
    model = connect()
    with pytest.raises(ModelError):
        await model.complete(UNFORCED)
    await model.complete(UNFORCED)
    assert [seen.max_output for seen in provider.requests] == [500, 1524]
