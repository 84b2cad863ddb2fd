"""Reads a message's text, mentions and command from its entities or its rich blocks."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tuppence.core.messenger import Command
from tuppence.telegram.utf16 import narrow, widen

Json = dict[str, Any]

NOT_PROSE = {
    "url",
    "text_link",
    "email",
    "email_address",
    "mention",
    "text_mention",
    "bot_command",
    "code",
    "pre",
}
RICH_MEDIA = {"photo", "video", "animation", "audio", "voice_note", "map"}
RICH_FIELDS = (
    *("label", "summary", "text", "alternative_text", "expression"),
    *("blocks", "items", "cells", "caption", "credit"),
)


class Words(NamedTuple):
    text: str
    prose: str = ""
    mentions: frozenset[str | int] = frozenset()
    command: Command | None = None


def read_words(message: Json) -> Words:
    if "rich_message" in message:
        text, entities = _flatten(message["rich_message"])
    else:
        text = widen(message.get("text") or message.get("caption") or "")
        entities = message.get("entities") or message.get("caption_entities") or []
    prose = ""
    position = 0
    command = None
    mentions: set[str | int] = set()
    not_prose = [each for each in entities if each["type"] in NOT_PROSE]
    for entity in sorted(not_prose, key=lambda each: each["offset"]):
        start = entity["offset"]
        stop = start + entity["length"]
        prose += text[position:start] + " "
        position = max(position, stop)
        marked = narrow(text[start:stop]).lower()
        if entity["type"] == "mention":
            mentions.add(entity.get("username", marked).lower().removeprefix("@"))
        elif entity["type"] == "text_mention":
            mentions.add(entity["user"].get("username", "").lower() or int(entity["user"]["id"]))
        elif entity["type"] == "bot_command" and start == 0:
            name, _, bot = marked.removeprefix("/").partition("@")
            command = Command(name, bot or None, narrow(text[stop:]).strip())
    return Words(
        _spell_out_links(text, entities),
        narrow(prose + text[position:]),
        frozenset(mentions),
        command,
    )


def _spell_out_links(text: str, entities: Sequence[Json]) -> str:
    """Writes each link's hidden address after its label."""
    links = sorted(
        (each["offset"] + each["length"], each["url"]) for each in entities if each.get("url")
    )
    for stop, url in reversed(links):
        if not text.endswith(url, 0, stop):
            text = f"{text[:stop]} ({url}){text[stop:]}"
    return narrow(text)


def _flatten(rich: Json) -> tuple[str, list[Json]]:
    """Turns a rich message into wide text and entities, like those of any other."""
    text = ""
    entities = []
    for piece, node in _pieces(rich):
        piece = widen(piece)
        if node:
            entities.append(node | {"offset": len(text), "length": len(piece)})
        text += piece
    return text, entities


def _pieces(node: object, separator: str = "") -> Iterator[tuple[str, Json | None]]:
    """Yields the runs of text under a node, also of a type that we do not know.

    A run that is not prose, such as a link, comes with its node.
    """
    if isinstance(node, str):
        yield node, None
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield separator if index else "", None
            # A list among lines is a table's row.
            yield from _pieces(child, " | " if separator else "")
    elif isinstance(node, dict) and node.get("type") in NOT_PROSE:
        yield "".join(piece for piece, _ in _pieces(node.get("text"))), node
    elif isinstance(node, dict):
        if is_media := node.get("type") in RICH_MEDIA:
            yield f"[{node['type']}]", {"type": "code"}  # Our word, so no prose of the sender's.
        for index, field in enumerate(field for field in RICH_FIELDS if node.get(field)):
            yield " " if index or is_media else "", None
            yield from _pieces(node[field], "\n" if field in ("blocks", "items", "cells") else "")
