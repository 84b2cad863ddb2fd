"""A reply that is oddly shaped is read in one call, and can be sent back."""

import json
import random

import pytest

from tests.fakes.provider import call, fail, raw_call, say, send
from tests.fakes.provider_mutations import MUTATIONS, combined, sloppy
from tuppence.models.types import Failure, ModelError, Prompt, Request, Result, ToolSpec

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "reply_to": {"type": "integer"}}}
TOOLS = (ToolSpec("send", "Posts.", SCHEMA), ToolSpec("web", "Searches.", SCHEMA))
RELAYED = ["deepseek:deepseek-flash", "openrouter:maker/model"]
WIRES = [
    *RELAYED,
    "openai:gpt-6-luna",
    "anthropic:claude-haiku-5-5",
    "google:gemini-3.5-flash-lite",
]
TURNS = [
    say("Looking.") + call("web", text="42") + send('你好 "Ana"\nbye', reply_to="3"),
    send("ok"),
    say("Words."),
]
HI = [("send", {"text": "hi"})]


def request(*steps):
    return Request("Be kind.", steps or (Prompt("Ana: hi"),), 500, TOOLS, "chat")


def calls_of(answer):
    return [(made.name, json.loads(made.arguments)) for made in answer.calls]


async def converse(provider, model, context):
    """Three turns, of which each replays those before it to a provider that enforces its rules."""
    steps = []
    before = len(provider.requests)
    for reply in TURNS:
        provider.script(reply)
        steps.append(Prompt("Ana: hi"))
        billed = await model.complete(request(*steps))
        answer = billed.value
        assert answer.text == reply.text, context
        assert calls_of(answer) == [(name, json.loads(arguments)) for name, arguments in reply.calls], context
        assert not answer.is_cut_off, context
        bill = provider.requests[-1].bill
        assert not billed.usage or (billed.usage.prompt, billed.usage.output) == (bill.prompt, bill.output), context
        steps += [answer, *(Result(made.id, made.name, "ok") for made in answer.calls)]
    assert len(provider.requests) == before + len(TURNS), context
    return billed


@pytest.mark.parametrize("name", RELAYED)
async def test_each_mutation_is_answered_in_one_call_and_billed(provider, connect, name):
    model = connect(name)
    for mutation, provider.reshape in MUTATIONS.items():
        billed = await converse(provider, model, mutation)
        assert (billed.usage is None) == (mutation == "null_counts")


async def test_mutations_combine(provider, connect):
    model = connect()
    for seed in range(25):
        provider.reshape = sloppy(random.Random(seed), most=6)
        await converse(provider, model, f"seed {seed}")


async def test_thinking_in_an_odd_reply_is_sent_back(provider, connect):
    model = connect("deepseek:deepseek-flash", thinking="low")
    for provider.reshape in (MUTATIONS["wrapped_in_data"], combined("odd_envelope_values", "streamed")):
        await converse(provider, model, "")


async def test_geminis_signature_in_an_odd_reply_is_sent_back(provider, connect):
    signature = {"google": {"thought_signature": "c2lnbmVk"}}
    made = {"id": "", "function": {"name": "send", "arguments": "{}"}, "extra_content": signature}
    provider.script(fail(200, {"choices": [{"message": {"tool_calls": [made]}}]}))
    model = connect("openai-chat:gemini-3.5-flash-lite")
    answer = (await model.complete(request())).value
    await model.complete(request(Prompt("hi"), answer, Result(answer.calls[0].id, "send", "ok")))
    assert provider.requests[-1].messages[2]["tool_calls"][0]["extra_content"] == signature


async def test_a_thought_among_the_parts_of_the_content_is_not_text(provider, connect):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Noon."}]
    provider.reshape = lambda body: (
        body | {"choices": [{"index": 0, "message": {"role": "assistant", "content": parts}}]}
    )
    assert (await connect("openai-chat:magistral-medium").complete(request())).value.text == "Noon."


