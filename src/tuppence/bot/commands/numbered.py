"""The numbered lists that `/remember` and `/lore` show, and from which they remove by number."""

from collections.abc import Iterable


def numbered(texts: Iterable[str]) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))


def picked(ids: Iterable[int], choice: str | None) -> list[int]:
    """The ids that `choice` names. It is a number of the list, or "all"."""
    return [id for number, id in enumerate(ids, 1) if choice in (str(number), "all")]
