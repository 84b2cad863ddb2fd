"""Tries a model or a persona before it is used. Nothing is posted, and no tool has an effect."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from tuppence.archive import messages
from tuppence.archive.changes import Change
from tuppence.archive.database import Database
from tuppence.archive.figures import past_answers
from tuppence.archive.figures.past_answers import PastAnswer
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.threads import SEARCHES, in_thread
from tuppence.bot.agent.loop import AgentLoop, Exchange, FollowUp, LoopLimits
from tuppence.bot.agent.transcript import MemoryTranscript
from tuppence.bot.console.keys import ALL, Keys
from tuppence.bot.console.live import Draft
from tuppence.bot.console.screens import Refusal, Words, shortened
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.bot.tools.send import send_tool
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import body
from tuppence.context.window import TokenLimits
from tuppence.core.chat import Clock, ConversationId, is_private
from tuppence.models.types import ChatModel, Failure, ModelError, Prompt, Request, Usage
from tuppence.services.caps import CapReached
from tuppence.services.models import PROBE, Models
from tuppence.services.reports.money import money
from tuppence.services.reports.monthly import MONTH, repriced

QUESTIONS = 5
EARLIER_MESSAGES = 30
EARLIER_TOKENS = 2000
MOST_CALLS = 3  # for one question
PROBE_OUTPUT = 100  # tokens
QUESTION_CHARACTERS = 120
ANSWER_CHARACTERS = 280
READ_ONLY = ("history",)
NOT_RUN = Output("This tool cannot run now. Answer as well as you can without it.")


class Hidden(Exception):
    """A message that the replay shows has been hidden meanwhile."""


@dataclass
class Replay:
    """A goal: the model's answer to one old question, which is kept and not posted."""

    context: ToolContext
    said: list[str] = field(default_factory=list)
    skipped: dict[str, None] = field(default_factory=dict)  # the tools that it asked for in vain
    _was_nudged: bool = False

    def tool_context(self) -> ToolContext:
        """The chat's tools as the model knows them, with their effects taken out."""
        tools = {
            name: tool if name in READ_ONLY else replace(tool, run=partial(self._stand_in, name))
            for name, tool in self.context.tools.items()
        }
        return replace(self.context, tools=tools)

    def follow_up(self, exchange: Exchange) -> FollowUp | None:
        if exchange.is_closing or not exchange.calls_left:
            return None
        if exchange.answer.calls:
            return FollowUp(prompts.LAST_CALL if exchange.calls_left == 1 else "")
        if self.said or self._was_nudged:
            return None
        self._was_nudged = True
        return FollowUp(prompts.nudge([], has_posted=False), "send")

    async def _stand_in(self, name: str, _: ToolContext, arguments: Mapping[str, Any]) -> Output:
        if name != "send":
            self.skipped[name] = None
            return NOT_RUN
        self.said += [str(arguments[part]) for part in ("text", "react") if arguments.get(part)]
        return Output("ok", effect=Effect.DONE)


class Character(NamedTuple):
    """How a bot would talk in a chat under the new settings."""

    model: ChatModel
    system: str


