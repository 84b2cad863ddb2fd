"""What is missing from the FAQ."""

import pytest

from tests.fakes.provider import say
from tests.fakes.telegram import ANA, BO, CY, GROUP
from tests.stage import eventually
from tuppence.core.chat import DAY


def line(message):
    return f"• {message['text']} https://t.me/c/1234567890/{message['message_id']}"


async def test_it_lists_what_nobody_answered_and_what_no_document_covered(desk, group):
    await desk.open()
    await desk.ask("how do refunds work?", "In 14 days.\n📖 Refunds (faq)")
    await desk.ask("I need gift wrap", "The documents do not say.", sender=BO)
    uncovered = desk.asked
    await desk.ask("is the moon for sale?", say("pass"))
    unanswered = desk.asked
    answered = group.telegram.say("are you open today?", sender=BO)
    group.telegram.say("yes, why do you ask?", sender=CY, reply_to=answered)
    calls = len(group.provider.requests)
    listing = await desk.command("/unanswered")
    assert f"Nobody answered (1):\n{line(unanswered)}\n\nNot in the documents (1):\n{line(uncovered)}\n" in listing
    assert len(group.provider.requests) == calls and "admins" in await desk.command("/unanswered", sender=BO)

    await desk.give(reply_to=group.telegram.say("We wrap for free.", sender=CY, reply_to=uncovered))
    await desk.command("/drop", reply_to=unanswered)
    assert "No question is open" in await desk.command("/unanswered")


async def test_with_no_desk_it_lists_the_open_questions_of_a_week(desk, group):
    await group.start()
    group.telegram.say("who has my old ladder?", sender=BO)
    await group.ask("tell me a joke?")
    group.skip(8 * DAY)
    question = group.telegram.say("who has a ladder?", sender=BO)
    group.telegram.say("nice weather", sender=CY)
    await group.ask("another joke?")
    assert f"Nobody answered (1):\n{line(question)}\n\nTo add" in await desk.command("/unanswered")


@pytest.mark.parametrize("then", ["nothing", "off", "demoted"])
async def test_an_admin_has_it_each_morning_in_private(desk, group, then):
    admins = group.telegram.chats[GROUP].admins
    admins.add(BO["id"])
    await group.start()
    for sender in (BO, BO, ANA):
        assert "09:00" in await desk.command("/unanswered daily", sender=sender)
    if then == "off":
        await desk.command("/unanswered off", sender=BO)
    if then == "demoted":
        admins.remove(BO["id"])
    group.skip(DAY)
    question = group.telegram.say("who has a ladder?", sender=CY)
    await group.settled()
    await group.start()
    await eventually(lambda: line(question) in desk.to_owner())
    await eventually(lambda: len(group.rows("SELECT 1 FROM outbox WHERE key LIKE 'missing%'")) > (then == "nothing"))
    await group.settled()
    sent = [post.chat for post in group.telegram.posts if "ladder" in post.text]
    assert sorted(sent) == [ANA["id"], BO["id"]][: 1 + (then == "nothing")]


async def test_a_new_admin_gets_nothing_from_before_they_joined_a_group_that_hides_it(desk, group):
    await group.start()
    group.telegram.say("should we let Bo in?", sender=CY)
    group.telegram.join(BO)
    group.telegram.chats[GROUP].admins.add(BO["id"])
    question = group.telegram.say("who has a ladder?", sender=CY)
    assert f"Nobody answered (1):\n{line(question)}" in await desk.command("/unanswered", sender=BO)
    assert "let Bo in" in await desk.command("/unanswered")
