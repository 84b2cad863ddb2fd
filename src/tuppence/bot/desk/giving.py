"""Reads which document an admin means by a `/lore`: a file, an address or a good answer."""

import re
from pathlib import PurePath

from tuppence.archive.database import Database
from tuppence.archive.memory.documents import StoredDocument
from tuppence.archive.talk import messages
from tuppence.bot.commands.context import CommandContext
from tuppence.context.names import plain_name
from tuppence.core.chat import link_to

READ = re.compile(r"(?i)(?:(?:read|读取|讀取)\s*(https?://)?(\S+\.\S+)|read|读取|讀取)?")


def document_given(db: Database, context: CommandContext) -> StoredDocument | None:
    """A file counts whatever its caption says. Other words are lore, as are words in a reply."""
    message = context.message
    asked = READ.fullmatch(context.argument)
    if asked and not asked[2] and not message.media and (parent := context.parent):
        message = messages.get(db, context.chat, [parent.id]).get(parent.id, message)
    bot, chat, topic = context.conversation
    given = StoredDocument(chat, "", "", topic, bot, message.sender.id, message.id)
    if message.media and message.media.kind == "file" and context.file:
        label = message.media.label or str(message.id)
        return given._replace(
            source=f"📎 {label}", name=PurePath(label).stem, file_id=context.file.file_id
        )
    if asked and asked[2]:
        address = f"{asked[1] or 'https://'}{asked[2]}"
        return given._replace(source=address, name=address)
    if message is context.message:
        return None
    name = f"{plain_name(message.sender.name)}, {link_to(chat, message.id) or message.id}"
    return given._replace(source=f"💬 {name}", name=name, answer=message.id)