async def test_text_around_the_providers_own_search_is_one_answer(provider, connect):
    search = [
        {"type": "text", "text": "Let me look. "},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "ferry"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        {"type": "text", "text": "At nine."},
    ]
    provider.reshape = lambda body: body | {"content": search}
    answer = (await connect("anthropic:claude-haiku-5-5").complete(request())).value
    assert (answer.text, answer.calls) == ("Let me look. At nine.", ())


async def test_calls_left_in_the_text_become_real_calls(provider, connect):
    model = connect()
    for text in (
        '<tool_call>\n{"name": "send", "arguments": "{\\"text\\": \\"hi\\"}"}',
        "<tool_call>{'name': 'send', 'arguments': {'text': 'hi',}}</tool_call>",
        '<function=send>{"text": "hi"}</function>',
        "<function=send>\n<parameter=text>\nhi\n</parameter>\n</function>\n</tool_call>",
        '<｜｜DSML｜｜invoke name="send"><｜｜DSML｜｜parameter name="text" string="true">hi</｜｜DSML｜｜parameter>'
        "</｜｜DSML｜｜invoke>",
        '{"name": "send", "parameters": {"text": "hi"}}',
    ):
        provider.script(say(text))
        answer = (await model.complete(request())).value
        assert (calls_of(answer), answer.text) == (HI, ""), text


@pytest.mark.parametrize("name", ["anthropic:claude-haiku-5-5", "openai-chat:local"])
async def test_text_that_only_looks_like_markup_stays_text(provider, connect, name):
    model = connect(name)
    for text in (
        '{"name": "Ana", "arguments": {"text": "hi"}}',
        'The field is {"name": "web"}.',
        "Ana asked what <think> means.",
        "Models end a thought with `</think>`, she said.",
        "It ends with </think> and then answers.",
        "Put it in <think>tags</think>, like so.",
        'Write {"name": "send", "arguments": {"text": "hi"}} to call it.',
        "analysis of the final: Bo won",
        "send(open('x').read())",
    ):
        provider.script(say(text))
        answer = (await model.complete(request())).value
        assert (answer.text, answer.calls) == (text, ())


async def test_markup_is_no_call_without_tools_or_beside_a_real_call(provider, connect):
    markup = '<tool_call>{"name": "send", "arguments": {"text": "hi"}}</tool_call>'
    provider.script(say(markup), say(markup) + send("hi"))
    model = connect()
    assert (await model.complete(Request("", (Prompt("Summarise"),), 100))).value.text == markup
    answer = (await model.complete(request())).value
    assert (calls_of(answer), answer.text) == (HI, "")


async def test_odd_names_and_null_arguments_can_be_sent_back(provider, connect):
    names = ["functions.web", "send<|channel|>commentary", "", "发送 it", "x" * 99]
    provider.script(sum((raw_call(name, "{}") for name in names), say("half an emoji ?")))
    provider.reshape = lambda body: json.dumps(body).replace('"{}"', "null").replace("?", "\\ud83d").encode()
    model = connect()
    answer = (await model.complete(request())).value
    assert calls_of(answer) == [(name, {}) for name in ("web", "send", "_", "___it", "x" * 64)]
    await model.complete(request(Prompt("hi"), answer, *(Result(c.id, c.name, "no") for c in answer.calls)))


@pytest.mark.parametrize("name", WIRES)
async def test_an_answer_says_whether_the_limit_stopped_it(provider, connect, name):
    stop = {"openai": "max_output_tokens", "anthropic": "max_tokens", "google": "MAX_TOKENS"}
    stop = stop.get(name.partition(":")[0], "length")
    provider.script(say("It was a dark and", stop=stop), say("<think>Let me see, the", stop=stop))
    model = connect(name)
    assert (await model.complete(request())).value.is_cut_off
    with pytest.raises(ModelError) as raised:
        await model.complete(request())
    assert (raised.value.kind, raised.value.said) == (Failure.EMPTY, "HTTP 200: only thinking in the reply")
