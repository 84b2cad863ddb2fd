"""What a chat sees of a task: one message that shows its progress, and then its result.

No model is called for either.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tuppence.archive import ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.talk import chats
from tuppence.archive.work import posts, results
from tuppence.archive.work.posts import Post
from tuppence.archive.work.tasks import CatchUpCause, Task
from tuppence.bot.catchup.reports import buttons_under
from tuppence.bot.tools.posting import MOST_FILES, read_upload
from tuppence.context.tokens import CUT, clip
from tuppence.core.background import Background
from tuppence.core.chat import DAY, MINUTE, Clock, ConversationId, IdRange
from tuppence.core.errors import ToolFailure
from tuppence.core.log import log
from tuppence.core.messenger import File, Part, TextFile, Upload
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.workspace import Workspaces

PROGRESS_INTERVAL = MINUTE
RESULT_LIFETIME = DAY
OPENING_TOKENS = 150  # of a result that comes as a file
WORK_PATH = re.compile(r"(?<=`)/work/[^`\n]+(?=`)|(?<![\w/])/work/[\w./-]*\.[A-Za-z0-9]+")


@dataclass(frozen=True)
class TaskPosts:
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    workspaces: Workspaces | None
    background: Background
    clock: Clock

    # Progress

    async def show_progress(self, task: Task, work: asyncio.Task[None]) -> None:
        """Posts one message after a minute, and edits it every minute until the work is over."""
        while task.cause is not CatchUpCause.SCHEDULE:  # Nobody is waiting for that.
            await asyncio.wait([work], timeout=PROGRESS_INTERVAL)
            if work.done():
                break
            self._show(task, "task-progress")
        if posts.exists(self.db, f"progress {task.turn}"):
            await self.outbox.drain(self._where(task))  # The message may still be on its way.
            self._show(task, "task-over")

    def _show(self, task: Task, phrase: str) -> None:
        minutes = max(1, round((self.clock() - task.started) / MINUTE))
        steps = ledger.calls_in_turn(self.db, task.turn, CallPurpose.TASK)
        text = self.chats.phrase(task.chat, phrase, minutes=minutes, steps=steps)
        key = f"progress {task.turn}"
        if not (receipt := posts.receipt(self.db, key)):
            self._tell(task, key, text)
        # Ids from before a migration are negative, and mean nothing to Telegram.
        elif (shown := max(receipt.messages, default=0)) > 0:
            self._tell(task, f"{key} {phrase} {minutes}", text, replaces=shown)

    def _tell(self, task: Task, key: str, text: str, replaces: int | None = None) -> None:
        """Posts a notice about a task, if the bot may speak there."""
        conversation = self.chats.current(self._where(task))
        request = task.message if conversation == task.conversation else None
        if replaces or not self.chats.blocked_reason(conversation):
            with suppress(StorageError):
                self.outbox.notify(
                    key, conversation, text, request, only_for=task.only_for, replaces=replaces
                )

    def _where(self, task: Task) -> ConversationId:
        owner = task.owners_chat
        return ConversationId(self.bots.first.id, owner) if owner else task.conversation

    # The result

    async def restore_files(self) -> None:
        """Reads again the files that still waited at the last stop. The outbox stores none."""
        for key, bot, chat, text in results.with_waiting_files(self.db):
            self.outbox.restore(key, await self.files_in(text, bot, chat))

    async def files_in(self, text: str, bot: int, chat: int) -> list[Upload]:
        """The files of the chat's workspace that a result names and that can be sent."""
        is_served = bot in self.bots and chat in self.chats
        if not (self.workspaces and is_served and "workspace" in self.chats[chat].tools):
            return []
        slot = chats.state(self.db, self.chats.current_id(chat)).slot
        found: list[File] = []
        for path in list(dict.fromkeys(WORK_PATH.findall(text)))[:MOST_FILES]:
            try:
                if (file := await read_upload(self.workspaces, slot, path, found)).content:
                    found.append(file)
            except ToolFailure as failure:
                log.warning("chat %s: a task's file is not sent: %s", chat, failure)
        return await asyncio.to_thread(self.bots[bot].messenger.pack, found)

    def post_result(
        self, task: Task, text: str, sources: IdRange | None, files: Sequence[Upload]
    ) -> None:
        """Stores a result, within the caller's transaction, and posts it in the background."""
        key = results.key_of(task.turn)
        parts = self._parts(task, text)
        # No model sees the answer to a command, and only one post can stand for a result.
        is_command = task.is_report or task.cause is CatchUpCause.COMMAND
        post = Post(
            key,
            self._where(task),
            parts,
            self.clock() + RESULT_LIFETIME,
            task.message,
            task.turn,
            notice=is_command or bool(task.catch_up and len(parts) > 1),
            member=task.member,
            outlasts_pause=True,
        )
        results.add(self.db, key, task, text, sources)
        self.outbox.enqueue(post)
        self.outbox.enqueue(replace(post, key=results.files_key(key), parts=files))
        self.background.spawn(self._deliver(task, post))

    def _parts(self, task: Task, text: str) -> Sequence[Part]:
        """One message if the text fits. Else its opening, and all of it as a file."""
        compose = self.bots[task.bot].messenger.compose
        whole = compose(text, markdown=True)
        if task.is_report:
            whole[-1] = replace(whole[-1], buttons=buttons_under(task, self.chats))
            return [replace(part, is_silent=True) for part in whole]
        if task.catch_up or len(whole) == 1:  # In a file a catch-up would lose its links.
            return [replace(part, only_for=task.only_for) for part in whole]
        opening = clip(text, OPENING_TOKENS).replace(CUT, "…")
        return [*compose(opening, markdown=True)[:1], TextFile(results.FILE_NAME, text)]

    async def _deliver(self, task: Task, post: Post) -> None:
        receipt = await self.outbox.deliver(post)
        whole = results.text(self.db, post.key)
        with suppress(StorageError):
            results.remove_unposted(self.db)
        if not receipt.problem:
            return
        if whole is None:
            self._tell(task, f"void {post.key}", self.chats.phrase(task.chat, "task-void"))
        elif receipt.went_out and isinstance(post.parts[-1], TextFile):  # The chat takes no files.
            self._tell(task, f"whole {post.key}", whole)
