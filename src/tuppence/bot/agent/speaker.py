"""How one turn speaks in its chat: whom each post answers, and who pays for the next call."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.talk import messages
from tuppence.archive.work import posts
from tuppence.archive.work.conversations import Epoch
from tuppence.archive.work.posts import Post, Receipt
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.bot.attention.bursts import MOVED_ON
from tuppence.context.lines import body
from tuppence.context.tokens import estimate
from tuppence.core.chat import HOUR, Clock, ConversationId, Message, is_private, is_supergroup
from tuppence.core.messenger import Messenger, Part, Sticker, Text, Upload
from tuppence.services.inbox import DueWork, Inbox, PendingReply

POST_LIFETIME = HOUR
TOKENS_AN_ANSWER = 200  # what a question weighs beyond its own words, when a bill is split
REPEATS_CHECKED = 30  # parts of posts


class Addressee(NamedTuple):
    """Where a post goes, and what it answers."""

    message: int | None  # the one that it hangs under
    replies: Sequence[PendingReply] = ()


def shares_of(
    replies: Sequence[PendingReply], questions: Mapping[int, Message]
) -> dict[int, float]:
    """Each asker's share of a call, by how much they asked."""
    weights: dict[int, float] = defaultdict(float)
    for reply in replies:
        question = questions.get(reply.question or 0)
        weights[reply.member] += TOKENS_AN_ANSWER + (estimate(body(question)) if question else 0)
    total = sum(weights.values())
    return {member: weight / total for member, weight in weights.items()}


def audience(db: Database, chat: int, work: DueWork) -> set[int]:
    """The members whom a turn serves: those who wait, or those whose talk it may join in on."""
    judged = messages.get(db, chat, work.invitation.judged).values() if work.invitation else ()
    return {reply.member for reply in work.replies} | {message.sender.id for message in judged}


