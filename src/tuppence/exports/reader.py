"""Finding the chats in an export. Memory holds one message at a time, and what is not asked for is never built."""

import codecs
import inspect
import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import ijson

from tuppence.chat import Message
from tuppence.errors import OwnerError
from tuppence.exports.entries import Entry, marked_id, to_messages

Events = Iterator[tuple[str, Any]]
Progress = Callable[[int, int], object]
"""Hears the bytes read so far, and the file's size."""

AS_JSON = "export again from Telegram Desktop, with the format set to JSON"
DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


@dataclass(frozen=True)
class ExportedChat:
    name: str
    id: int | None  # as the Bot API writes it; old exports have none
    alone: bool  # the file holds this chat, not a whole account
    entries: Iterator[Entry]

    def messages(self, zone: tzinfo, chat: int | None = None) -> Iterator[Message]:
        """What was said, as messages of `chat`, with the export's own ids. Read them before taking the next chat.

        `zone` is for old exports, whose dates name none.
        """
        return to_messages(self.entries, chat or self.id or 0, zone)


def read_export(path: Path, progress: Progress = lambda done, size: None) -> Iterator[ExportedChat]:
    """The chats of a `result.json`, or of the folder that holds one. Whatever is wrong with it is an OwnerError."""
    if path.is_dir():
        if (path / "messages.html").exists() or (path / "export_results.html").exists():
            raise OwnerError(f"{path} is an HTML export; {AS_JSON}.")
        path /= "result.json"
    events = _parse(path, progress, ijson.basic_parse)
    chats = _chats(events, alone=True) if next(events)[0] == "start_map" else iter(())
    if not (first := next(chats, None)):
        raise OwnerError(f"{path} holds no Telegram chats; {AS_JSON}.")
    if first.alone:  # With no next chat to watch for, ijson can build the entries in C, twice as fast.
        yield replace(first, entries=_parse(path, progress, partial(ijson.items, prefix="messages.item")))
    else:
        yield first
        yield from chats
        next(events, None)  # Anything after the end, such as a second export, is an error and not silently lost.


def _chats(events: Events, *, alone: bool) -> Iterator[ExportedChat]:
    """Walks one object: a chat, an account, or an account's list of chats."""
    header: dict[str, Any] = {}
    for _, key in _inside(events):
        event, value = next(events)
        if event == "start_array" and key == "messages" and (not alone or header.keys() >= {"type", "id"}):
            unread = _inside(events)
            entries = (_build(*first, events) for first in unread)
            yield _chat(header, alone, entries)
            for event, _ in unread:
                _skip(event, events)
        elif event == "start_map" and key in ("chats", "left_chats"):
            yield from _chats(events, alone=False)
        elif event == "start_array" and key == "list":
            while next(events)[0] == "start_map":
                yield from _chats(events, alone=False)
        else:
            header[key] = value
            _skip(event, events)
    if alone and "messages" in header:  # They came before its id, as when an editor has sorted the keys.
        yield _chat(header, alone, iter(()))


def _chat(header: dict[str, Any], alone: bool, entries: Iterator[Entry]) -> ExportedChat:
    kind, bare = str(header.get("type")), str(header.get("id")).removesuffix(".0")
    peer = "channel" if kind.endswith(("_supergroup", "_channel")) else "chat" if kind == "private_group" else "user"
    id = marked_id(peer, int(bare)) if header.get("type") and bare.isdecimal() else None
    return ExportedChat(str(header.get("name") or "(no name)"), id, alone, entries)


def _inside(events: Events) -> Events:
    """The first event of each member of the open object or array. The caller takes the rest of each."""
    for first in events:
        if first[0] in ("end_map", "end_array"):
            return
        yield first


def _build(event: str, value: Any, events: Events) -> Any:
    """ijson's C builder cannot be told where to start and stop, and its Python one is several times slower."""
    if event == "start_array":
        return [_build(*first, events) for first in _inside(events)]
    if event != "start_map":
        return value
    members = {}
    for event, key in events:
        if event == "end_map":
            break
        event, value = next(events)
        members[key] = _build(event, value, events) if event in DEPTH else value
    return members


def _skip(event: str, events: Events) -> None:
    depth = DEPTH.get(event, 0)
    while depth:
        depth += DEPTH.get(next(events)[0], 0)


def _parse(path: Path, progress: Progress, parser: Callable[..., Iterator[Any]]) -> Iterator[Any]:
    chunks = _chunks(path, progress)
    try:
        yield from parser(ijson.from_iter(chunks), use_float=True)
    except OSError as error:
        raise OwnerError(f"{path} cannot be read ({error.strerror}); name an export's result.json.") from None
    except UnicodeError:
        raise OwnerError(f"{path} is not Unicode text; unpack it if it is packed, or save it as UTF-8.") from None
    except ijson.JSONError as error:
        if inspect.getgeneratorstate(chunks) == inspect.GEN_CLOSED:  # The parser wanted more.
            raise OwnerError(f"{path} is cut off; let the export finish, or copy the file again.") from None
        cause = str(error).removeprefix("b'").split(".")[0].splitlines()[0]  # The rest quotes the file.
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
