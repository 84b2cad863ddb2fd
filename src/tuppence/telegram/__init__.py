"""The only package that knows the Bot API."""

import sys

# The Telegram library imports httpx, which loads its own command line if it can: 8 MB that a bot never uses.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