@dataclass(frozen=True)
class Trials:
    """Probes models and compares answers. The owner's private chat pays, and no group."""

    db: Database
    keys: Keys
    models: Models
    catalog: ToolCatalog
    clock: Clock

    async def probe(self, model: ChatModel, owner: int) -> None:
        """Makes one small request with a tool. Raises `CapReached` or `ModelError`."""
        tools = (send_tool(None, None).spec,)
        request = Request(PROBE, (Prompt("hello"),), PROBE_OUTPUT, tools)
        try:
            await self.models.ask(model, request, self._charge(owner))
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise

    def model_in(self, draft: Draft, scope: int) -> ChatModel:
        """The model that a change for this scope brings."""
        if scope in self.keys.bots:
            return draft.roster.talker(None, self.keys.bots[scope].settings.name)
        return draft.roster.talker(scope and self.keys.chats[scope].id, None)

    async def questions(self, change: Change) -> list[PastAnswer]:
        """The latest answered questions of one chat that the change would affect."""
        since = self.clock() - MONTH
        asked = await in_thread(
            SEARCHES, self.db, partial(past_answers.lately_addressed, since=since)
        )
        own = set(self.keys.keeping_their_own(change.key))
        reached = [(chat, bot) for chat, bot in asked if self._reaches(change, own, chat, bot)]
        reached.sort(key=lambda pair: self.keys.chats.is_owners(pair[0]))  # Groups come first.
        for chat in dict.fromkeys(chat for chat, _ in reached):
            bots = {bot for where, bot in reached if where == chat}
            find = partial(past_answers.latest, chat=chat, bots=bots, since=since, most=QUESTIONS)
            if found := await in_thread(SEARCHES, self.db, find):
                return found
        raise Refusal("try-nothing")

    async def compare(self, draft: Draft, pasts: list[PastAnswer], owner: int, words: Words) -> str:
        """The old and the new answers. Raises `CapReached` or `ModelError` if it gets none."""
        pieces: list[str] = []
        spent = 0.0
        stop = ""
        for past in pasts:
            if spent >= self.keys.caps.per_turn:
                stop = words("try-stopped")
                break
            character = self._character(draft, ConversationId(past.bot, *past.question.place))
            replay, transcript = self._prepare(past, character, owner)
            try:
                with suppress(Hidden):
                    await self._run(replay, transcript, character.model)
                    transcript.check_current()
                    pieces.append(self._side_by_side(past, replay, transcript, character, words))
            except (CapReached, ModelError) as problem:
                if not pieces:
                    raise
                stop = words("try-stopped")
                if isinstance(problem, ModelError):
                    stop = words("try-failed", problem=problem.said)
                break
            finally:
                spent += transcript.dollars
        title = words("try-title", chat=self.keys.chats.title(pasts[0].question.chat))
        ending = words("try-ending", dollars=money(spent), messages=EARLIER_MESSAGES)
        return "\n\n".join(filter(None, [title, *pieces, stop, ending]))

    def _reaches(self, change: Change, own: set[int], chat: int, bot: int) -> bool:
        """Whether the change affects a bot in a chat. `own` have values of their own."""
        chats = self.keys.chats
        if chat not in chats or bot not in self.keys.bots:
            return False
        if chats.is_owners(chat) and chat != change.owner:
            return False
        if change.scope != ALL and change.scope not in self.keys.bots:
            return chat == chats.current_id(change.scope)
        reaches_bot = bot not in own if change.scope == ALL else bot == change.scope
        return reaches_bot and chats[chat].id not in own

    def _character(self, draft: Draft, conversation: ConversationId) -> Character:
        settings = draft.config.settings
        bots = self.keys.bots
        bot = settings.bots[bots.ids().index(conversation.bot)]
        listed = self.keys.chats[conversation.chat].id
        file = next((chat.persona for chat in settings.chats if chat.id == listed), None)
        persona = draft.personas[file or bot.persona]
        handle = bots[conversation.bot].messenger.me.username
        system = prompts.system(bot.name, bot.aliases, handle, persona, bots.others(conversation))
        return Character(draft.roster.talker(listed, bot.name), system)

    def _prepare(
        self, past: PastAnswer, character: Character, owner: int
    ) -> tuple[Replay, MemoryTranscript]:
        """The talk as it stood when the question was asked."""
        question = past.question
        chat = question.chat
        index = LineIndex()
        tools = self.catalog.tools(chat)
        conversation = ConversationId(past.bot, *question.place)
        context = self.catalog.context(Charge(CallPurpose.TRIAL, conversation), index, tools)
        talk = messages.newest(self.db, question.place, EARLIER_MESSAGES, before=question.id + 1)
        talk = prompts.fit(talk, min(EARLIER_TOKENS, character.model.window // 4))
        title = None if is_private(chat) else self.keys.chats.title(chat)
        start = prompts.Opening(title, "", talk, messages.parents(self.db, talk, index))
        opening = prompts.opening(index, context.reader, start, EARLIER_TOKENS)

        def check() -> None:
            if not messages.all_visible(self.db, chat, {question.id, *index.shown_after(0)}):
                raise Hidden

        transcript = MemoryTranscript(
            character.system, tools.values(), opening, f"trial{owner}", check
        )
        return Replay(replace(context, charge=self._charge(owner))), transcript

    async def _run(self, replay: Replay, transcript: MemoryTranscript, model: ChatModel) -> None:
        config = self.keys.config
        output = config.settings.turn.output_tokens
        tokens = TokenLimits.within(model.window, None, 0, output)
        limits = LoopLimits(MOST_CALLS, "turn.calls", output, tokens)
        await AgentLoop(self.models, config.secrets, model, transcript, replay, limits).run()

    def _side_by_side(
        self,
        past: PastAnswer,
        replay: Replay,
        transcript: MemoryTranscript,
        character: Character,
        words: Words,
    ) -> str:
        """Both answers. The new one is priced with the old one's context and cache."""
        old = past.traffic
        usage = Usage(0, old.usage.cached, old.usage.written, transcript.output)
        price = character.model.price(self.clock())
        new = shortened(" ".join(replay.said), ANSWER_CHARACTERS) or words("try-silent")
        if replay.skipped:
            new += words("try-skipped", tools=", ".join(replay.skipped))
        return words(
            "try-pair",
            name=past.question.sender.name,
            question=shortened(body(past.question), QUESTION_CHARACTERS),
            old=shortened(past.answer, ANSWER_CHARACTERS) or words("try-silent"),
            old_cost=money(old.dollars),
            new=new,
            new_cost=money(repriced(old._replace(calls=max(old.calls, 1), usage=usage), price)),
        )

    def _charge(self, owner: int) -> Charge:
        return Charge(CallPurpose.TRIAL, ConversationId(self.keys.bots.first.id, owner))
