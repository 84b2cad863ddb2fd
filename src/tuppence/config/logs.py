"""Sets up the log: one readable line for each event, with no secret in it."""

import logging

from tuppence.config.secrets import Secrets
from tuppence.core.log import log

LINE = "%(asctime)s %(levelname)-7s %(message)s"


def configure(level: str, secrets: Secrets) -> None:
    """Logs to standard error. Libraries stay at warnings: below that they log whole requests."""

    class RedactingFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return secrets.redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter(LINE, "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    set_level(level)


def set_level(level: str) -> None:
    log.setLevel(level.upper())
