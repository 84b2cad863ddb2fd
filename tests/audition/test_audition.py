import json

import pytest

from benchmarks.audition import one_round
from tests.audition.player import SITUATIONS, plays_well, shown
from tests.fakes.provider import call, fail, raw_call, say, send, verdict
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.command import ask_permission, trials_for
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.offline.audition.trial import CutShort


def trial_of(group, *only, **tables):
    group.configure(**tables)
    [trial] = trials_for(load(group.folder / "tuppence.toml"), chosen(only=only))
    return trial


async def played(group, *only, **tables):
    return {each.situation.name: each async for each in trial_of(group, *only, **tables).play()}


async def test_a_model_that_is_always_right_passes_everything(group):
    (group.folder / "persona.md").write_text("A retired lighthouse keeper.")
    group.provider.respond = plays_well
    results = await played(group, bots=[{"name": "Tom", "persona": "persona.md"}])  # A member is called that too.
    assert {name: each.faults for name, each in results.items() if each.faults} == {}
    assert len(results) == len(SITUATIONS)
    assert all("lighthouse keeper" in request.system for request in group.turns)
    assert sum(each.outcome.calls for each in results.values()) == len(group.provider.requests)
    assert max(len(shown(request)) for request in group.turns) > 8000  # a full window
    assert not group.telegram.posts and not (group.folder / "data").exists()


@pytest.mark.parametrize(
    ("name", "reply", "fault"),
    [
        ("en-capital", raw_call("send", "{]"), "no answer"),
        ("en-grief", send("Cheer up!"), "kept quiet"),
        ("en-remind-soon", send("Will do!"), "Bruno has no reminder"),
        ("en-remind-tomorrow", call("remind", when="2027-03-10 18:00", text="dentist") + send("OK"), "unwanted"),
        ("en-answer-him", send("Six"), "nothing under Bruno"),
        ("zh-loss", verdict(0.9), "butted in"),
        ("zh-wants-help", verdict(0.1), "kept quiet"),
        ("zh-settled", say("Hmm."), "neither yes nor no"),
    ],
)
async def test_a_mistake_is_caught(group, name, reply, fault):
    group.provider.respond = lambda request: reply
    assert fault in str((await played(group, name))[name].faults)


async def test_a_script_lives_in_the_situations_time(group):
    group.provider.script(call("code", script="import datetime\nprint(datetime.datetime.now())"))
    await played(group, "en-after-midnight")
    assert "2027-03-13 00:10:00" in shown(group.turns[-1])


async def test_a_bots_own_model_is_tried_and_one_that_is_down_ends_the_audition(group):
    group.provider.respond = lambda request: fail(404, "No such model")
    with pytest.raises(CutShort, match="No such model"):
        await played(group, bots=[{"name": "Mochi", "model": group.model("own")}])
    assert {request.model for request in group.provider.requests} == {"own"}
    assert len({shown(request) for request in group.provider.requests}) == 3


async def test_the_stated_cost_is_a_bound(group):
    """It looks things up for ever."""
    group.provider.respond = lambda request: call("web", query=f"more {len(request.turns)}")
    trial = trial_of(group, "direct questions", models={"main": {"price": {"request": 0.01}}})
    dollars = []
    with pytest.raises(CutShort, match="not made"):
        async for each in trial.play():
            dollars.append(each.outcome.dollars)
    assert 0.9 * trial.cap < sum(dollars) <= trial.cap + 1e-9


async def test_the_command_asks_first_and_scores_each_model(group, capsys):
    group.configure(models={"fallback": group.model("spare")})
    models = ["--model", "openai-chat:main", "--model", "openai-chat:spare", "--model", "openai-chat:broke"]
    with pytest.raises(OwnerError, match="--yes"):
        ask_permission([trial_of(group)], is_given=False)
    assert "at most $0." in capsys.readouterr().err and not group.provider.requests

    players = {"main": plays_well, "spare": lambda _: send("Hi!"), "broke": lambda _: fail(402, "Insufficient Balance")}
    group.provider.respond = lambda request: players[request.model](request)
    status, out, errors = await group.cli("audition", *models, "--only", "archive", "--yes", "--json", "--failures")
    good, bad, broke = map(json.loads, out.splitlines())
    assert (good["model"], good["cases"], good["passed"], good["calls_per_reply"]) == ("openai-chat:main", 2, 2, 2)
    assert good["dollars"] > bad["dollars"] > 0 and good["good_enough"] and not bad["good_enough"]
    assert "posted under Bruno: Hi!" in bad["exchanges"]["en-old-plumber"]
    assert status == 1 and "Insufficient Balance" in broke["stopped"] and "priced like" in errors
    assert errors.count("at most $0.") == 3


def test_a_relays_key_is_not_tried_at_the_vendor_whose_name_it_bears(group):
    group.configure()
    with pytest.raises(OwnerError, match="OPENAI_API_KEY is a relay's key"):
        trials_for(load(group.folder / "tuppence.toml"), [], ["openai:gpt-6-luna"])


async def test_the_benchmark_plays_in_rounds_and_gives_nothing_away(tmp_path):
    situations = chosen(only=["en-old-plumber"])
    for reply in (
        {"name": "history", "arguments": {"query": "plumber"}},
        {"name": "send", "arguments": {"text": "Okafor"}},
    ):
        await one_round(tmp_path, situations)
        [request] = (tmp_path / "open").iterdir()
        assert "en-old" not in request.name + request.read_text("utf-8")
        (tmp_path / "replies" / f"{request.stem}.json").write_text(json.dumps({"calls": [reply]}))
    rounds, card = await one_round(tmp_path, situations)
    assert not rounds.unanswered and card.passed == 1
