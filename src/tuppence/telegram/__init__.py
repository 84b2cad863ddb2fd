"""The only package that knows the Bot API."""

import sys

# The Telegram library imports httpx, which loads its own command line if it can: 4 MB and 40 ms
# that a bot never uses. The name is private, so httpx is pinned exactly.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
