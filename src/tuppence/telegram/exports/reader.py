"""Finds the chats in an export. One pass lists them, and a second streams their messages."""

import codecs
import inspect
import json
import re
from collections import Counter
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
from tuppence.telegram.exports.entries import marked_id, to_messages
from tuppence.telegram.raw import Raw

Progress = Callable[[int, int], object]
"""Is called with the bytes read so far, and the file's size."""

AS_JSON = "export again from Telegram Desktop, with the format set to JSON"
# Where ijson finds a chat, or one of its parts: in the file of a lone chat, or of a whole account.
IN_CHAT = re.compile(r"((?:left_)?chats\.list\.item|)\.?(|name|type|id|messages|messages\.item)")


@dataclass(frozen=True)
class ExportedChat:
    name: str
    id: int | None  # as the Bot API writes it; old exports have none
    alone: bool  # the file holds this chat, not a whole account
    entries: Iterator[Raw]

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
    streams: dict[str, Iterator[tuple[int, Raw]]] = {}  # The chats in one place share theirs.
    chats = []
    for place, header, first, size in _outline(parse(ijson.parse)):
        items = partial(ijson.items, prefix=f"{place}.messages.item".lstrip("."), map_type=Raw)
        stream = streams.setdefault(place, enumerate(parse(items)))
        entries = islice(_onwards(stream, first), size)
        chats.append(ExportedChat(header.name or "(no name)", _chat_id(header), not place, entries))
    if not chats:
        raise OwnerError(f"{path} holds no Telegram chats; {AS_JSON}.")
    return chats


def _outline(events: Iterator[tuple[str, str, Any]]) -> Iterator[tuple[str, Raw, int, int | None]]:
    """Yields each chat's place and fields, where its messages begin there, and their number."""
    header = Raw()
    counts = Counter[str]()
    first = 0
    for path, event, value in events:
        if event == "map_key" or not (found := IN_CHAT.fullmatch(path)):
            continue
        place, key = found.groups()
        match key, event:
            case "messages.item", _:
                counts[place] += event not in ("end_map", "end_array")
            case "messages", "start_array" if not place and header.id and header.type:
                yield place, header, 0, None  # Nothing else has to be found in this file.
                return
            case "", "start_map":
                first = counts[place]
            case "", "end_map":
                if "messages" in header:
                    yield place, header, first, counts[place] - first
                header = Raw()
            case _:
                header[key] = value


def _onwards(entries: Iterator[tuple[int, Raw]], first: int) -> Iterator[Raw]:
    return (entry for number, entry in entries if number >= first)


def _chat_id(header: Raw) -> int | None:
    bare = str(header.id).removesuffix(".0")
    if not header.type or not bare.isdecimal():
        return None
    if header.type.endswith(("_supergroup", "_channel")):
        return marked_id("channel", int(bare))
    return marked_id("chat" if header.type == "private_group" else "user", int(bare))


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
