"""What a chat command is, and what it is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import ConversationId, FileHandle, Message
from tuppence.core.messenger import Keyboard


class Role(IntEnum):
    MEMBER = 0
    ADMIN = 1
    OWNER = 2


@dataclass(frozen=True)
class CommandContext:
    """One use of a command."""

    conversation: ConversationId
    message: Message
    parent: Message | None  # what the command replies to
    argument: str
    language: Language
    by_admin: bool  # or by an owner; looked up only for commands that need it
    follow_up: Callable[[str], None]  # posts the outcome of work that goes on in the background
    file: FileHandle | None = None  # of the message's file, or else of its parent's
    is_in_forum: bool = False
    by_owner: bool = False

    @property
    def role(self) -> Role:
        return Role.OWNER if self.by_owner else Role.ADMIN if self.by_admin else Role.MEMBER

    @property
    def chat(self) -> int:
        return self.conversation.chat

    @property
    def member(self) -> int:
        return self.message.sender.id

    @property
    def reach(self) -> str:
        """Words for the place where it was sent: this topic, or this whole chat."""
        return self.words("reach-topic" if self.is_in_forum else "reach-chat")

    def words(self, key: str, /, **blanks: object) -> str:
        return phrase(self.language, key, **blanks)


class CommandRule(NamedTuple):
    """A command. Its line in the menus and in /help is the phrase `menu-NAME`."""

    name: str
    carry_out: Callable[[CommandContext], str]  # runs in a transaction, and returns the answer
    who: Literal["anyone", "named", "admins", "owners"] = "anyone"  # "named": not anonymous admins
    only_answers: bool = False  # so it is skipped when it is old, or its answer would not be posted
    asks_if_admin: bool = False  # anyone may give it, but it does more for an admin
    in_menu: bool = True
    follows_edits: bool = False  # it is carried out again when it is edited
    # Under its answer, for admins. Their data is as in "/mode 12 help": it, a topic, an argument.
    buttons: Callable[[CommandContext], Keyboard] | None = None
    is_rare: bool = False  # so members find it only in /help, and their menu stays short

    @property
    def role(self) -> Role:
        """The lowest that may give it."""
        return {"admins": Role.ADMIN, "owners": Role.OWNER}.get(self.who, Role.MEMBER)

    def is_offered_to(self, role: Role) -> bool:
        return self.in_menu and role >= max(self.role, Role.ADMIN if self.is_rare else Role.MEMBER)
