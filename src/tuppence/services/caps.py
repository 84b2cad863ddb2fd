"""The caps in force, and how much of each is spent."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive import ledger, turns
from tuppence.archive.database import Database
from tuppence.archive.ledger import DEPLOYMENT, Charge
from tuppence.config.settings import Settings
from tuppence.core.chat import HOUR
from tuppence.services.chats import Chats


@dataclass
class CapReached(Exception):
    kind: Literal["daily", "monthly", "member", "turn", "calls"]
    setting: str  # as the owner would look it up
    period: str = ""  # the day or month that is used up

    @property
    def is_shared(self) -> bool:
        return self.kind in ("daily", "monthly")

    def __str__(self) -> str:
        return f"{self.setting} is reached"


class Cap(NamedTuple):
    """One that is never passed."""

    kind: Literal["daily", "monthly"]
    setting: str
    period: str
    chat: int
    dollars: float
    spent: float


class Caps:
    def __init__(self, db: Database, settings: Settings, served: Chats) -> None:
        self._db, self._budget, self._served = db, settings.budget, served
        self._zone = ZoneInfo(settings.defaults.timezone)

    @property
    def per_turn(self) -> float:
        return _or(self._budget.per_turn, self._budget.per_member_hourly)

    @property
    def per_task(self) -> float:
        return _or(self._budget.per_task, self.per_turn)

    def current(self, charge: Charge) -> Charge:
        """A call begun for a group counts against the supergroup that it has become."""
        conversation = charge.conversation
        return charge._replace(
            conversation=conversation
            and conversation._replace(chat=self._served.current_id(conversation.chat))
        )

    def day(self, at: float) -> str:
        return datetime.fromtimestamp(at, self._zone).date().isoformat()

    def midnight(self, at: float) -> float:
        return (
            datetime.fromtimestamp(at, self._zone)
            .replace(hour=0, minute=0, second=0, microsecond=0)
            .timestamp()
        )

    def shared(self, chat: int | None, at: float) -> list[Cap]:
        """The deployment's month and day, then the chat's day."""
        budget, day = self._budget, self.day(at)
        month = day[:7]
        limits: list[tuple[Literal["daily", "monthly"], str, str, int, float]] = [
            (
                "monthly",
                "budget.monthly",
                month,
                DEPLOYMENT,
                _or(budget.monthly, 31 * budget.daily),
            ),
            ("daily", "budget.daily", day, DEPLOYMENT, budget.daily),
        ]
        if chat is not None:
            share = _or(budget.per_chat_daily, budget.daily / min(len(self._served), 2))
            dollars = _or(self._served[chat].daily, share)
            limits.append(
                (
                    "daily",
                    f"the daily cap of chat {chat}",
                    day,
                    self._served.current_id(chat),
                    dollars,
                )
            )
        return [
            Cap(
                kind,
                f"{name} (${dollars:g})",
                period,
                scope,
                dollars,
                ledger.spent(self._db, scope, period),
            )
            for kind, name, period, scope, dollars in limits
        ]

    def check_spent(self, charge: Charge, at: float) -> None:
        """A member's and a turn's caps count what is already spent."""
        turn_cap = _or(charge.turn_cap, self.per_turn)
        if charge.turn is not None and ledger.spent_in_turn(self._db, charge.turn) >= turn_cap:
            raise CapReached(
                "turn", "budget.per_turn" if charge.turn_cap is None else "budget.per_task"
            )
        if charge.member is not None and self._overspent(charge.member, at):
            raise CapReached("member", "budget.per_member_hourly")

    def may_ask(self, member: int, at: float) -> bool:
        asked_enough = turns.has_caused(
            self._db, member, at - HOUR, self._budget.replies_per_member_hourly
        )
        return not asked_enough and not self._overspent(member, at)

    def _overspent(self, member: int, at: float) -> bool:
        return ledger.has_spent(self._db, member, at - HOUR, self._budget.per_member_hourly)


def _or(dollars: float | None, default: float) -> float:
    return default if dollars is None else dollars
