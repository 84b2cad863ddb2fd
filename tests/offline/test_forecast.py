import json
from datetime import UTC
from pathlib import Path

import pytest

from tests.exports import samples
from tuppence.config.files import Config, parse
from tuppence.config.secrets import Secrets
from tuppence.core.chat import Message, Sender
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import POPULAR
from tuppence.owner.offline.forecast.comparison import forecasts
from tuppence.owner.offline.forecast.ordinary import ordinary_past
from tuppence.owner.offline.forecast.past import MOST_MESSAGES, Past, read_past
from tuppence.owner.offline.forecast.replay import Assumptions

PRICE = {"input": 1, "cache_read": 0.1, "output": 2}
LINE = {"id": 1, "date": 1_700_000_000, "user": "Ana", "text": "what shall we cook tonight?", "reply_to": None}


def forecast(count=20, gap=120, wake_share=1, answer_tokens=20, main=None, chattiness=0, compare=False, **tables):
    main = {"model": "deepseek:deepseek-flash", "price": PRICE, "cache_ttl": "5m"} | (main or {})
    bots = [{"name": "Mochi", "chattiness": chattiness}]
    settings = parse({"telegram": {"chats": [samples.CHAT]}, "models": {"main": main}, "bots": bots} | tables)
    talk = [Message(0, 0, n, LINE["date"] + n * gap, Sender(n % 3, f"M{n % 3}"), LINE["text"]) for n in range(count)]
    config, assumed = (
        Config(Path("tuppence.toml"), settings, Secrets({})),
        Assumptions(wake_share, 0, answer_tokens, 50),
    )
    found = forecasts(config, Past(samples.CHAT, talk, count, (count - 1) * gap / 86400), assumed, compare=compare)
    return found if compare else found[0]


def trace(folder, *lines):
    path = folder / "chat.jsonl"
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return path


async def test_it_needs_nothing_and_stores_nothing(tuppence, tmp_path):
    path = trace(tmp_path, *(LINE | {"id": n, "date": LINE["date"] + n * 86400} for n in range(5)))
    status, output = await tuppence("forecast", path, "--json", "--wake-share", 1)
    found = json.loads(output)
    assert (status, found["replies"], found["days"]) == (0, 5, 4)
    assert found["dollars_per_1000_replies"] == pytest.approx(200 * found["dollars"])
    assert found["dollars_per_month"] == pytest.approx(30 * found["dollars"] / 4)
    assert found["dollars"] > 0
    assert list(tmp_path.iterdir()) == [path]


async def test_it_sets_the_configured_model_beside_popular_ones_and_calls_none(tuppence, group, tmp_path):
    group.configure(workspace={"enabled": True}, web={"engine": "brave", "price": 0.01})
    export = samples.chat(samples.entry(1, photo="x.jpg"), samples.entry(2, reply_to_message_id=1))
    status, output = await tuppence("forecast", samples.write(tmp_path, export), "--wake-share", 1)
    assert status == 0
    for words in ("openai-chat:main", *(popular.model for popular in POPULAR), "2 replies", "re-reading", "100.0%"):
        assert words in output
    assert not group.provider.requests
    assert not (tmp_path / "data").exists()


def test_a_model_to_compare_with_is_billed_by_its_own_prices_and_cache():
    _, *others = forecast(gap=1800, main={"model": "ollama:local", "context_window": 4096}, compare=True)
    assert [each.model for each in others] == [popular.model for popular in POPULAR]
    for each in others:
        configured = forecast(gap=1800, main={"model": each.model, "price": None, "cache_ttl": None})
        assert each.dollars_by_item == pytest.approx(configured.dollars_by_item)


def test_gaps_past_the_cache_lifetime_are_read_at_the_full_price():
    warm, cold = (forecast(gap=gap, context={"span": 10_000}).dollars_by_item for gap in (290, 310))
    assert 5 < cold["re-reading"] / warm["re-reading"] < 10  # A request's last block is never at the low price.
    assert cold["output"] == warm["output"]


def test_the_deciders_prompt_is_cached_only_where_a_short_one_is():
    def decider(model):
        main = {"model": model, "cache_ttl": "1h"}
        models = {"main": main, "decider": main | {"price": PRICE}}  # Its own decider is given examples.
        return forecast(count=40, wake_share=0, chattiness=0.5, models=models).dollars_by_item["decider"]

    assert decider("deepseek:deepseek-flash") < 0.8 * decider("anthropic:claude-haiku-5-5")


def test_it_shows_what_timing_the_cache_saves():
    quiet = forecast(count=40, gap=86400, main={"model": "anthropic:claude-haiku-5-5", "cache_ttl": None})
    assert quiet.dollars_per_month < 0.7 * quiet.dollars_per_month_with_plain_cache
    assert forecast(main={"cache_ttl": "12h"}, context={"keep_warm": False}).dollars_per_month_with_plain_cache is None


