"""Finds the chats in an export. One pass lists them, and a second streams their messages."""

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
"""Is called with the bytes read so far, and the file's size."""

AS_JSON = "export again from Telegram Desktop, with the format set to JSON"
# The ijson prefixes at which chats are found: a lone chat, then those of a whole account.
CHAT_PREFIXES = ("", "chats.list.item.", "left_chats.list.item.")
# The paths that outline an export, each as its chat's prefix and its key. The chat's own key is "".
WATCHED = {
    (prefix + key).removesuffix("."): (prefix, key)
    for prefix in CHAT_PREFIXES
    for key in ("", "name", "type", "id", "messages", "messages.item")
}


@dataclass(frozen=True)
class ExportedChat:
    name: str
    id: int | None  # as the Bot API writes it; old exports have none
    alone: bool  # the file holds this chat, not a whole account
    entries: Iterator[Entry]

    def __str__(self) -> str:
        return f"{self.name} ({self.id or 'no id'})"

    def messages(self, zone: tzinfo, chat: int | None = None) -> Iterator[Message]:
        """Yields what was said, as messages of `chat` with the export's own ids.

        Read an export's chats in their order. `zone` is for old exports, whose dates name none.
        """
        return to_messages(self.entries, chat or self.id or 0, zone)


def read_export(path: Path, progress: Progress = lambda done, size: None) -> list[ExportedChat]:
    """Lists the chats of a `result.json`, or of its folder. Raises only `OwnerError`."""
    if path.is_dir():
        if (path / "messages.html").exists() or (path / "export_results.html").exists():
            raise OwnerError(f"{path} is an HTML export; {AS_JSON}.")
        path /= "result.json"
    parse = partial(_parse, path, progress)
    # All chats under a prefix share one stream of entries, and each takes its own stretch of it.
    streams = {
        prefix: enumerate(parse(partial(ijson.items, prefix=f"{prefix}messages.item")))
        for prefix in CHAT_PREFIXES
    }
    passed = dict.fromkeys(CHAT_PREFIXES, 0)
    chats = []
    for prefix, header, size in _outline(parse(ijson.parse)):
        entries = islice(_onwards(streams[prefix], passed[prefix]), size)
        name = str(header.get("name") or "(no name)")
        chats.append(ExportedChat(name, _chat_id(header), alone=not prefix, entries=entries))
        passed[prefix] += size or 0
    if not chats:
        raise OwnerError(f"{path} holds no Telegram chats; {AS_JSON}.")
    return chats


def _outline(events: Iterator[tuple[str, str, Any]]) -> Iterator[tuple[str, Entry, int | None]]:
    """Yields each chat's place, fields and size, from the parser's events. A lone one has None."""
    header: Entry = {}
    size = 0
    for path, event, value in events:
        if event == "map_key" or path not in WATCHED:
            continue
        match WATCHED[path], event:
            case (_, "messages.item"), _:
                size += event not in ("end_map", "end_array")
            case ("", "messages"), "start_array" if header.keys() >= {"type", "id"}:
                yield "", header, None
                return
            case (prefix, ""), "end_map":
                if "messages" in header:
                    yield prefix, header, size
                header = {}
                size = 0
            case (_, key), _:
                header[key] = value


def _onwards(entries: Iterator[tuple[int, Entry]], first: int) -> Iterator[Entry]:
    return (entry for number, entry in entries if number >= first)


def _chat_id(header: Entry) -> int | None:
    kind = str(header.get("type") or "")
    bare = str(header.get("id")).removesuffix(".0")
    if not kind or not bare.isdecimal():
        return None
    if kind.endswith(("_supergroup", "_channel")):
        return marked_id("channel", int(bare))
    return marked_id("chat" if kind == "private_group" else "user", int(bare))


def _parse(path: Path, progress: Progress, parser: Callable[..., Iterator[Any]]) -> Iterator[Any]:
    """Runs an ijson parser over the file, and explains whatever goes wrong."""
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
        # Only the first sentence: the rest quotes the file.
        cause = re.split(r"\.|\n|\\n", str(error).removeprefix("b'"))[0]
        raise OwnerError(f"{path} is not valid JSON ({cause}); {AS_JSON}.") from None


def _chunks(path: Path, progress: Progress) -> Generator[bytes, None, None]:
    """Yields the file in pieces, as valid JSON in UTF-8."""
    with path.open("rb") as file:
        if file.peek().lstrip().startswith(b"<"):
            raise OwnerError(f"{path} is an HTML export; {AS_JSON}.")
        decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)))()
        while chunk := file.read(1 << 16):
            text = decoder.decode(chunk)
            while text.endswith("\\") and (chunk := file.read(1)):  # No escape is cut in two.
                text += decoder.decode(chunk)
            progress(file.tell(), path.stat().st_size)
            # Telegram Desktop writes a control character as \x01, which JSON spells \u0001.
            pieces = (piece.replace(r"\x", r"\u00") for piece in text.split(r"\\"))
            yield r"\\".join(pieces).encode()
