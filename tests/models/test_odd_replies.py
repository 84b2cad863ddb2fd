"""A reply that is oddly shaped is read in one call, and can be sent back."""

import json
import random

import pytest

from tests.fakes.provider import call, fail, raw_call, say, send
from tests.fakes.provider_mutations import MUTATIONS, combined, sloppy
from tuppence.models.types import Failure, ModelError, Prompt, Request, Result, ToolSpec

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "reply_to": {"type": "integer"}}}
TOOLS = (ToolSpec("send", "Posts.", SCHEMA), ToolSpec("web", "Searches.", SCHEMA))
WIRES = [
    "deepseek:deepseek-flash",
    "openrouter:maker/model",
    "openai:gpt-6-luna",
    "anthropic:claude-haiku-5-5",
    "google:gemini-3.5-flash-lite",
]
TURNS = [say("Looking.") + call("web", text="42") + send('你好 "Ana"\nbye', reply_to=3), send("ok"), say("Just text.")]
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


@pytest.mark.parametrize("name", WIRES)
async def test_each_mutation_is_answered_in_one_call_and_billed(provider, connect, name):
    model = connect(name)
    for mutation, provider.reshape in MUTATIONS.items():
        billed = await converse(provider, model, mutation)
        assert (billed.usage is None) == (mutation == "null_counts")


@pytest.mark.parametrize("name", WIRES)
async def test_mutations_combine_and_spare_the_signed_thinking(provider, connect, name):
    model = connect(name, thinking="low")
    for provider.reshape in (MUTATIONS["thinking_in_tags"], combined("odd_envelope_values", "streamed")):
        await converse(provider, model, "")
    for seed in range(8):
        provider.reshape = sloppy(random.Random(seed), most=6)
        await converse(provider, model, f"seed {seed}")


async def test_calls_in_any_markup_become_real_calls(provider, connect):
    model = connect()
    for text in (
        '<tool_call>[{"name": "send", "arguments": {"text": "hi"}}]</tool_call>',
        '<tool_call>\n{"name": "send", "arguments": "{\\"text\\": \\"hi\\"}"}',
        "<tool_call>{'name': 'send', 'arguments': {'text': 'hi',}}</tool_call>",
        "<tool_call>send\n<arg_key>text</arg_key>\n<arg_value>hi</arg_value>\n</tool_call>",
        '<function=send>{"text": "hi"}</function>',
        "<function=send>\n<parameter=text>\nhi\n</function>\n</tool_call>",
        '<｜｜DSML｜｜invoke name="send"><｜｜DSML｜｜parameter name="text" string="true">hi</｜｜DSML｜｜parameter>',
        '<minimax:tool_call><invoke name="send"><parameter name="text">hi</parameter></invoke></minimax:tool_call>',
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>send\n```json\n{"text": "hi"}\n```'
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.send:0<|tool_call_argument_begin|>"
        '{"text": "hi"}<|tool_call_end|><|tool_calls_section_end|>',
        '[TOOL_CALLS]send[ARGS]{"text": "hi"}',
        '[TOOL_CALLS] [{"name": "send", "arguments": {"text": "hi"}}]',
        "<|channel|>analysis<|message|>Greet.<|end|><|start|>assistant<|channel|>commentary to=functions.send "
        '<|constrain|>json<|message|>{"text": "hi"}<|call|>',
        'analysisGreet.assistantcommentary to=functions.send json{"text": "hi"}',
        '{"name": "send", "parameters": {"text": "hi"}}',
        '{"type": "function", "function": {"name": "send", "arguments": {"text": "hi"}}}',
        '[send(text="hi")]',
        'send("hi")',
    ):
        provider.script(say(text))
        answer = (await model.complete(request())).value
        assert (calls_of(answer), answer.text) == (HI, ""), text


async def test_text_that_only_looks_like_markup_stays_text(provider, connect):
    model = connect("anthropic:claude-haiku-5-5")
    for text in (
        '{"name": "Ana", "arguments": {"text": "hi"}}',
        'The field is {"name": "web"}.',
        "Ana asked what <think> means.",
        "Models end a thought with `</think>`, she said.",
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
    names = ["Send", "send<|channel|>commentary", "default_api:web", "发送 it", "x" * 99]
    provider.script(sum((raw_call(name, "{}") for name in names), say("half an emoji ?")))
    provider.reshape = lambda body: json.dumps(body).replace('"{}"', "null").replace("?", "\\ud83d").encode()
    model = connect()
    answer = (await model.complete(request())).value
    assert calls_of(answer) == [(name, {}) for name in ("send", "send", "web", "___it", "x" * 64)]
    await model.complete(request(Prompt("hi"), answer, *(Result(c.id, c.name, "no") for c in answer.calls)))


async def test_text_and_calls_in_separate_choices_are_one_answer(provider, connect):
    made = {"function": {"name": "send", "arguments": {"text": "hi"}}}
    provider.script(fail(200, {"choices": [{"message": {"content": "Hm."}}, {"message": {"tool_calls": [made]}}]}))
    answer = (await connect().complete(request())).value
    assert (answer.text, calls_of(answer)) == ("Hm.", HI)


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
