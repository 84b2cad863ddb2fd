"""One model's audition: what it may cost at most, and playing all its situations within that."""

import math
import time
from collections.abc import Callable, Sequence

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.config.files import Config
from tuppence.config.settings import BudgetSettings, ModelRoles
from tuppence.context.tokens import at_most
from tuppence.models.roster import build_roster
from tuppence.owner.offline.audition.contender import Contender
from tuppence.owner.offline.audition.performance import OUTPUT_TOKENS, Performance
from tuppence.owner.offline.audition.played import Played
from tuppence.owner.offline.audition.situation import Situation
from tuppence.owner.offline.rehearsal import changed, rehearsal
from tuppence.services.budget import Budget, WorstCase, dearest
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models

# The cap allows this much for each moment. A byte counts as a token, as when a call is reserved.
CALLS = 2
CALLS_WITH_A_TOOL = 4
PREFIX_BYTES = 7000  # the instructions and the tools
SMALL_TALK_BYTES = 50  # a line
QUESTION_BYTES = 2200  # for the decider
MOST_FAILURES = 3  # situations with a failed call, after which the rest are not played


class Trial:
    """A model that is ready to be auditioned. Making one calls nothing."""

    def __init__(self, config: Config, situations: Sequence[Situation], roles: ModelRoles) -> None:
        """Raises `OwnerError` for an unusable model."""
        self.situations = situations
        self.roles = roles
        self.played: list[Played] = []
        self.stopped: str | None = None  # why the rest were not
        self._config = changed(rehearsal(config), models=roles, media={"mode": "off"})
        self._roster = build_roster(self._config.settings, config.secrets)
        persona = at_most(config.persona(config.settings.bots[0].persona))
        allowed = sum(self._allowance(each, persona) for each in situations)
        self.cap = math.ceil(allowed * 100) / 100  # dollars

    async def play(self, on_progress: Callable[[str], object] = str) -> None:
        """Plays each situation, until the model is down or the cap is reached."""
        budget = BudgetSettings(daily=self.cap, monthly=self.cap)
        settings = changed(self._config, budget=budget).settings
        db = Database(None)
        chats = Chats(db, settings)
        caps = Caps(db, settings, chats)
        began = time.time()

        def clock() -> float:
            return began  # Midnight must not renew the money.

        models = Models(self._roster, db, chats, caps, Budget(db, chats, caps, clock), None, clock)
        contender = Contender(self._roster.main, models)
        for situation in self.situations:
            on_progress(f"{len(self.played)} of {len(self.situations)} played")
            spent = ledger.spent(db, ledger.DEPLOYMENT, "")
            played = await Performance(self._config, contender, situation).play()
            played.dollars = ledger.spent(db, ledger.DEPLOYMENT, "") - spent
            self.played.append(played)
            failures = sum(bool(each.failure) for each in self.played)
            if failures >= min(MOST_FAILURES, len(self.situations)):
                self.stopped = played.faults[0]
                return

    def _allowance(self, situation: Situation, persona: int) -> float:
        talker, decider = self._roster.main, self._roster.decider
        lines = situation.earlier + situation.new_lines
        talk = sum(line.small_talk * SMALL_TALK_BYTES + at_most(line.written) for line in lines)
        answer = WorstCase(PREFIX_BYTES + persona + talk, talker.output_limit(OUTPUT_TOKENS))
        talking = dearest(answer, talker, time.time())
        deciding = dearest(WorstCase(QUESTION_BYTES, decider.max_output), decider, time.time())
        calls = CALLS_WITH_A_TOOL if situation.needs_tool else CALLS
        return len(situation.moments) * (calls * talking + CALLS * deciding)
