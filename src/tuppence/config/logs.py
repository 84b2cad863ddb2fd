"""Sets up the log: one readable line for each event, with no secret in it."""

import logging

from tuppence.config.secrets import Secrets


class RedactingFormatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.redact(super().format(record))


def configure(level: str, secrets: Secrets) -> None:
    """Logs to standard error. Libraries stay at warnings: below that they log whole requests."""
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    set_level(level)


def set_level(level: str) -> None:
    logging.getLogger("tuppence").setLevel(level.upper())
