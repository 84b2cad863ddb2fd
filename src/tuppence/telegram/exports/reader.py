"""Finding the chats in an export. One pass lists them, a second reads them, and memory holds one message at a time."""

import codecs
import inspect
import json
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import ijson

from tuppence.core.chat import Message
from tuppence.core.errors import OwnerError
from tuppence.telegram.exports.entries import Entry, marked_id, to_messages

Progress = Callable[[int, int], object]
"""Hears the bytes read so far, and the file's size."""

AS_JSON = "export again from Telegram Desktop, with the format set to JSON"
SHELVES = (
    "",
    "chats.list.item.",
    "left_chats.list.item.",
)  # where ijson finds a lone chat, and an account's
WATCHED = {
    shelf + key: (shelf, key)
    for shelf in SHELVES
    for key in ("name", "type", "id", "messages", "messages.item")
}
WATCHED |= {shelf.removesuffix("."): (shelf, "") for shelf in SHELVES}


@dataclass(frozen=True)
class ExportedChat:
    name: str
    id: int | None  # as the Bot API writes it; old exports have none
    alone: bool  # the file holds this chat, not a whole account
    entries: Iterator[Entry]

    def __str__(self) -> str:
        return f"{self.name} ({self.id or 'no id'})"

    def messages(self, zone: tzinfo, chat: int | None = None) -> Iterator[Message]:
        """What was said, as messages of `chat`, with the export's own ids. Read an export's chats in their order.

        `zone` is for old exports, whose dates name none.
        """
        return to_messages(self.entries, chat or self.id or 0, zone)


def read_export(path: Path, progress: Progress = lambda done, size: None) -> list[ExportedChat]:
    """The chats of a `result.json`, or of the folder that holds one. Whatever is wrong with it is an OwnerError."""
    if path.is_dir():
        if (path / "messages.html").exists() or (path / "export_results.html").exists():
            raise OwnerError(f"{path} is an HTML export; {AS_JSON}.")
        path /= "result.json"
    parse, chats, passed = partial(_parse, path, progress), [], dict.fromkeys(SHELVES, 0)
    entries = {
        shelf: enumerate(parse(partial(ijson.items, prefix=f"{shelf}messages.item")))
        for shelf in SHELVES
    }
    for shelf, header, count in _outline(parse(ijson.parse)):
        own = islice(_onwards(entries[shelf], passed[shelf]), count)
        chats.append(
            ExportedChat(str(header.get("name") or "(no name)"), _id(header), not shelf, own)
        )
        passed[shelf] += count or 0
    if not chats:
        raise OwnerError(f"{path} holds no Telegram chats; {AS_JSON}.")
    return chats


def _outline(
    events: Iterator[tuple[str, str, Any]],
) -> Iterator[tuple[str, dict[str, Any], int | None]]:
    """Each chat's shelf, its fields and the number of its entries. A lone chat's need no counting."""
    header, count = dict[str, Any](), 0
    for prefix, event, value in events:
        if event == "map_key" or prefix not in WATCHED:
            continue
        match WATCHED[prefix], event:
            case (_, "messages.item"), _:
                count += event not in ("end_map", "end_array")
            case ("", "messages"), "start_array" if header.keys() >= {"type", "id"}:
                yield "", header, None
                return
            case (shelf, ""), "end_map":
                if "messages" in header:
                    yield shelf, header, count
                header, count = {}, 0
            case (_, key), _:
                header[key] = value


def _onwards(entries: Iterator[tuple[int, Entry]], first: int) -> Iterator[Entry]:
    return (entry for number, entry in entries if number >= first)


def _id(header: dict[str, Any]) -> int | None:
    kind, bare = str(header.get("type")), str(header.get("id")).removesuffix(".0")
    peer = (
        "channel"
        if kind.endswith(("_supergroup", "_channel"))
        else "chat"
        if kind == "private_group"
        else "user"
    )
    return marked_id(peer, int(bare)) if header.get("type") and bare.isdecimal() else None


def _parse(path: Path, progress: Progress, parser: Callable[..., Iterator[Any]]) -> Iterator[Any]:
    chunks = _chunks(path, progress)
    try:
        yield from parser(ijson.from_iter(chunks), use_float=True)
    except OSError as error:
        raise OwnerError(
            f"{path} cannot be read ({error.strerror}); name an export's result.json."
        ) from None
    except UnicodeError:
        raise OwnerError(
            f"{path} is not Unicode text; unpack it if it is packed, or save it as UTF-8."
        ) from None
    except ijson.JSONError as error:
        if inspect.getgeneratorstate(chunks) == inspect.GEN_CLOSED:  # The parser wanted more.
            raise OwnerError(
                f"{path} is cut off; let the export finish, or copy the file again."
            ) from None
        cause = re.split(r"\.|\n|\\n", str(error).removeprefix("b'"))[
            0
        ]  # The rest quotes the file.
        raise OwnerError(f"{path} is not valid JSON ({cause}); {AS_JSON}.") from None


def _chunks(path: Path, progress: Progress) -> Generator[bytes, None, None]:
    with path.open("rb") as file:
        size, done = path.stat().st_size, 0
        decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)))()
        while chunk := file.read(1 << 16):
            text = decoder.decode(chunk)
            if not done and text.lstrip().startswith("<"):
                raise OwnerError(f"{path} is an HTML export; {AS_JSON}.")
            progress(done := done + len(chunk), size)
            yield text.encode()
