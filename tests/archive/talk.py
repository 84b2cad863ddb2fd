"""A made-up chat, put straight into an archive."""

from tests.exports.samples import CHAT, DATE
from tuppence.archive.erasing import erasure
from tuppence.archive.searching import search
from tuppence.archive.talk import messages
from tuppence.core.chat import Message, Sender
from tuppence.services.privacy import forgetting

ANA, BO = Sender(1, "Ana"), Sender(2, "Bo Li", "bo_li")
OTHER_CHAT = -1000000000042
DAY = 86400


def message(id, text="hello", sender=ANA, *, chat=CHAT, topic=0, date=None, **fields):
    return Message(chat, topic, id, date or DATE + id, sender, text, **fields)


def say(db, *arguments, **fields):
    return messages.store(db, message(*arguments, **fields))


def ids(found):
    return [message.id for message in found.messages]


def find(db, words="", *, chat=CHAT, limit=20, **parts):
    return ids(search.search(db, search.Query(chat, words, **parts), limit))


async def erase_member(db, chat, member, now):
    forgetting.forget_member(db, chat, member, now)
    return await forgetting.finish_erasures(db)


async def erase_before(db, date):
    erasure.begin_before(db, date)
    return await forgetting.finish_erasures(db)