def test_a_table_replays_the_newest_messages_and_they_stand_for_all(monkeypatch):
    monkeypatch.setattr("tuppence.owner.offline.forecast.comparison.COMPARED_MESSAGES", 10)
    sampled = forecast(count=40, gap=86400, main={"price": {"input": 0, "output": 1}}, compare=True)[0]
    whole = forecast(count=40, gap=86400, main={"price": {"input": 0, "output": 1}})
    assert (sampled.replies, sampled.dollars_per_month) == (10, pytest.approx(whole.dollars_per_month))


@pytest.mark.parametrize("size", [1, 500, 5000])
def test_the_made_up_group_has_the_size_that_was_asked_for(size):
    past = ordinary_past(size, least=600)
    dates = [message.date for message in (*past.earlier, *past.messages)]
    assert len(past.messages) / past.days == size and len(past.earlier) >= 300
    assert dates == sorted(dates)


def test_years_of_silence_are_passed_over():
    assert forecast(gap=5 * 365 * 86400).replies == 20


def test_a_prefix_below_the_providers_minimum_is_not_cached():
    haiku = forecast(main={"model": "anthropic:claude-haiku-4-5"}, context={"span": 10_000})
    uncached = forecast(main={"cache_ttl": "1s"}, context={"span": 10_000})
    assert haiku.dollars == pytest.approx(uncached.dollars)
    assert haiku.dollars > forecast().dollars


def test_longer_answers_cost_their_tokens():
    short, long = (forecast(answer_tokens=tokens).dollars_by_item["output"] for tokens in (10, 60))
    assert long - short == pytest.approx(20 * 50 * PRICE["output"] / 1e6)


def test_summaries_and_the_decider_are_on_the_bill():
    found = forecast(count=60, wake_share=0.5, chattiness=0.5, context={"keep_messages": 5, "span": 200})
    assert min(found.dollars_by_item.values()) > 0


def test_caps_are_reported_and_cut_nothing_short():
    capped = forecast(budget={"daily": 0.0001, "replies_per_member_hourly": 2})
    assert (capped.replies, capped.dollars) == (20, forecast().dollars)
    assert "budget.daily" in str(capped.caps_reached)
    assert "hourly cap, for up to 14 questions" in capped.caps_reached[-1]
    assert not forecast().caps_reached


def test_a_chats_own_model_is_the_one_forecast():
    assert forecast(chats=[{"id": samples.CHAT, "model": POPULAR[1].model}]).model == POPULAR[1].model


def test_a_bot_that_never_speaks_costs_nothing():
    silent = forecast(wake_share=0)
    assert (silent.dollars, silent.dollars_per_1000_replies) == (0, None)


def test_an_account_needs_a_choice_of_chat(tmp_path):
    other = samples.chat(samples.entry(1, "other"), id=5, name="Choir")
    path = samples.write(tmp_path, samples.account(samples.chat(samples.entry(1)), other))
    with pytest.raises(OwnerError, match=r"(?s)--chat.*Club.*Choir"):
        read_past(path, None, UTC)
    assert read_past(path, "Choir", UTC).messages[0].text == "other"
    assert read_past(path, str(samples.CHAT), UTC).messages[0].text == "hello"


def test_a_name_that_two_chats_share_is_no_choice(tmp_path):
    twins = samples.chat(samples.entry(1)), samples.chat(samples.entry(1), type="private_group", id=5)
    with pytest.raises(OwnerError, match=rf"(?s){samples.CHAT}.*-5"):
        read_past(samples.write(tmp_path, samples.account(*twins)), "Club", UTC)


def test_an_accounts_only_chat_or_only_listed_one_needs_no_choice(tmp_path):
    club, choir = samples.chat(samples.entry(1)), samples.chat(samples.entry(1, "other"), id=5, name="Choir")
    assert read_past(samples.write(tmp_path, samples.account(club)), None, UTC).chat == samples.CHAT
    both = samples.write(tmp_path, samples.account(choir, club))
    assert read_past(both, None, UTC, [samples.CHAT]).messages[0].text == "hello"


def test_only_the_newest_of_a_huge_chat_are_replayed(tmp_path):
    past = read_past(trace(tmp_path, *(LINE | {"id": n} for n in range(MOST_MESSAGES + 7))), None, UTC)
    assert (past.total, len(past.messages), past.messages[0].id) == (MOST_MESSAGES + 7, MOST_MESSAGES, 7)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "no messages"),
        ([LINE, '{"id": 2, "da'], "Line 2 .*not a JSON object"),
        ([LINE, "", LINE | {"date": "noon"}], "Line 3 .*`date`"),
        ([{"id": 1, "date": 1, "text": "x"}], "Line 1 .*`user`"),
    ],
)
def test_a_bad_trace_is_refused_with_its_cause_and_line(tmp_path, lines, cause):
    with pytest.raises(OwnerError, match=cause):
        read_past(trace(tmp_path, *lines), None, UTC)
