"""Sorts the ledger's reasons for cache misses into the few that mean something to an owner."""

import re

# The first that fits is taken. `words` has a "miss-" and an "advice-" for each.
KINDS = {
    "quiet": "^expired$|cache had expired",
    "provider": "^provider$",
    "first": ": first$",
    "cheaper": "was cheaper|smaller than need be",
    "full": "window was full",
    "settings": "tools changed",
    "owner": "an owner sent",
    "cap": "for the cap",
    "refused": "provider refused|turn failed",
    "removed": "hidden|erased|edited out|removed|dropped|ignored|messages expired",
    "other": "",
}


def kind_of(miss: str) -> str:
    return next(kind for kind, pattern in KINDS.items() if re.search(pattern, miss))
