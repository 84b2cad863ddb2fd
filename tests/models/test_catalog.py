import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import POPULAR, facts_of
from tuppence.models.replies import usage_in
from tuppence.models.types import Price, Usage


def facts(name, **settings):
    return facts_of("models.main", ModelSettings(model=name, **settings))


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


@pytest.mark.parametrize(("name", "short"), [("anthropic:claude-haiku-5-5", "5m"), ("openai:gpt-6-luna", "30m")])
def test_a_write_is_priced_for_the_lifetime_that_is_asked_for(name, short):
    usual, brief = facts(name).price(january(4)), facts(name, cache_ttl=short).price(january(4))
    assert usual.cache_write == pytest.approx(2 * usual.input)
    assert brief.cache_write == pytest.approx(1.25 * usual.input)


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
