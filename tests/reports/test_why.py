import pytest

from tests.fakes.provider import say, send, verdict
from tests.fakes.telegram import ANA, BO, GROUP, person
from tuppence.archive.database import Database
from tuppence.archive.work import turns, verdicts
from tuppence.archive.work.verdicts import AttentionReason, AttentionVerdict
from tuppence.config.score_weights import PASS_MARK
from tuppence.core.chat import ConversationId
from tuppence.services.reports.why import explain

OWNED = {"telegram": {"owners": [ANA["id"]]}}


async def why(group, message):
    group.telegram.say("/why", reply_to=message)
    await group.settled()
    return group.telegram.posts[-1].text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_reason_and_ending_has_words_of_its_own(language):
    db = Database(None)
    cases = [AttentionVerdict(GROUP, 0, 1, 0, reason) for reason in AttentionReason]
    for ending in (*turns.TurnEnding, None):
        turn = turns.begin(db, ConversationId(1, GROUP), 0, turns.TurnCause.ADDRESSED, None)
        turns.end(db, turn, ending)
        cases.append(AttentionVerdict(GROUP, 0, 1, 0, AttentionReason.MENTION, turn=turn))
    for id, case in enumerate(cases):
        verdicts.put(db, case._replace(message=id))
    assert len({explain(db, GROUP, id, language) for id in range(len(cases))}) == len(cases)
    db.close()


async def test_a_question_and_its_answer_are_explained_with_their_cost(group):
    await group.start(**OWNED)
    [post] = await group.ask()
    [(dollars,)] = group.rows("SELECT dollars FROM calls")
    for message, opening in ((group.asked, "I was mentioned."), (post, "I said that because I was addressed.")):
        text = await why(group, message)
        assert text.startswith(f"{opening}\nI answered. Model calls: 1, for $")
        assert float(text.partition("$")[2][:-1]) == pytest.approx(dollars, rel=0.05)
    assert "fixed notice" in await why(group, group.telegram.posts[-1])


async def test_joining_in_shows_the_score_and_the_probability(group):
    await group.start(**OWNED, bots=[{"name": "Mochi", "chattiness": 0.6}], attention={"lull": "0.01s"})
    await group.ask("where is lunch?")
    group.provider.script(verdict(0.9), send("At noon"))
    question = group.telegram.say("and when is lunch?", sender=person(502, "Bo"))
    _, post = await group.telegram.wait_for_posts(2)
    await group.settled()
    for message in (question, post):
        text = await why(group, message)
        assert f"pass mark {PASS_MARK:.4f}" in text
        assert "threshold 0.40" in text
        assert "I answered." in text
    group.telegram.say("/why", reply_to=question, sender=BO)
    await group.settled()
    assert group.telegram.posts[-1].text == "Nobody asked me, but I thought it worth joining in.\nI answered."


async def test_messages_with_no_verdict_are_told_apart(group):
    await group.start()
    assert "only when addressed" in await why(group, group.telegram.say("nice day"))
    await group.start(bots=[{"name": "Mochi"}], attention={"lull": "1h"})
    assert "before I decide" in await why(group, group.telegram.say("nice evening"))
    assert "backlog" in await why(group, group.telegram.say("nice morning", date=group.clock() - 600))
    echo = {"id": 55, "is_bot": True, "first_name": "Echo"}
    assert "another bot" in await why(group, group.telegram.say("beep", sender=echo))
    group.telegram.say("/ignoreme", sender=BO)
    assert "hidden" in await why(group, group.telegram.say("psst", sender=BO))
    assert "no record" in explain(group.app.db, GROUP, 9999, "en")


async def test_the_shell_explains_messages_and_each_kind_of_cache_miss(group):
    await group.start(models={"main": {"cache_ttl": "5m"}})
    group.provider.script(say("pass"))
    await group.ask("an \x1b[31m awkward one")
    await group.ask()
    for seconds in (0, 600):
        group.skip(seconds)
        group.provider.forget_cache()
        await group.ask()
    code, out, _ = await group.cli("why", "--limit", 10)
    assert code == 0
    assert "\x1b" not in out
    for words in ("chose to say nothing", "first request", "did not use its cache", "quiet for longer"):
        assert words in out
    _, out, _ = await group.cli("why", f"https://t.me/c/1234567890/{group.asked['message_id']}?single")
    assert ("I was mentioned" in out, "quiet for longer" in out, "did not use" in out) == (True, True, False)


async def test_the_shell_names_what_is_wrong_with_a_message_id(group):
    group.configure(telegram={"chats": [GROUP, -5]})
    for words, advice in (("yesterday", "by its link"), ("7", "--chat"), ("t.me/c/42/7", "No stored message")):
        code, _, errors = await group.cli("why", words)
        assert (code, advice in errors) == (1, True), errors
