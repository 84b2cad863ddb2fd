"""A command, with all that carrying it out may need."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.bot.agent.agent import Agent
from tuppence.bot.tools.catalog import Catalog
from tuppence.config.phrases import phrase
from tuppence.core.chat import Message, Seat
from tuppence.services.deployment import Deployment


@dataclass(frozen=True)
class Order:
    deployment: Deployment
    agent: Agent
    catalog: Catalog
    erasing: asyncio.Lock  # Erasures that ran side by side would take the event loop in turns.
    seat: Seat
    message: Message
    parent: Message | None
    argument: str
    by_admin: bool  # or an owner; looked up only for commands that ask
    follow_up: Callable[[str], None]  # for the outcome of work in the background

    @property
    def db(self) -> Database:
        return self.deployment.db

    def words(self, key: str, /, **blanks: object) -> str:
        return phrase(self.deployment.served[self.seat.chat].language, key, **blanks)
