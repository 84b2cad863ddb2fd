"""What a reply says that it used and cost is believed only as far as the request allowed."""

import pytest

from tests.fakes.provider import say
from tuppence.models.types import ModelError, Prompt, Question, Request

HELLO = Request("Be kind.", (Prompt("hi"),), 100)
ROUTER = "openrouter:maker/model"
HUGE = 2**32 - 1


def report(provider, **counts):
    provider.reshape = lambda body: body | {"usage": body["usage"] | counts}


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("openai-chat:local", "completion_tokens"),
        ("openai-chat:local", "total_tokens"),
        ("openai:gpt-6-luna", "output_tokens"),
        ("anthropic:claude-haiku-5-5", "output_tokens"),
    ],
)
async def test_output_beyond_the_limit_is_booked_at_the_limit(provider, connect, caplog, name, count):
    report(provider, **{count: HUGE})
    billed = await connect(name).complete(HELLO)
    assert (billed.usage.output, billed.value.is_cut_off) == (100, False)
    assert "beyond the request's" in caplog.text


async def test_the_bill_of_a_failed_call_is_bounded_too(provider, connect):
    report(provider, completion_tokens=HUGE)
    provider.script(say(""))
    with pytest.raises(ModelError) as raised:
        await connect().complete(HELLO)
    assert raised.value.bill.usage.output == 100


@pytest.mark.parametrize("count", ["prompt_tokens", "prompt_cache_hit_tokens"])
async def test_a_prompt_larger_than_the_request_counts_as_not_reported(provider, connect, count):
    provider.reports_cache = False
    report(provider, **{count: 900_000})
    assert (await connect().complete(HELLO)).usage is None


async def test_counts_of_zero_are_no_counts(provider, connect):
    report(provider, input_tokens=0, output_tokens=0, total_tokens=0)
    assert (await connect("openai:gpt-4o").complete(HELLO)).usage is None


async def test_tokens_that_are_reported_as_both_written_and_read_count_once(provider, connect):
    both = {"cached_tokens": 1490, "cache_write_tokens": 1490}
    report(provider, prompt_tokens=1500, completion_tokens=9, total_tokens=1509, prompt_tokens_details=both)
    usage = (await connect("openrouter:google/gemini-3.5-flash-lite").complete(HELLO)).usage
    assert (usage.prompt, usage.cached, usage.output) == (1500, 1490, 9)


@pytest.mark.parametrize("count", [None, -5, "many", float("nan"), [1]])
async def test_output_that_is_not_counted_is_not_free(provider, connect, count):
    report(provider, completion_tokens=count, total_tokens=None)
    assert (await connect().complete(HELLO)).usage.output >= provider.requests[0].bill.output > 0


@pytest.mark.parametrize("cost", [1202, 5, -1, "free"])
async def test_an_unbelievable_cost_gives_way_to_the_tokens(provider, connect, roster, table, cost):
    report(provider, cost=cost)
    billed = await connect(ROUTER).complete(HELLO)
    assert (billed.dollars, billed.usage.prompt) == (None, provider.requests[0].bill.prompt)
    decider = roster(decider=table("openrouter:perplexity/pplx-decider-v1.2")).decider
    assert (await decider.decide(Question("Speak?", "Ana: hi"))).dollars is None


async def test_a_real_cost_is_believed_even_if_the_owner_thought_it_free(provider, connect, caplog):
    report(provider, cost=0.002)
    assert (await connect(ROUTER, price={"request": 0}).complete(HELLO)).dollars == 0.002
    assert not caplog.text
