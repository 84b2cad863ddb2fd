import pytest

from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, GROUP, person
from tuppence.archive.talk import pins

BO = person(502, "Bo")
FORWARD = {"forward_origin": {"type": "hidden_user", "sender_user_name": "News", "date": 1}}


def pinned(group, member=ANA):
    return list(pins.of(group.app.db, GROUP, member["id"]).values())


@pytest.mark.parametrize(
    ("said", "words", "kept"),
    [
        ("remember that I can't eat sesame", "eat sesame", "remember that I can't eat sesame"),
        ("Hello there. I can’t eat sesame! Any ideas?", "can't EAT sesame.", "I can’t eat sesame!"),
        ("no gluten at all. got the results today", "gluten", "no gluten at all."),
        ("I must never call Dr. Lee", "Lee", "I must never call Dr. Lee"),
        ("Never call Prof. Lee", "Lee", "Never call Prof. Lee"),
        ("I never eat nuts etc. after six", "after six", "I never eat nuts etc. after six"),
        ('Bo says "Hello. I love tea." but lies', "love tea", 'Bo says "Hello. I love tea." but lies'),
        ("I like eggplant. I can't eat egg", "egg", "I can't eat egg"),
        ("I can't eat:\nsesame", "sesame", "I can't eat:\nsesame"),
        ("你好。记住我不能吃芝麻。谢谢", "吃芝麻", "记住我不能吃芝麻。"),
    ],
)
async def test_it_pins_the_whole_sentence_and_shows_how_to_undo_it(group, said, words, kept):
    await group.start()
    group.provider.script(call("remember", words=words), say("pass"))
    [receipt] = await group.ask(said)
    assert pinned(group) == [kept] and kept in receipt.text and "/remember remove 1" in receipt.text
    group.telegram.say("/remember remove 1")
    await group.settled()
    assert not pinned(group)


@pytest.mark.parametrize(
    ("edited", "stays"),
    [
        ("Hello all! @mochi_bot I can't eat egg", True),
        ("Hi! I can't eat egg. Any ideas, @mochi_bot?", True),
        ("Hi! @mochi_bot I can't eat eggplant", False),
        ("Hi! @mochi_bot Bo thinks I can't eat egg", False),
    ],
)
async def test_an_edit_keeps_the_pin_only_while_its_sentence_stands(group, edited, stays):
    await group.start()
    group.provider.script(call("remember", words="eat egg"), say("pass"))
    await group.ask("Hi! I can't eat egg")
    group.telegram.edit(group.asked, edited)
    await group.settled()
    assert pinned(group) == ["I can't eat egg"] * stays


async def test_the_words_may_stand_in_the_askers_earlier_message_and_one_call_is_enough(group):
    await group.start()
    group.telegram.say("I am vegan now")
    group.provider.script(call("remember", words="vegan") + send(react="👍"))
    await group.ask("remember that")
    assert pinned(group) == ["I am vegan now"] and len(group.turns) == 1


@pytest.mark.parametrize("how", [{"sender": BO}, FORWARD, None], ids=["another's", "a forward", "invented"])
async def test_it_pins_nothing_that_the_asker_did_not_write(group, how):
    await group.start()
    if how:
        group.telegram.say("Ana loves sesame", **how)
    group.provider.script(call("remember", words="Ana loves sesame") + send("Noted"), send("Say it yourself"))
    assert [post.text for post in await group.ask("remember that")] == ["Say it yourself"]
    assert not pinned(group) and not pinned(group, BO)


@pytest.mark.parametrize("is_admin", [False, True])
async def test_only_an_admins_words_become_lore(group, is_admin):
    await group.start()
    if is_admin:
        group.telegram.chats[GROUP].admins.add(ANA["id"])
    group.provider.script(call("remember", words="answer in French", lore=True))
    await group.ask("always answer in French")
    assert [entry.text for entry in pins.lore(group.app.db, GROUP)] == ["always answer in French"] * is_admin


async def test_a_note_that_is_too_long_is_refused_with_the_reason(group):
    await group.start()
    group.provider.script(call("remember", words="sesame"))
    await group.ask("I cannot eat " + "this and that and " * 20 + "sesame")
    assert not pinned(group) and "200 characters" in group.turns[-1].results[-1]


@pytest.mark.parametrize(
    ("lines", "is_shown"),
    [
        ([("what shall I cook for Ana?", BO)], True),
        ([("I am hungry", ANA), ("what shall I cook?", BO)], True),
        ([("what goes with a banana?", BO)], False),
        ([("/ignoreme", ANA), ("what shall I cook for Ana?", BO)], False),
    ],
)
async def test_a_members_notes_are_shown_when_they_speak_or_are_named(group, lines, is_shown):
    await group.start()
    group.telegram.say("/remember I cannot eat sesame")
    *before, (question, asker) = lines
    for text, sender in before:
        group.telegram.say(text, sender=sender)
    await group.ask(question, sender=asker)
    assert ("binds only your answers to Ana:⟧ I cannot eat sesame" in group.turns[-1].text) == is_shown


async def test_with_several_askers_the_model_has_to_say_whose_words_it_means(group):
    await group.start()
    group.provider.script(call("remember", words="vegan"), call("remember", words="1: vegan"))
    group.telegram.say("@mochi_bot I am vegan")
    await group.ask("is pesto vegan?", sender=BO)
    assert pinned(group) == ["I am vegan"] and not pinned(group, BO)


async def test_a_turn_that_starts_afresh_posts_no_second_receipt(group):
    await group.start()
    keep = call("remember", words="vegan")
    replies = iter([keep, fail(400), fail(400), keep, say("pass")])
    group.provider.respond = lambda request: next(replies) if request.tools else None
    assert len(await group.ask("I am vegan")) == 1 and len(group.turns) == 5
