"""The program's one log. Owners read it, so a line names a chat and not a module."""

import logging

log = logging.getLogger("tuppence")
