import json

import pytest

from tests.fakes.provider import call, fail, send
from tests.fakes.telegram import GROUP
from tests.stage import eventually
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures


async def test_status_needs_no_run_and_no_secret(group):
    group.env = {}
    group.configure()
    code, out, _ = await group.cli("status", "--json")
    assert (code, json.loads(out)["dollars"], json.loads(out)["hit_rate"]) == (0, 0, None)
    code, out, _ = await group.cli("status")
    assert (code, "$0 of budget.daily ($1)" in out) == (0, True)


async def test_status_adds_up_the_ledger_beside_a_running_bot(group):
    group.skip(-2 * 86400)
    await group.start()
    group.provider.script(call("history", query="lunch"), send("Noon"))
    await group.ask()
    group.skip(2 * 86400)
    await group.ask()
    status = json.loads((await group.cli("status", "--json"))[1])
    calls = group.rows("SELECT dollars, cached, fresh + cached + written FROM calls")
    dollars, cached, prompt = map(sum, zip(*calls, strict=True))
    assert (status["dollars"], status["dollars_per_reply"]) == pytest.approx((dollars, dollars / 2))
    assert (status["hit_rate"], status["hit_rate_estimated"]) == (pytest.approx(cached / prompt), False)
    assert (status["calls_per_turn"], status["today"]["calls_per_turn"]) == (1.5, 1)
    assert status["today"]["dollars"] == pytest.approx(calls[-1][0]) == status["caps"][-1]["spent"]
    assert [(each["chat"], each["tokens"]) for each in status["contexts"]] == [(GROUP, calls[-1][2])]


async def test_among_many_chats_status_names_those_that_spent_most(group):
    await group.start(telegram={"chats": [GROUP - number for number in reversed(range(30))]})
    await group.ask()
    caps = [line for line in (await group.cli("status"))[1].splitlines() if "cap of chat" in line]
    assert (len(caps), str(GROUP) in caps[0]) == (10, True)
    assert len(json.loads((await group.cli("status", "--json"))[1])["caps"]) == 32


async def test_an_unreported_hit_rate_is_estimated_and_marked(group):
    group.provider.reports_cache = False
    await group.start()
    await group.ask()
    await group.ask()
    (first,), (second,) = group.rows("SELECT fresh FROM calls")
    assert f"≈{first / (first + second):.1%}" in (await group.cli("status"))[1]


async def test_a_failing_decider_is_counted(group):
    await group.start(bots=[{"name": "Mochi"}], attention={"lull": "0.01s"})
    await group.ask("where is lunch?")
    group.provider.script(fail(400), fail(400))  # with logprobs, then without
    group.telegram.say("and when is lunch?")
    await eventually(lambda: group.rows("SELECT 1 FROM verdicts WHERE reason = 'decider failed'"))
    ever = figures(group.app.db)
    assert (ever.decider_calls, ever.decider_failures, ever.calls_per_turn) == (1, 1, 1)


def test_small_sums_keep_two_digits():
    assert [money(each) for each in (0, 1e-19, 0.0000842, 0.031, 1234.5)] == [
        "$0",
        "$0",
        "$0.000084",
        "$0.031",
        "$1,234.50",
    ]
