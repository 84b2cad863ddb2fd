"""Private messages to the owners about what needs their attention."""

import logging
from typing import Protocol

from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.core.chat import ConversationId
from tuppence.services.bots import Bots
from tuppence.services.outbox import Outbox

log = logging.getLogger(__name__)


class Alerts(Protocol):
    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        """Sends the phrase `key`, unless the event named by `once` was told already."""


class OwnerAlerts:
    """Alerts for a running bot. They go to the log too."""

    def __init__(self, config: Config, bots: Bots, outbox: Outbox) -> None:
        self._config = config
        self._bots = bots
        self._outbox = outbox
        self._told: set[str] = set()

    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        if once in self._told:
            return
        settings = self._config.settings
        text = phrase(settings.defaults.language, key, **blanks)
        log.warning("%s", text)
        for owner in settings.telegram.owners:
            private_chat = ConversationId(self._bots.first.id, owner)
            self._outbox.notify(f"alert {owner} {once}", private_chat, text)
        self._told.add(once)


class NoAlerts:
    """For shell commands, which show each failure to the owner themselves."""

    def tell(self, once: str, key: str, /, **blanks: object) -> None:
        pass