@dataclass
class Speaker:
    db: Database
    inbox: Inbox
    messenger: Messenger
    epoch: Epoch
    turn: int | None
    work: DueWork
    clock: Clock
    has_posted: bool = False
    was_refused: bool = False
    spoken_to: set[int] = field(default_factory=set)  # ids of pending replies
    _last_addressed: int | None = None

    @property
    def conversation(self) -> ConversationId:
        return self.epoch.conversation

    @property
    def taken(self) -> Sequence[PendingReply]:
        return self.work.replies

    @property
    def is_getting_on(self) -> bool:
        """Whether it has answered anyone."""
        return len(self.awaiting()) < len(self.taken)

    @property
    def is_unprompted(self) -> bool:
        return self.work.invitation is not None

    @property
    def is_blocked(self) -> bool:
        return self.inbox.chats.blocked_reason(self.conversation) is not None

    @property
    def askers(self) -> list[PendingReply]:
        """The questions that the turn took up.

        Notes do not count, or a reminder could start the next, without end.
        """
        return [reply for reply in self.taken if reply.question is not None]

    @property
    def asked(self) -> str:
        """The words of the turn's questions."""
        return "\n".join(question.text for question in self.work.questions.values())

    def awaiting(self) -> list[PendingReply]:
        return self.inbox.awaiting(self.turn) if self.turn else []

    def is_still_asked(self) -> bool:
        """Whether the turn is for questions, and none of them has been hidden or erased."""
        asked = {reply.question for reply in self.taken if reply.question}
        return bool(asked) and messages.all_visible(self.db, self.conversation.chat, asked)

    def charge(self) -> Charge:
        """Who pays for the next call: those who are still waiting."""
        payers = shares_of(self.awaiting() or self.taken, self.work.questions)
        purpose = CallPurpose.UNPROMPTED if self.is_unprompted else CallPurpose.REPLY
        return Charge(purpose, self.conversation, payers, self.turn)

    def addressee(self, named: Sequence[int], posts_after: int) -> Addressee:
        """Whom a post answers, given the messages that the model named as its target."""
        awaiting = self.awaiting()
        if any(reply.question in named for reply in self.taken):
            return Addressee(named[0], [reply for reply in awaiting if reply.question in named])
        if len(awaiting) <= posts_after + 1:  # There is a post for each, so they go in order.
            answered = awaiting[:1]
        else:  # One post serves all that the first asker said.
            answered = [reply for reply in awaiting if reply.member == awaiting[0].member]
        if named:
            return Addressee(named[0], answered)
        if answered:
            return Addressee(answered[-1].message, answered)
        invitation = self.work.invitation
        return Addressee(invitation.message if invitation else self._last_addressed)

    async def post(
        self,
        key: str,
        parts: Sequence[Part],
        addressee: Addressee,
        *,
        is_answer: bool,
        digest: str | None = None,
    ) -> Receipt:
        if invitation := self.work.invitation:  # Nobody's phone should ring for that.
            parts = [
                replace(p, is_silent=True) if isinstance(p, Text | Sticker | Upload) else p
                for p in parts
            ]
        post = Post(
            key,
            self.conversation,
            parts,
            expires=invitation.until if invitation else self.clock() + POST_LIFETIME,
            reply_to=self._link(addressee),
            turn=self.turn,
            settles=is_answer,
            digest=digest,
            links_every_part=self._is_in_a_thread(addressee),
        )
        receipt = await self.inbox.answer(post, addressee.replies, self._is_still_wanted)
        if receipt.went_out:
            self.has_posted = True
            self._last_addressed = addressee.message
            self.spoken_to.update(reply.id for reply in addressee.replies)
        else:
            self.was_refused = True
        return receipt

    def hand_over(self, reply: PendingReply) -> None:
        """Settles a reply whose answer a background task will post."""
        self.inbox.settle([reply])
        self.has_posted = True

    def note_answered(self, member: int) -> None:
        """Takes in that the program has posted to a member, so that the model need add nothing."""
        self.has_posted = True
        self.spoken_to.update(reply.id for reply in self.taken if reply.member == member)

    def was_only_named(self, reply: PendingReply) -> bool:
        """Whether the message merely holds the bot's name, which may also be an ordinary word."""
        return self.inbox.how_addressed(self.conversation, reply) is AttentionReason.NAME

    def is_still_writing(self, addressee: Addressee) -> bool:
        """Whether the asker has added or edited something that the answer has not seen.

        That holds an answer back only once, so that nobody waits for ever.
        """
        ids = {reply.id for reply in addressee.replies} - self.spoken_to
        served = [reply for reply in self.askers if reply.id in ids]
        askers = {reply.member for reply in served} - {r.member for r in served if r.turn}
        unseen, _ = messages.arrived(self.db, self.conversation.place, self.epoch.cursor, MOVED_ON)
        return any(message.sender.id in askers for message in unseen)

    def is_repeat(self, digest: str, addressee: Addressee) -> bool:
        """Whether the bot has just said this. The same words may answer another question."""
        link = self._link(addressee)
        latest = posts.latest_words(self.db, self.conversation, REPEATS_CHECKED)
        for position, said in enumerate(latest):
            if said.digest != digest:
                continue
            is_same_turn = said.turn == self.turn
            if said.reply_to == link and (is_same_turn or link is not None):
                return True
            if self.is_unprompted and (position == 0 or is_same_turn):
                return True
        return False

    def _link(self, addressee: Addressee) -> int | None:
        """The message to reply to. In a private chat the newest question needs no link."""
        newest = max(self.work.questions, default=None)
        if is_private(self.conversation.chat) and addressee.message == newest:
            return None
        return addressee.message

    def _is_in_a_thread(self, addressee: Addressee) -> bool:
        """Whether it may be under a channel's post, where every part must be a reply."""
        _, chat, topic = self.conversation
        if topic or not is_supergroup(chat) or addressee.message is None:
            return False
        target = messages.get(self.db, chat, [addressee.message]).get(addressee.message)
        return target is not None and (target.reply_to is not None or target.sender.kind == "chat")

    def _is_still_wanted(self) -> bool:
        """False for an unprompted remark once the talk has moved on."""
        if not (invitation := self.work.invitation):
            return True
        place = self.conversation.place
        return len(messages.newest(self.db, place, MOVED_ON, after=invitation.message)) < MOVED_ON
