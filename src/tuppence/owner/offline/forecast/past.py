"""A chat's past, from an export or a trace."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from tuppence.config.files import read_text
from tuppence.core.chat import DAY, Message, Sender
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.owner.offline.messenger import GROUP
from tuppence.telegram.exports.reader import ExportedChat, read_export

MOST_MESSAGES = 20_000
COMPARED_MESSAGES = 1500  # for each model of a table


class Past(NamedTuple):
    chat: int | None
    messages: list[Message]  # the newest
    total: int
    days: float  # that those fill
    earlier: Sequence[Message] = ()  # before those: the bot may read them, but they wake nobody

    def newest(self, most: int) -> "Past":
        """So many messages, with their share of the days. Less than a day counts as one."""
        kept = self.messages[-most:]
        days = max(self.days, 1) * len(kept) / len(self.messages)
        return Past(self.chat, kept, self.total, days, [*self.earlier, *self.messages[:-most]])


class TraceLine(BaseModel):
    id: int
    date: Annotated[int, Field(ge=0, lt=2**33)]
    user: str
    text: str
    reply_to: int | None = None


def read_past(path: Path, choice: str | None, zone: tzinfo, listed: Collection[int] = ()) -> Past:
    """Reads the newest messages of an export or a trace. Raises `OwnerError`.

    `choice` is a chat's name or id, for an export of a whole account. Without it, the export's only
    chat is taken, or the only one that is `listed`.
    """
    chat = None if path.suffix.lower() == ".jsonl" else _chosen(path, choice, listed)
    said = chat.messages(zone) if chat else read_trace(path)
    newest = deque(enumerate(said, 1), MOST_MESSAGES)
    if not newest:
        raise OwnerError(f"{path} holds no messages to replay; give a chat with some talk in it.")
    total, _ = newest[-1]
    kept = [message for _, message in newest]
    dates = [message.date for message in kept]
    return Past(chat.id if chat else None, kept, total, (max(dates) - min(dates)) / DAY)


def read_trace(path: Path) -> Iterator[Message]:
    """The messages of a trace. Speakers are numbered from 1, in order of appearance."""
    senders: dict[str, Sender] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = TraceLine.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"`{first['loc'][0]}`: {first['msg']}" if first["loc"] else "not a JSON object"
            raise OwnerError(
                f"Line {number} of {path} is wrong ({cause}); each line of a trace is "
                "an object with `id`, `date` in Unix seconds, `user` and `text`."
            ) from None
        sender = senders.setdefault(row.user, Sender(len(senders) + 1, row.user))
        yield Message(*GROUP, row.id, row.date, sender, row.text, row.reply_to)


def _chosen(path: Path, choice: str | None, listed: Collection[int]) -> ExportedChat:
    chats = read_export(path)
    if choice is None:
        meant = [chat for chat in chats if chat.id in listed] or chats
    else:
        meant = [chat for chat in chats if choice in (chat.name, str(chat.id))]
    if len(meant) == 1:
        return meant[0]
    listing = "".join(f"\n  {printable(str(chat))}" for chat in meant or chats)
    raise OwnerError(f"Choose a chat of {path} with --chat, by name or id:{listing}")
