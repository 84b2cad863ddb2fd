"""Lets a member tell the bots to keep quiet for a while. Mentions are still answered."""

from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.work import hushes
from tuppence.context.times import read_duration
from tuppence.core.chat import DAY, MINUTE, Clock, Message
from tuppence.core.errors import ToolFailure
from tuppence.services.chats import Chats

LONGEST = DAY  # at once, and for a member who is no admin, in all within a week


@dataclass(frozen=True)
class Hushing:
    db: Database
    chats: Chats
    clock: Clock

    def hush(self, request: Message, duration: str, *, by_admin: bool) -> None:
        """Replaces the member's own wish, or with "0", ends it. An admin's replaces everyone's."""
        place = request.place
        member = request.sender.id
        now = self.clock()
        seconds = min(read_duration(duration), LONGEST)
        if not seconds and duration != "0":
            raise ToolFailure('quiet is a duration such as "3h", of at most "24h"')
        with self.db.transaction():
            hushes.end(self.db, place.chat, now, place.topic, None if by_admin else member)
            if seconds and not by_admin:
                seconds = min(
                    seconds, LONGEST - hushes.seconds_asked(self.db, place, member, now - 7 * DAY)
                )
                if seconds < MINUTE or self.chats.is_desk(place):
                    raise ToolFailure("not posted: only an admin can quieten you now; say so")
            if seconds:
                hushes.add(self.db, place, member, now, now + seconds, by_admin)
