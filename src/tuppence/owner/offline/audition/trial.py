"""One model's audition: what it may cost at most, and playing all its situations within that."""

import math
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.config.files import Config
from tuppence.config.settings import BudgetSettings, ModelRoles, ModelSettings
from tuppence.context.tokens import at_most
from tuppence.models.roster import build_roster
from tuppence.models.types import Failure, Metered, ModelError, Roster, Usage
from tuppence.owner.offline.audition.candidate import Candidate
from tuppence.owner.offline.audition.scoring import Outcome, faults
from tuppence.owner.offline.audition.situation import Situation
from tuppence.owner.offline.audition.stage import OUTPUT_TOKENS, play
from tuppence.owner.offline.rehearsal import changed, rehearsal
from tuppence.services.alerts import NoAlerts
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models

# The cap allows this much for each situation. A byte counts as a token, as when a call is reserved.
CALLS = 2
CALLS_WITH_A_TOOL = 4
PREFIX_BYTES = 7000  # the instructions and the tools
QUESTION_BYTES = 2200  # for the decider
MOST_FAILURES = 3  # failed calls in a row, after which the model counts as down
HOPELESS = (Failure.BAD_KEY, Failure.NO_MONEY)


class Played(NamedTuple):
    situation: Situation
    outcome: Outcome

    @property
    def faults(self) -> list[str]:
        return faults(self.situation, self.outcome)


class CutShort(Exception):
    """The rest of the situations cannot be played, for the reason given."""


class Trial:
    """A model that is ready to be auditioned. Making one calls nothing."""

    def __init__(
        self,
        config: Config,
        situations: Sequence[Situation],
        talker: ModelSettings,
        decider: ModelSettings | None = None,
    ) -> None:
        """Without `decider` the talker decides too. Raises `OwnerError` for an unusable model."""
        self.model = talker.model
        self.decider = decider.model if decider else None
        self.situations = situations
        roles = ModelRoles(main=talker, decider=decider)
        media = config.settings.media.model_copy(update={"mode": "off"})
        self._config = changed(rehearsal(config), models=roles, media=media)
        self._roster = build_roster(self._config.settings, config.secrets)
        persona = config.persona(config.settings.bots[0].persona)
        allowed = sum(_allowance(self._roster, each, persona) for each in situations)
        self.cap = math.ceil(allowed * 100) / 100  # dollars

    async def play(self) -> AsyncIterator[Played]:
        """Plays each situation. Raises `CutShort` if the model is down or the cap is reached."""
        with self.candidate() as (candidate, db):
            async for played in play_all(self._config, candidate, db, self.situations):
                yield played

    @contextmanager
    def candidate(self) -> Iterator[tuple[Candidate, Database]]:
        """The model under its cap, with the ledger that enforces it."""
        budget = BudgetSettings(daily=self.cap, monthly=self.cap)
        settings = changed(self._config, budget=budget).settings
        with closing(Database(None)) as db:
            chats = Chats(db, settings)
            caps = _CapsWithoutMidnight(db, settings, chats)
            reserving = Budget(db, chats, caps, time.time)
            models = Models(self._roster, db, chats, caps, reserving, NoAlerts(), time.time)
            yield Candidate(self._roster.main, self._roster.decider, models), db


class _CapsWithoutMidnight(Caps):
    """A new day must not renew an audition's money."""

    def day(self, at: float) -> str:
        return "2000-01-01"


async def play_all(
    config: Config, candidate: Candidate, db: Database, situations: Sequence[Situation]
) -> AsyncIterator[Played]:
    """Plays situations one by one. `db` is the candidate's ledger. Raises `CutShort`."""
    failures = 0
    for situation in situations:
        spent = ledger.spent(db, ledger.DEPLOYMENT, "")
        outcome, failure = await play(config, candidate, situation)
        outcome.dollars = ledger.spent(db, ledger.DEPLOYMENT, "") - spent
        yield Played(situation, outcome)
        failures = failures + 1 if failure else 0
        may_pass = isinstance(failure, ModelError) and failure.kind not in HOPELESS
        if failure and (failures >= MOST_FAILURES or not may_pass):
            raise CutShort(outcome.trouble)


def _allowance(roster: Roster, situation: Situation, persona: str) -> float:
    if situation.is_for_decider:
        return CALLS * _dearest(roster.decider, QUESTION_BYTES, roster.decider.max_output)
    talk = sum(at_most(f"000 {line.who}: {line.text}\n") for line in situation.lines())
    prompt = PREFIX_BYTES + at_most(persona) + talk
    calls = CALLS_WITH_A_TOOL if situation.needs_tool else CALLS
    return calls * _dearest(roster.main, prompt, roster.main.output_limit(OUTPUT_TOKENS))


def _dearest(model: Metered, prompt: int, output: int) -> float:
    price = model.price(time.time(), prompt)
    usages = Usage(fresh=prompt, output=output), Usage(written=prompt, output=output)
    return max(map(price.of, usages))
