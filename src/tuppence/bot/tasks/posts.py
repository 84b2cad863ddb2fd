"""What a chat sees of a task: one message that shows its progress, and then its result.

No model is called for either.
"""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tuppence.archive import chats, ledger, posts, results
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.posts import Post
from tuppence.archive.results import Result
from tuppence.archive.tasks import CatchUpCause, Task
from tuppence.bot.tools.posting import MOST_FILES, read_upload
from tuppence.context.tokens import CUT, clip
from tuppence.core.background import Background
from tuppence.core.chat import DAY, MINUTE, Clock, IdRange
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import Edit, File, Part, Text, TextFile, Upload
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.workspace import Workspaces

log = logging.getLogger(__name__)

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

    async def show_progress(self, task: Task) -> None:
        """Posts one message after a minute, and edits it every minute until this is cancelled."""
        while True:
            await asyncio.sleep(PROGRESS_INTERVAL)
            conversation = self.chats.current(task.conversation)
            if self.chats.blocked_reason(conversation):
                continue
            steps = ledger.calls_in_turn(self.db, task.turn, CallPurpose.TASK)
            minutes = self._minutes(task)
            text = self.chats.phrase(task.chat, "task-progress", minutes=minutes, steps=steps)
            with suppress(StorageError):
                if posts.exists(self.db, _progress_key(task)):
                    self._edit_progress(task, text, f"at {minutes}", MINUTE)
                else:
                    request = task.message if conversation == task.conversation else None
                    key = _progress_key(task)
                    self.outbox.notify(key, conversation, text, request, only_for=_reader(task))

    async def end_progress(self, task: Task) -> None:
        """Makes the progress message, if there is one, say that the task is over."""
        if posts.exists(self.db, _progress_key(task)):
            await self.outbox.drain(task.conversation)  # The message may still be on its way.
            text = self.chats.phrase(task.chat, "task-over", minutes=self._minutes(task))
            with suppress(StorageError):
                self._edit_progress(task, text, "over", RESULT_LIFETIME)

    def _edit_progress(self, task: Task, text: str, stage: str, lifetime: float) -> None:
        key = _progress_key(task)
        receipt = posts.receipt(self.db, key)
        # Ids from before a migration are negative, and mean nothing to Telegram.
        if receipt and receipt.messages and receipt.messages[0] > 0:
            conversation = self.chats.current(task.conversation)
            parts = [Edit(receipt.messages[0], Text(text))]
            expires = self.clock() + lifetime
            self.outbox.enqueue(Post(f"{key} {stage}", conversation, parts, expires, notice=True))
            self.background.spawn(self.outbox.drain(conversation))

    def _minutes(self, task: Task) -> int:
        return max(1, round((self.clock() - task.started) / MINUTE))

    # The result

    async def files_named_in(self, text: str, task: Task) -> list[Upload]:
        """The files of the chat's workspace that a result names and that can be sent."""
        if task.catch_up or not self.workspaces or "workspace" not in self.chats[task.chat].tools:
            return []
        slot = chats.state(self.db, self.chats.current_id(task.chat)).slot
        found: list[File] = []
        for path in list(dict.fromkeys(WORK_PATH.findall(text)))[:MOST_FILES]:
            try:
                if (file := await read_upload(self.workspaces, slot, path, found)).content:
                    found.append(file)
            except ToolFailure as failure:
                log.warning("chat %s: a task's file is not sent: %s", task.chat, failure)
        return await asyncio.to_thread(self.bots[task.bot].messenger.pack, found)

    def post_result(
        self, task: Task, text: str, sources: IdRange | None, files: Sequence[Upload]
    ) -> None:
        """Stores a result, within the caller's transaction, and posts it in the background."""
        key = results.key_of(task.turn)
        expires = self.clock() + RESULT_LIFETIME
        parts = self._parts(task, text)
        post = Post(key, task.conversation, parts, expires, task.message, task.turn)
        # No model sees the answer to a command, and only one post can stand for a result.
        if task.catch_up and (task.catch_up.cause is CatchUpCause.COMMAND or len(parts) > 1):
            post = replace(post, notice=True)
        post = replace(post, member=task.member, outlasts_pause=True)
        results.remove_unposted(self.db)
        results.add(self.db, Result(key, task.chat, task.member, text, sources))
        self.outbox.enqueue(post)
        self.outbox.enqueue(replace(post, key=results.files_key(key), parts=files))
        self.background.spawn(self._deliver(post))

    def _parts(self, task: Task, text: str) -> Sequence[Part]:
        """One message if the text fits. Else its opening, and all of it as a file."""
        compose = self.bots[task.bot].messenger.compose
        if task.catch_up:  # In a file it would lose its links.
            return [replace(part, only_for=_reader(task)) for part in compose(text, markdown=True)]
        if len(whole := compose(text, markdown=True)) == 1:
            return whole
        opening = clip(text, OPENING_TOKENS).replace(CUT, "…")
        return [*compose(opening, markdown=True)[:1], TextFile(results.FILE_NAME, text)]

    async def _deliver(self, post: Post) -> None:
        receipt = await self.outbox.deliver(post)
        conversation = self.chats.current(post.conversation)
        request = post.reply_to if conversation == post.conversation else None
        whole = results.text(self.db, post.key)
        with suppress(StorageError):
            results.remove_unposted(self.db)
            if not receipt.problem or self.chats.blocked_reason(conversation):
                return
            if whole is None:
                void = self.chats.phrase(conversation.chat, "task-void")
                self.outbox.notify(f"void {post.key}", conversation, void, request)
            elif receipt.went_out and isinstance(post.parts[-1], TextFile):  # It takes no files.
                self.outbox.notify(f"whole {post.key}", conversation, whole, request)


def _reader(task: Task) -> int | None:
    """The one person for whom a task's posts are meant, if they are not for the whole chat."""
    return task.member if task.is_personal and task.member > 0 else None


def _progress_key(task: Task) -> str:
    return f"progress {task.turn}"
