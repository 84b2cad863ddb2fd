"""A command, with all that carrying it out may need."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.bot.agent.agent import Agent
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.phrases import phrase
from tuppence.core.chat import ConversationId, Message
from tuppence.services.deployment import Deployment


@dataclass(frozen=True)
class CommandContext:
    deployment: Deployment
    agent: Agent
    catalog: ToolCatalog
    erasing: asyncio.Lock  # Erasures that ran side by side would take the event loop in turns.
    conversation: ConversationId
    message: Message
    parent: Message | None
    argument: str
    by_admin: bool  # or an owner; looked up only for commands that ask
    follow_up: Callable[[str], None]  # for the outcome of work in the background

    @property
    def db(self) -> Database:
        return self.deployment.db

    def words(self, key: str, /, **blanks: object) -> str:
        return phrase(self.deployment.served[self.conversation.chat].language, key, **blanks)
