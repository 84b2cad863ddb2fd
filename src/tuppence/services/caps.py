"""The caps in force, and how much of each is spent."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.ledger import DEPLOYMENT, Charge
from tuppence.config.settings import Settings
from tuppence.core.chat import HOUR
from tuppence.services.chats import Chats

TOP_UP = 1.0  # dollars

Period = Literal["daily", "monthly"]


@dataclass
class CapReached(Exception):
    kind: Literal[Period, "member", "turn", "calls"]
    setting: str  # as the owner would look it up
    period: str = ""  # the day or month that is used up
    member: int | None = None  # whose cap it is
    has_room: bool = False  # much of it is unspent, so a smaller request may fit
    chat: int = DEPLOYMENT  # whose cap it is, if it is a shared one
    dollars: float = 0  # how high that is

    @property
    def is_shared(self) -> bool:
        return self.kind in ("daily", "monthly")

    @property
    def name(self) -> str:
        """Its kind, or "chat" for a chat's own daily cap."""
        return self.kind if self.chat == DEPLOYMENT else "chat"

    @property
    def phrase(self) -> str:
        """The key of the words that tell members of it."""
        return f"capped-{'daily' if self.kind == 'calls' else self.kind}"

    def __str__(self) -> str:
        return f"{self.setting} is reached"


class Cap(NamedTuple):
    """A cap that everyone shares. Calls reserve against it, so it is never passed."""

    kind: Period
    setting: str
    period: str
    chat: int
    dollars: float
    spent: float


@dataclass
class Caps:
    _db: Database
    settings: Settings
    _chats: Chats

    @property
    def monthly(self) -> float:
        return _or(self.settings.budget.monthly, 31 * self.settings.budget.daily)

    @property
    def per_member(self) -> float:
        return self.settings.budget.per_member_hourly

    @property
    def per_turn(self) -> float:
        return _or(self.settings.budget.per_turn, self.per_member)

    @property
    def per_task(self) -> float:
        return _or(self.settings.budget.per_task, self.per_turn)

    def day(self, at: float) -> str:
        return f"{self._moment(at):%F}"

    def midnight(self, at: float) -> float:
        """When the day began."""
        return self._moment(at).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()

    def next_midnight(self, at: float) -> float:
        return self.midnight(self.midnight(at) + 26 * HOUR)  # A day may have 25 hours.

    def shared(self, chat: int | None, at: float) -> list[Cap]:
        """The deployment's monthly and daily caps, then the chat's daily cap."""
        day = self.day(at)
        month = day[:7]

        def cap(kind: Period, name: str, chat: int, dollars: float, top_ups: str = day) -> Cap:
            period = month if kind == "monthly" else day
            dollars += ledger.topped_up(self._db, top_ups, chat)
            spent = ledger.spent(self._db, chat, period)
            return Cap(kind, f"{name} (${dollars:g})", period, chat, dollars, spent)

        # The days' top-ups do not raise a monthly cap that the owner chose.
        top_ups = f"{month}*" if self.settings.budget.monthly is None else month
        caps = [
            cap("monthly", "budget.monthly", DEPLOYMENT, self.monthly, top_ups),
            cap("daily", "budget.daily", DEPLOYMENT, self.settings.budget.daily),
        ]
        if chat is not None:
            name = f"the daily cap of chat {chat}"
            caps.append(cap("daily", name, self._chats.current_id(chat), self.daily_of(chat)))
        return caps

    def daily_of(self, chat: int) -> float:
        """A chat's daily cap, without top-ups."""
        budget = self.settings.budget
        is_alone = self._chats.is_owners(chat) or len(self._chats.groups) < 2
        usual = _or(budget.per_chat_daily, budget.daily if is_alone else budget.daily / 2)
        return _or(self._chats[chat].daily, usual)

    def top_up(self, period: str, chat: int, alert: str) -> bool:
        """Adds to the month's cap, or to the day's of the chat and of all. Once for each alert."""
        return ledger.top_up(self._db, period, alert, self._chats.current_id(chat), TOP_UP)

    def check_spent(self, charge: Charge, at: float) -> None:
        """Raises `CapReached` if the turn, or a member who pays for it, has used up their cap."""
        turn_cap = _or(charge.turn_cap, self.per_turn)
        if charge.turn is not None and ledger.spent_in_turn(self._db, charge.turn) >= turn_cap:
            setting = "budget.per_turn" if charge.turn_cap is None else "budget.per_task"
            raise CapReached("turn", setting)
        for member in charge.payers:
            if self.left_for(member, at) <= 0:
                raise CapReached("member", "budget.per_member_hourly", member=member)

    def may_ask(self, member: int, at: float) -> bool:
        turns = ledger.turns_for_member(self._db, member, at - HOUR)
        return (
            turns < self.settings.budget.replies_per_member_hourly and self.left_for(member, at) > 0
        )

    def left_for(self, member: int, at: float) -> float:
        """The dollars that a member may still cause in this hour."""
        return self.per_member - ledger.spent_by_member(self._db, member, at - HOUR)

    def _moment(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, ZoneInfo(self.settings.defaults.timezone))


def _or(dollars: float | None, default: float) -> float:
    return default if dollars is None else dollars
