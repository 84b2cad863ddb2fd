"""Private messages to the owners about what needs their attention."""

import hashlib
import logging
from collections.abc import Callable
from typing import Protocol

from tuppence.archive.ledger import DEPLOYMENT
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import ConversationId
from tuppence.core.messenger import Button
from tuppence.services.bots import Bots
from tuppence.services.caps import TOP_UP, CapReached
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.reports.money import money

log = logging.getLogger(__name__)

# These name a `model` that fails, and get a button to try it again.
RETRIED = ("alert-no money", "alert-bad key", "alert-rejected", "alert-transient")


class Alerts(Protocol):
    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        """Sends the phrase `key`, unless the event named by `once` was told already.

        A blank may be a function, which gives its words in the reader's language.
        """

    def tell_cap(self, cap: CapReached, chat: int) -> None:
        """Tells that a daily or monthly cap has stopped an answer in a chat."""


class OwnerAlerts:
    """Alerts for a running bot, each in its reader's language. They go to the log too."""

    def __init__(self, config: Config, chats: Chats, bots: Bots, outbox: Outbox) -> None:
        self._config = config
        self._chats = chats
        self._bots = bots
        self._outbox = outbox
        self._told: set[str] = set()

    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        def buttons(language: Language) -> list[Button]:
            data = f"retry {short_name(str(blanks.get('model')))}"
            return [Button(phrase(language, "button-retry"), data)] if key in RETRIED else []

        self._send(once, key, blanks, buttons)

    def tell_cap(self, cap: CapReached, chat: int) -> None:
        once = f"{cap.setting} {cap.period}"

        def buttons(language: Language) -> list[Button]:
            more = phrase(language, f"button-more {cap.kind}", dollars=f"${TOP_UP:g}")
            return [
                Button(more, f"more {cap.period} {chat} {short_name(once)}"),
                Button(phrase(language, "button-cap"), f"open {cap.chat} {cap.kind}"),
            ]

        key = f"alert-cap {cap.kind}" if cap.chat == DEPLOYMENT else "alert-cap chat"
        title = self._chats.title(chat)
        self._send(once, key, {"chat": title, "dollars": money(cap.dollars)}, buttons)

    def _send(
        self,
        once: str,
        key: str,
        blanks: dict[str, object],
        buttons: Callable[[Language], list[Button]],
    ) -> None:
        if once in self._told:
            return

        def text(language: Language) -> str:
            worded = {name: blank(language) for name, blank in blanks.items() if callable(blank)}
            return phrase(language, key, **blanks | worded)

        settings = self._config.settings
        log.warning("%s", " ".join(text(settings.defaults.language).split()))
        for owner in filter(self._chats.is_owners, settings.telegram.owners):
            language = self._chats[owner].language
            self._outbox.notify(
                f"alert {owner} {once}",
                ConversationId(self._bots.first.id, owner),
                text(language),
                buttons=tuple((button,) for button in buttons(language)),
            )
        self._told.add(once)


class NoAlerts:
    """For shell commands, which show each failure to the owner themselves."""

    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        pass

    def tell_cap(self, cap: CapReached, chat: int) -> None:
        pass


def short_name(text: str) -> str:
    """Stands for a text of any length in a button's data."""
    return hashlib.sha256(text.encode()).hexdigest()[:10]
