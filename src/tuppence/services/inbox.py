"""Who is owed an answer, when that is settled, and which conversations are awake.

Each message that addresses a bot is tracked by itself, in the archive, until a post that answers it
has gone out or it is given up for a reason that `/why` can tell.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.erasing import hiding
from tuppence.archive.talk import messages
from tuppence.archive.work import pending, turns, verdicts
from tuppence.archive.work.pending import PendingReply as PendingReply  # for the agent, too
from tuppence.archive.work.posts import Post, Receipt
from tuppence.archive.work.turns import TurnCause
from tuppence.archive.work.verdicts import AttentionReason, AttentionVerdict
from tuppence.core.chat import DAY, HOUR, MINUTE, Clock, ConversationId, Message
from tuppence.core.messenger import is_whisper
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

LIFETIME = HOUR  # of a pending reply
SOON = 10 * MINUTE
INVITATION_LIFETIME = 60
BOT_EXCHANGES = 4  # answers to other bots with no member's in between, in a day
MOST_NAMED = 30  # askers in one notice
ASKERS_A_TURN = 8
QUESTIONS_AN_ASKER = 20  # in one turn


class Invitation(NamedTuple):
    """Permission to speak unprompted about a message, until a time."""

    message: int
    until: float
    judged: Sequence[int]  # all that the decider's yes may have been for


@dataclass
class Wakefulness:
    """What is kept in memory about a conversation, only while it has work."""

    woken: asyncio.Event = field(default_factory=asyncio.Event)  # set by each new reason to speak
    at_rest: asyncio.Event = field(default_factory=asyncio.Event)  # set when it has no more work
    held_until: float = 0  # in the event loop's time, since this machine's clock may be set back
    invitation: Invitation | None = None


@dataclass(frozen=True)
class DueWork:
    """What one turn is for: some members' questions, or one note, or an invitation."""

    replies: Sequence[PendingReply] = ()  # the askers take turns, so that a flood delays nobody
    questions: dict[int, Message] = field(default_factory=dict)  # by id
    invitation: Invitation | None = None

    def first_only(self) -> "DueWork":
        """The same work, for the first of its replies alone."""
        replies = self.replies[:1]
        questions = {id: self.questions[id] for id in _question_ids(replies)}
        return DueWork(replies, questions, self.invitation)

    @property
    def cause(self) -> TurnCause:
        if self.invitation:
            return TurnCause.UNPROMPTED
        return TurnCause.ADDRESSED if self.questions else TurnCause.NOTE


