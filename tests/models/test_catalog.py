import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tuppence.config.settings import ModelSettings
from tuppence.models.bills import usage_in
from tuppence.models.catalog import POPULAR, Facts
from tuppence.models.types import Price, Usage


def facts(name, **settings):
    return Facts("models.main", ModelSettings(model=name, **settings))


def january(day, hour=12):
    return datetime(2027, 1, day, hour, tzinfo=UTC).timestamp()


def test_deepseek_costs_double_in_peak_hours_on_weekdays_only():
    flash, monday, saturday = facts("deepseek:deepseek-flash"), 4, 9
    assert flash.price(january(monday, 2)).input == 2 * flash.price(january(monday)).input
    assert flash.price(january(saturday, 2)) == flash.price(january(monday))


def test_the_window_ends_where_the_price_steps_up():
    haiku = facts("anthropic:claude-haiku-5-5", context_window=500_000)
    assert haiku.window == 100_000
    assert haiku.price(january(4), 100_000) == haiku.price(january(4))
    assert haiku.price(january(4), 100_001).output == 5 * haiku.price(january(4)).output


@pytest.mark.parametrize("price", [None, {"input": 3, "cache_read": 0.3, "output": 15}])
@pytest.mark.parametrize(
    ("name", "lifetime", "factor"),
    [
        ("anthropic:claude-haiku-5-5", None, 2),
        ("anthropic:claude-haiku-5-5", "5m", 1.25),
        ("openrouter:anthropic/claude-haiku-5.5", None, 2),
        ("openai:gpt-6-luna", None, 2.5),
        ("openai:gpt-6-luna", "30m", 1.25),
        ("deepseek:deepseek-flash", None, 1),
    ],
)
def test_a_write_is_priced_for_the_lifetime_that_is_asked_for(name, lifetime, factor, price):
    known = facts(name, price=price, **({"cache_ttl": lifetime} if lifetime else {})).price(january(4))
    assert known.cache_write == pytest.approx(factor * known.input)


@pytest.mark.parametrize(
    ("name", "switch", "factor"),
    [
        ("openai:gpt-6-luna", {"service_tier": "priority"}, 2.5),
        ("openai:gpt-6-luna", {"service_tier": "fast"}, 2.5),
        ("openai:gpt-6-luna", {"service_tier": "a-tier-of-next-year"}, 6),
        ("openai:gpt-6-luna", {"service_tier": "flex"}, 1),
        ("google:gemini-3.8-flash", {"serviceTier": "PRIORITY"}, 2.5),
        ("anthropic:claude-opus-5-6", {"speed": "fast"}, 2.5),
        ("anthropic:claude-haiku-5-5", {"inference_geo": "us"}, 1.1),
    ],
)
def test_a_switch_that_costs_more_raises_every_rate(name, switch, factor):
    usage = Usage(fresh=1000, cached=20_000, written=500, output=100)
    usual = facts(name).price(january(4)).of(usage)
    assert facts(name, extra_body=switch).price(january(4)).of(usage) == pytest.approx(factor * usual)


def test_a_search_by_the_provider_has_a_fee():
    assert facts("openai-chat:gpt-6-luna", extra_body={"web_search_options": {}}).price(january(4)).request > 0


@pytest.mark.parametrize("name", ["ollama:gpt-oss:120b-cloud", "ollama:kimi-k3:cloud"])
def test_ollamas_cloud_is_free_only_if_the_owner_says_so(name):
    assert facts(name).price(0).output >= 10
    assert facts(name, price={"request": 0}).price(0) == facts("ollama:cloudy:8b").price(0) == Price()


@pytest.mark.parametrize(
    "name",
    ["deepseek:deepseek-chat", "openai:gpt-5-mini", "openai-chat:o4-mini", "google:gemini-2.5-flash"],
)
def test_a_retired_model_names_a_successor_unless_a_relay_serves_it(name):
    assert facts(facts(name).successor).successor is None
    assert facts(name, base_url="http://127.0.0.1:1", price={"request": 0}).successor is None


@pytest.mark.parametrize(
    ("name", "address", "may_send"),
    [
        ("deepseek:deepseek-flash", "https://api.deepseek.com/beta", True),
        ("openai:gpt-6-luna", "https://eu.api.openai.com/v1", True),
        ("ollama:qwen3", "https://ollama.com/v1", True),
        ("deepseek:deepseek-flash", "http://api.deepseek.com", False),
        ("anthropic:deepseek-flash", "https://api.deepseek.com/anthropic", False),
        ("openai:gpt-6-luna", "https://api.openai.com.example.org/v1", False),
        ("openai:gpt-6-luna", "https://api.openai.com@example.org/v1", False),
    ],
)
def test_which_addresses_are_the_vendors_own(name, address, may_send):
    assert facts(name, base_url=address, price={"request": 0}).may_send_key is may_send


def test_an_owners_price_replaces_the_whole_list_price():
    assert facts("deepseek:deepseek-flash", price={"input": 1, "output": 2}).price(0) == Price(1, 1, 1, 2)


def test_speech_has_a_list_price():
    assert facts("openai:gpt-transcribe").price(january(4)).minute == pytest.approx(0.27 / 60)


@pytest.mark.parametrize("popular", POPULAR, ids=lambda popular: popular.model)
def test_every_popular_model_needs_only_its_name(popular):
    known = facts(popular.model)
    assert 0 < known.price(january(4)).cache_read < known.price(january(4)).input
    assert known.window >= 100_000
    assert known.key_variable == popular.key_variable


def test_llama_cpp_reports_its_cache_among_its_timings():
    body = {"usage": {"prompt_tokens": 105, "completion_tokens": 4}, "timings": {"cache_n": 85}}
    assert usage_in(body) == Usage(fresh=20, cached=85, output=4)


def test_thinking_that_shows_only_in_the_total_is_paid_for():
    assert usage_in({"usage": {"prompt_tokens": 100, "completion_tokens": 4, "total_tokens": 904}}).output == 804


def test_the_catalog_loads_no_provider_library():
    check = "import sys, tuppence.models.catalog; assert not {'pydantic_ai', 'openai', 'httpx2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
