import asyncio
import json
from contextlib import closing

import pytest

from tests.audition.player import SHORT, plays_well, shown
from tests.fakes.provider import call, fail, raw_call, say, send, verdict
from tuppence.archive.database import Database
from tuppence.archive.work import changes
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.audition.command import ask_permission, trials_for
from tuppence.owner.offline.audition.situation import chosen


def trial_of(group, *only, **tables):
    group.configure(**tables)
    [trial] = trials_for(load(group.folder / "tuppence.toml"), chosen(only=only))
    return trial


async def played(group, *only, **tables):
    """The fake provider needs this loop, so virtual time gets a thread."""
    trial = trial_of(group, *only, **tables)
    await asyncio.to_thread(virtual_time.run, trial.play())
    return trial


async def test_a_model_that_is_always_right_passes_every_short_situation(group):
    (group.folder / "persona.md").write_text("A retired lighthouse keeper.")
    group.provider.respond = plays_well
    trial = await played(group, *SHORT, bots=[{"name": "Tom", "persona": "persona.md"}])  # So is a member called.
    assert {each.situation.name: each.faults for each in trial.played if each.faults} == {}
    assert len(trial.played) == len(SHORT)
    assert all("lighthouse keeper" in request.system for request in group.turns)
    assert sum(sum(each.calls) for each in trial.played) == len(group.turns)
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
    assert fault in str((await played(group, name)).played[0].faults)


async def test_a_script_lives_in_the_situations_time(group):
    group.provider.script(call("code", script="import datetime\nprint(datetime.datetime.now())"))
    await played(group, "en-after-midnight")
    assert "2027-03-13 00:10:0" in shown(group.turns[-1])


async def test_a_bots_own_model_is_tried_and_one_that_is_down_ends_the_audition(group):
    group.provider.respond = lambda request: fail(404, "No such model")
    trial = await played(group, bots=[{"name": "Mochi", "model": group.model("own")}])
    assert "No such model" in trial.stopped
    assert {request.model for request in group.provider.requests} == {"own"}
    assert len({shown(request) for request in group.provider.requests}) == 3


async def test_the_stated_cost_is_a_bound(group):
    """It looks things up for ever."""
    group.provider.respond = lambda request: call("web", query=f"more {len(request.turns)}")
    trial = await played(group, "direct questions", models={"main": {"price": {"request": 0.01}}})
    assert "is reached" in trial.stopped
    assert 0.9 * trial.cap < sum(each.dollars for each in trial.played) <= trial.cap + 1e-9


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


async def test_nor_is_the_key_of_a_relay_that_was_replaced_from_the_phone(group):
    group.env["DEEPSEEK_API_KEY"] = "sk-made-up-other-0123456789"
    group.configure(models={"main": None})
    relay, direct = group.model("main"), {"model": "deepseek:deepseek-flash"}
    group.configure(models={"main": direct})
    config = load(group.folder / "tuppence.toml")
    assert trials_for(config, [], ["openai:gpt-6-luna"])
    with closing(Database(config.data)) as db:
        change = changes.add(db, "a press", 1, 0, "model", direct["model"])
        changes.update(db, change, edits=[[["models", "main"], relay, direct]])
    with pytest.raises(OwnerError, match="OPENAI_API_KEY is a relay's key"):
        trials_for(config, [], ["openai:gpt-6-luna"])
