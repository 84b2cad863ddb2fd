from tests.fakes.telegram import ANA, BO, GROUP

NAMES = [{"name": "Mochi", "aliases": ["小麻薯", "もち", "โมจิ", "모찌", "Моти", "M.C.", "Mr Rice"], "chattiness": 0}]
CALLS = [
    *("mochi, lunch?", "thanks MOCHI!", "is that Mochi's idea", "(Mochi)", "❤️Mochi", "Ｍｏｃｈｉ"),
    *("问问Mochi吧", "小麻薯在吗", "我觉得小麻薯说得对", "ねえもちさん", "ถามโมจิหน่อย", "모찌야 안녕"),
    *("моти, привет", "ask M.C. about it", "hello mr rice"),
]
NO_CALLS = [
    *("mochis are sweet", "kinakomochi", "mochi2", "mochi_fan", "mochié", "мотив", "찹쌀모찌", "MaCa", "麻薯好吃"),
    *("https://example.org/mochi", "https://example.org/小麻薯", "@mochi", "@mochi_bot_fan", "/mochi"),
]


async def reasons(group, said):
    await group.settled()
    found = {(chat, id): reason for chat, id, reason in group.rows("SELECT chat, message, reason FROM verdicts")}
    return [found.get((message["chat"]["id"], message["message_id"])) for message in said]


async def test_a_name_is_a_word_where_there_are_spaces_and_counts_anywhere_where_there_are_none(group):
    await group.start(bots=NAMES)
    texts = CALLS + NO_CALLS
    found = dict(zip(texts, await reasons(group, [group.telegram.say(text) for text in texts]), strict=True))
    assert found == dict.fromkeys(CALLS, "name") | dict.fromkeys(NO_CALLS)


async def test_a_name_in_code_an_address_or_forwarded_words_is_no_call(group):
    await group.start()
    origin = {"type": "user", "sender_user": BO, "date": 1}
    said = [
        group.telegram.say("mochi --help", entities=[{"type": "code", "offset": 0, "length": 12}]),
        group.telegram.say("mochi@example.org", entities=[{"type": "email", "offset": 0, "length": 17}]),
        group.telegram.say("Mochi is on sale", forward_origin=origin),
    ]
    assert await reasons(group, said) == [None] * 3
    assert not group.provider.requests


async def test_mentions_replies_and_captions_address_it(group):
    await group.start(media={"mode": "off"})
    [post] = await group.ask()
    by_id = [{"type": "text_mention", "offset": 0, "length": 3, "user": group.bot.user}]
    said = [
        group.telegram.say("😀😀 @MOCHI_bot hi"),
        group.telegram.say("you there", entities=by_id),
        group.telegram.say("/roll@mochi_bot"),
        group.telegram.send_photo(b"a picture", "@mochi_bot what is this"),
        group.telegram.send_document(b"notes", "notes.txt", "for Mochi"),
        group.telegram.say("why", reply_to=post),
        group.telegram.say("why", reply_to=group.asked, sender=BO),
        group.telegram.send_document(b"recipe", "mochi.txt"),
    ]
    assert await reasons(group, said) == [*["mention"] * 4, "name", "reply", None, None]


async def test_everything_in_a_listed_private_chat_is_answered_and_nothing_in_another(group):
    await group.start(telegram={"chats": [GROUP, ANA["id"]]})
    said = [group.telegram.say("hello", sender=member, chat=member["id"]) for member in (ANA, BO)]
    assert await reasons(group, said) == ["private", None]
    assert [post.chat for post in group.telegram.posts if "Reply" in post.text] == [ANA["id"]]
    assert len(group.provider.requests) == 1
