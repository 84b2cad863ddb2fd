"""A real model as the script of a stand-in. It is paid for outside the made-up chat."""

from dataclasses import dataclass

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.decider import ask_decider
from tuppence.models.types import Answer, ChatModel, Question, Request
from tuppence.owner.offline.stand_in import Script
from tuppence.services.models import Models

CHARGE = Charge(CallPurpose.DOCTOR)


@dataclass
class Contender(Script):
    """Its methods raise `ModelError`, or `CapReached` at the caps of `models`."""

    talker: ChatModel
    models: Models

    async def answer(self, request: Request) -> Answer:
        return (await self.models.ask(self.talker, request, CHARGE)).value

    async def probability(self, question: Question) -> float:
        return (await ask_decider(self.models, self.models.roster.decider, question, CHARGE)).value