@dataclass(frozen=True)
class Inbox:
    db: Database
    chats: Chats
    caps: Caps
    outbox: Outbox
    clock: Clock
    awake: dict[ConversationId, Wakefulness] = field(default_factory=dict)
    newly_awake: asyncio.Queue[ConversationId] = field(default_factory=asyncio.Queue)

    # Taking things in

    def add_question(
        self, conversation: ConversationId, message: Message, reason: AttentionReason
    ) -> bool:
        """Records that a message addresses the bot. Returns whether it is now owed an answer.

        That happens once for each message and bot, whatever is replayed or edited. The caller
        wakes the conversation when its whole batch is stored.
        """
        if self._was_taken_up(conversation, message.id):
            return False
        now = self.clock()
        if message.sender.kind == "bot" and (
            verdicts.answers_to_bots(self.db, conversation.chat, now - DAY, BOT_EXCHANGES)
            >= BOT_EXCHANGES
        ):
            reason = AttentionReason.BOT_LOOP
        verdict = AttentionVerdict(conversation.chat, message.id, conversation.bot, now, reason)
        verdicts.put(self.db, verdict)
        if reason not in verdicts.ADDRESSED:
            return False
        pending.add(self.db, conversation, message.sender.id, min(message.date, now), message.id)
        return True

    def add_reminder(
        self, conversation: ConversationId, member: int, request: int | None, note: str
    ) -> None:
        """Wakes the bot with a reminder's note. `request` is the message that asked for it."""
        pending.add(self.db, conversation, member, self.clock(), request, note)
        self.wake(conversation)

    def invite(
        self, conversation: ConversationId, message: int, judged: Sequence[int] = ()
    ) -> None:
        """Wakes the bot to join in on a message that does not address it."""
        self.wake(conversation)
        until = self.clock() + INVITATION_LIFETIME
        self.awake[conversation].invitation = Invitation(message, until, judged or [message])

    # Waking and resting

    def wake(self, conversation: ConversationId) -> None:
        """Hands a conversation to the agent, unless it has it: two turns never run in one."""
        if conversation in self.awake:
            self.awake[conversation].woken.set()
        else:
            self.awake[conversation] = Wakefulness()
            self.newly_awake.put_nowait(conversation)

    def end_pause(self, chat: int) -> None:
        """Takes up the notes and posts that have waited for a pause to end."""
        self.outbox.end_pause(chat)
        for conversation in pending.take_up_postponed(self.db, chat, self.clock()):
            self.wake(conversation)

    def waiting_conversations(self) -> list[ConversationId]:
        """The conversations in which a reply is pending."""
        return pending.conversations(self.db)

    def hold(self, conversations: Iterable[ConversationId], seconds: float) -> None:
        """Delays their next turns, because more of the same is on its way."""
        until = asyncio.get_running_loop().time() + seconds
        for conversation in conversations:
            if state := self.awake.get(conversation):
                state.held_until = max(state.held_until, until)

    def has_work(self, conversation: ConversationId) -> bool:
        if conversation.chat not in self.chats:
            return False
        return bool(self.awake[conversation].invitation) or pending.exists(self.db, conversation)

    async def until_at_rest(self, conversation: ConversationId, patience: float) -> None:
        """Waits for a moment when nobody in the conversation is waiting for an answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while state := self.awake.get(conversation):
                    await state.at_rest.wait()

    def rest(self, conversation: ConversationId) -> None:
        self.awake.pop(conversation).at_rest.set()
        if (moved := self.chats.current(conversation)) != conversation:
            self.wake(moved)

    # A turn's work

    def due(self, conversation: ConversationId) -> DueWork | None:
        """What the next turn should do. Whatever cannot be answered any more is given up here."""
        pending.remove_answered(self.db)  # An answer may have gone out just before a restart.
        work = self._due_replies(conversation)
        if not (invitation := self.awake[conversation].invitation):
            return work
        in_time = self.clock() < invitation.until
        if not work and in_time and not self.chats.blocked_reason(conversation):
            return DueWork(invitation=invitation)
        self.use_up(conversation, invitation)
        verdict = self._verdict(conversation, invitation.message)
        # An edit may have made it a question since.
        if verdict and verdict.reason is AttentionReason.JOINED and not verdict.turn:
            verdicts.revise(
                self.db, verdict.chat, verdict.message, verdict.bot, AttentionReason.BUSY
            )
        return work

    def use_up(self, conversation: ConversationId, invitation: Invitation) -> None:
        if self.awake[conversation].invitation == invitation:
            self.awake[conversation].invitation = None

    def owes(self, conversation: ConversationId, member: int) -> bool:
        waiting = pending.older_than(self.db, conversation)
        return any(reply.member == member for reply in waiting)

    def questions_among(self, conversation: ConversationId, ids: Collection[int]) -> set[int]:
        """Those of these messages that still wait for an answer."""
        return pending.questions_among(self.db, conversation, ids)

    def assign(self, conversation: ConversationId, work: DueWork, epoch: int, turn: int) -> None:
        """Records that a turn has shown this to the model."""
        pending.assign(self.db, work.replies, epoch, turn)
        ids = [work.invitation.message] if work.invitation else _question_ids(work.replies)
        verdicts.link(self.db, conversation.chat, ids, conversation.bot, turn)

    def awaiting(self, turn: int) -> list[PendingReply]:
        """What the turn took up and has not answered yet, oldest first."""
        return pending.of_turn(self.db, turn)

    def how_addressed(
        self, conversation: ConversationId, reply: PendingReply
    ) -> AttentionReason | None:
        """How a question addressed the bot, such as by a mention or a reply. None for a note."""
        verdict = self._verdict(conversation, reply.question or 0)
        return verdict.reason if verdict else None

    # Settling

    async def answer(
        self, post: Post, replies: Sequence[PendingReply], still_wanted: Callable[[], bool]
    ) -> Receipt:
        """Posts an answer. It settles these replies if it goes out, even across a restart."""
        with self.db.transaction():
            pending.link_to_post(self.db, replies, post.key)
            self.outbox.enqueue(post)
        receipt = await self.outbox.deliver(post, still_wanted)
        pending.remove_answered(self.db)
        return receipt

    def settle(self, replies: Iterable[PendingReply]) -> None:
        """Closes replies that need no post of their own, as the model has said."""
        for reply in replies:
            pending.remove(self.db, reply)

    def give_up(
        self, conversation: ConversationId, replies: Sequence[PendingReply], reason: AttentionReason
    ) -> None:
        """Closes replies that will get no answer, and tells the askers so where it can."""
        if not replies:
            return
        bot, chat, _ = conversation
        with self.db.transaction():
            for reply in replies:
                if reason is AttentionReason.PAUSED and reply.note is not None:
                    pending.postpone(self.db, reply)  # Nobody could ask for a reminder again.
                    continue
                pending.remove(self.db, reply)
                if reply.question is not None:
                    verdicts.revise(self.db, chat, reply.question, bot, reason)
            if reason in (AttentionReason.FAILED, AttentionReason.STALE):  # A cap has its own.
                whispers = [[reply] for reply in replies if is_whisper(reply.message)]
                public = [reply for reply in replies if not is_whisper(reply.message)]
                for told in filter(None, [public, *whispers]):  # Each whisper is told in private.
                    self._tell_askers(conversation, told, reason)

    def give_up_all(self, conversation: ConversationId) -> None:
        self.awake[conversation].invitation = None
        waiting = pending.older_than(self.db, conversation)
        self.give_up(conversation, waiting, AttentionReason.FAILED)

    def give_up_for_cap(
        self, conversation: ConversationId, replies: Sequence[PendingReply], cap: CapReached
    ) -> None:
        """Gives up what a cap stops, with one fixed notice for each cap and period."""
        if replies and cap.kind in ("member", "turn"):  # The others get a turn of their own.
            member = cap.member or replies[0].member
            replies = [reply for reply in replies if reply.member == member]
        if not replies:
            return
        last = replies[-1]
        once = {"member": f"{last.member} {self.clock() // HOUR}", "turn": f"debt {last.id}"}
        when = once.get(cap.kind, cap.period)
        key = f"capped {conversation.chat} {cap.phrase} {when} {cap.dollars:g}"
        if last.note is not None:  # Whoever waits for a reminder may not have seen the notice.
            key += f" reminder {last.message}"
        text = self.chats.phrase(conversation.chat, cap.phrase)
        with self.db.transaction():
            self.outbox.notify(key, conversation, text, last.message, member=last.member)
            self.give_up(conversation, replies, AttentionReason.CAPPED)

    def _tell_askers(
        self, conversation: ConversationId, replies: Sequence[PendingReply], reason: AttentionReason
    ) -> None:
        """Posts one fixed notice for all who asked. After a long stop there may be hundreds."""
        chat = conversation.chat
        text = self.chats.phrase(chat, f"unanswered-{reason}")
        asked = messages.get(self.db, chat, _question_ids(replies)).values()
        askers = {message.sender.id: message.sender for message in asked}.values()
        if len(askers) > 1:
            names = [f"@{one.username}" if one.username else one.name for one in askers]
            text = f"{', '.join(names[-MOST_NAMED:])}{'…' * (len(names) > MOST_NAMED)}\n{text}"
        last = replies[-1]
        key = f"unanswered {last.id}"
        self.outbox.notify(key, conversation, text, last.message, member=last.member)

    def _due_replies(self, conversation: ConversationId) -> DueWork | None:
        waiting = pending.oldest(self.db, conversation, ASKERS_A_TURN)
        now = self.clock()
        is_stale = any(now - reply.date > LIFETIME for reply in waiting)
        if is_stale and not self.chats.blocked_reason(conversation):
            # Those that would soon follow go with it, so that one notice serves all.
            stale = pending.older_than(self.db, conversation, now - LIFETIME + SOON)
            visible = messages.get(self.db, conversation.chat, _question_ids(stale))
            told = [reply for reply in stale if reply.question is None or reply.question in visible]
            self.give_up(conversation, told, AttentionReason.STALE)
            waiting = pending.oldest(self.db, conversation, ASKERS_A_TURN)
        questions = messages.get(self.db, conversation.chat, _question_ids(waiting))
        by_member = defaultdict(list)
        for reply in waiting:
            by_member[reply.member].append(reply)
        answerable = [self._answerable(conversation, own, questions) for own in by_member.values()]
        in_order = sorted(reply for own in answerable for reply in own)
        if not in_order:
            return None
        if in_order[0].note is not None:
            return DueWork(in_order[:1])
        lists = ([reply for reply in own if reply.note is None] for own in answerable)
        rounds = list(zip_longest(*lists))[:QUESTIONS_AN_ASKER]
        replies = [reply for one_each in rounds for reply in one_each if reply]
        return DueWork(replies, {id: questions[id] for id in _question_ids(replies)})

    def _answerable(
        self, conversation: ConversationId, own: list[PendingReply], visible: Collection[int]
    ) -> list[PendingReply]:
        """Those of one member's pending replies that can be answered. The rest are given up."""
        now = self.clock()
        member = own[0].member
        is_ignored = hiding.is_ignored(self.db, conversation.chat, member)
        blocked = self.chats.blocked_reason(conversation)
        is_off = self.chats.mode(conversation.place) == "off"
        may_ask = self.caps.may_ask(member, now)
        groups = defaultdict[AttentionReason | None, list[PendingReply]](list)
        for reply in own:
            if is_ignored or (reply.question is not None and reply.question not in visible):
                groups[AttentionReason.HIDDEN].append(reply)
            elif blocked:
                groups[blocked].append(reply)
            elif is_off and reply.note is None:
                groups[AttentionReason.OFF].append(reply)
            elif not may_ask:
                groups[AttentionReason.CAPPED].append(reply)
            else:
                groups[None].append(reply)
        for reason, replies in groups.items():
            if reason is AttentionReason.CAPPED:
                cap = CapReached("member", "the member's hourly cap", member=member)
                self.give_up_for_cap(conversation, replies, cap)
            elif reason:
                self.give_up(conversation, replies, reason)
        return groups[None]

    def _was_taken_up(self, conversation: ConversationId, message: int) -> bool:
        if not (earlier := self._verdict(conversation, message)):
            return False
        joined_in = earlier.turn and not turns.ended_silently(self.db, earlier.turn)
        return bool(joined_in) or earlier.reason in (*verdicts.ADDRESSED, *verdicts.LAPSED)

    def _verdict(self, conversation: ConversationId, message: int) -> AttentionVerdict | None:
        found = verdicts.on(self.db, conversation.chat, message)
        return next((each for each in found if each.bot == conversation.bot), None)


def _question_ids(replies: Iterable[PendingReply]) -> list[int]:
    return [reply.question for reply in replies if reply.question is not None]
