"""Private messages to the owners about what needs their attention."""

from dataclasses import dataclass, field

from tuppence.archive.ledger import DEPLOYMENT
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import ConversationId
from tuppence.core.log import log
from tuppence.core.messenger import Button
from tuppence.core.texts import short_hash
from tuppence.services.bots import Bots
from tuppence.services.caps import TOP_UP, CapReached
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.reports.money import money

# These name a `model` that fails, and get a button to try it again.
RETRIED = ("alert-no money", "alert-bad key", "alert-rejected", "alert-transient")


@dataclass
class Alerts:
    """Each alert is in its reader's language, and goes to the log too."""

    config: Config
    chats: Chats
    bots: Bots
    outbox: Outbox
    _told: set[str] = field(default_factory=set)

    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        """Sends the phrase `key`, unless the event named by `once` was told already.

        A blank may be a function, which gives its words in the reader's language.
        """
        retry = {"button-retry": f"retry {short_hash(str(blanks.get('model')))}"}
        self._send(once, key, blanks, retry if key in RETRIED else {})

    def tell_cap(self, cap: CapReached, chat: int) -> None:
        """Tells that a daily or monthly cap has stopped an answer in a chat."""
        once = f"{cap.setting} {cap.period}"
        buttons = {
            f"button-more {cap.kind}": f"more {cap.period} {chat} {short_hash(once)}",
            "button-cap": f"open {cap.chat} {cap.kind}",
        }
        key = f"alert-cap {cap.kind if cap.chat == DEPLOYMENT else 'chat'}"
        self._send(
            once, key, {"chat": self.chats.title(chat), "dollars": money(cap.dollars)}, buttons
        )

    def _send(
        self, once: str, key: str, blanks: dict[str, object], buttons: dict[str, str]
    ) -> None:
        """`buttons` maps each one's phrase to its data."""
        if once in self._told:
            return

        def text(language: Language) -> str:
            worded = {name: blank(language) for name, blank in blanks.items() if callable(blank)}
            return phrase(language, key, **blanks | worded)

        settings = self.config.settings
        log.warning("%s", " ".join(text(settings.defaults.language).split()))
        for owner in filter(self.chats.is_owners, settings.telegram.owners):
            language = self.chats[owner].language
            keyboard = tuple(
                (Button(phrase(language, label, dollars=f"${TOP_UP:g}"), data),)
                for label, data in buttons.items()
            )
            to_owner = ConversationId(self.bots.first.id, owner)
            self.outbox.notify(f"alert {owner} {once}", to_owner, text(language), buttons=keyboard)
        self._told.add(once)
