"""A request that can wait goes at half the price, and a renewal of the cache writes nothing."""

import time
from dataclasses import replace

import pytest

from tests.fakes.provider import hang_up
from tuppence.models.providers import PROVIDERS
from tuppence.models.types import Answer, ModelError, Prompt, Request, ToolSpec

SUMMARY = Request("Summarise.", (Prompt("Ana: lunch?"),), 500, can_wait=True)
TURN = Request("Be kind.", (Prompt("Ana: hi"),), 500, (ToolSpec("send", "Posts.", {"type": "object"}),), "chat")
WITH_FLEX = ["openai:gpt-6-luna", "openai-chat:gpt-6-luna", "google:gemini-3.5-flash-lite"]


@pytest.fixture
def at_vendor(provider, connect, monkeypatch):
    """Like `connect`, but the fake stands at each vendor's own address, and list prices apply."""
    for name, known in PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, name, known._replace(url=provider.url))
    return lambda name, **settings: connect(name, base_url=None, price=None, **settings)


@pytest.mark.parametrize("name", WITH_FLEX)
async def test_only_a_request_that_can_wait_goes_at_half_the_price(provider, at_vendor, name):
    model = at_vendor(name)
    billed = await model.complete(SUMMARY)
    assert billed.dollars == pytest.approx(model.price(time.time()).of(billed.usage) / 2)
    assert (await model.complete(replace(SUMMARY, can_wait=False))).dollars is None
    assert [seen.is_flex for seen in provider.requests] == [True, False]


@pytest.mark.parametrize("name", WITH_FLEX)
async def test_the_usual_tier_stands_behind_it_each_time(provider, at_vendor, name):
    provider.has_flex_capacity = False
    model = at_vendor(name)
    assert [(await model.complete(SUMMARY)).dollars for _ in range(3)] == [None] * 3
    assert [seen.is_flex for seen in provider.requests] == [True, False] * 3


async def test_a_model_without_that_tier_is_answered_at_the_usual_one(provider, at_vendor):
    billed = await at_vendor("openai:gpt-4.1").complete(SUMMARY)
    assert (billed.dollars, provider.violations.pop()) == (None, "Invalid service_tier argument")


async def test_the_full_price_counts_unless_the_reply_names_the_tier(provider, at_vendor):
    provider.reshape = lambda body: body | {"service_tier": "default"}
    assert (await at_vendor("openai:gpt-6-luna").complete(SUMMARY)).dollars is None


async def test_a_slow_call_that_may_have_been_billed_is_not_made_again(provider, at_vendor):
    provider.script(hang_up())
    with pytest.raises(ModelError):
        await at_vendor("openai:gpt-6-luna").complete(SUMMARY)
    assert len(provider.requests) == 1


async def test_no_tier_is_asked_of_relays_or_other_vendors_or_over_the_owners_choice(provider, connect, at_vendor):
    relay = connect("openai:gpt-6-luna", base_url=provider.url.replace("/v1", "/relay"))
    chosen = at_vendor("google:gemini-3.5-flash-lite", extra_body={"service_tier": "priority"})
    for model in (relay, chosen, at_vendor("anthropic:claude-haiku-5-5"), at_vendor("deepseek:deepseek-flash")):
        await model.complete(SUMMARY)
        assert b"flex" not in provider.requests[-1].raw


@pytest.mark.parametrize(
    ("name", "thinking", "most_output"),
    [
        ("anthropic:claude-haiku-5-5", "off", 0),
        ("anthropic:claude-haiku-5-5", "low", 0),
        ("anthropic:claude-sonnet-5-6", "off", 0),
        ("openai:gpt-6-luna", "off", 0),
        ("openai:gpt-6-luna", "high", 0),
        ("openai:gpt-4.1", "off", 16),
        ("openai-chat:gpt-6-luna", "off", 1),
        ("openrouter:anthropic/claude-haiku-5.5", "off", 1),
        ("google:gemini-3.5-flash-lite", "off", 1),
    ],
)
async def test_a_renewal_reads_the_cache_and_writes_the_least(provider, connect, name, thinking, most_output):
    model = connect(name, thinking=thinking)
    first = await model.complete(TURN)
    renewal = await model.complete(replace(TURN, max_output=0))
    assert (renewal.value, renewal.usage.cached) == (Answer(""), first.usage.prompt)
    assert renewal.usage.output <= most_output <= model.output_limit(0)
    assert len(provider.requests) == 2


async def test_a_renewal_keeps_the_lifetime_that_was_asked_for(provider, connect):
    await connect("openai:gpt-6-luna").complete(replace(TURN, max_output=0))
    assert provider.requests[0].body["prompt_cache_options"] == {"ttl": "12h", "prewarm": True}


async def test_a_model_that_refuses_to_write_nothing_is_renewed_with_a_little(provider, connect):
    model = connect("anthropic:claude-haiku-4-5", thinking="low")
    first = await model.complete(TURN)
    assert (await model.complete(replace(TURN, max_output=0))).usage.cached == first.usage.prompt
    assert provider.violations.pop() == "max_tokens must exceed the thinking budget"
