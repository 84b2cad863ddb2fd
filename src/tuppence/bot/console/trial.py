"""Tries a model or a persona before it is used. Nothing is posted, and no tool has an effect.

The owner's private chat pays, and no group.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tuppence.archive.database import SEARCHES, Database, in_thread
from tuppence.archive.figures import past_answers
from tuppence.archive.figures.past_answers import PastAnswer
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.talk import messages
from tuppence.bot.agent.loop import AgentLoop, Exchange, FollowUp
from tuppence.bot.agent.transcript import Transcript
from tuppence.bot.console.dialog import ALL, Dialog, Refusal, shortened
from tuppence.bot.console.setting import Setting
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.send import send_tool
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import body
from tuppence.context.window import TokenLimits
from tuppence.core.chat import ConversationId, Message, is_private
from tuppence.models.types import ChatModel, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.reports.money import money
from tuppence.services.reports.monthly import MONTH, repriced

QUESTIONS = 5  # shown. As many earlier ones may take the place of those that are skipped.
EARLIER_MESSAGES = 30
EARLIER_TOKENS = 2000
MOST_CALLS = 3  # for one question
QUESTION_CHARACTERS = 120
ANSWER_CHARACTERS = 280
TYPED = 2**31 - 1  # the id of a question that the owner types: it comes after all the talk
NOT_RUN = Output("This tool cannot run now. Answer as well as you can without it.")


class Proposal(NamedTuple):
    """What is tried in place of what is in force."""

    persona: str = ""
    model: ChatModel | None = None


async def probe(dialog: Dialog, model: ChatModel) -> None:
    """Makes one small request with a tool. Raises `CapReached` or `ModelError`."""
    charge = Charge(CallPurpose.TRIAL, dialog.conversation)
    await dialog.app.models.probe(model, charge, tools=[send_tool(None, None).spec])


async def latest_questions(dialog: Dialog, setting: Setting) -> list[PastAnswer]:
    """The latest answered questions of one chat that a change would reach, oldest first."""
    since = dialog.app.clock() - MONTH
    reached = _reached(dialog, setting)

    def look_up(db: Database) -> list[PastAnswer]:
        groups_first = sorted(past_answers.lately_addressed(db, since), key=is_private)
        for chat in groups_first:
            if found := past_answers.latest(db, chat, reached.get(chat, ()), since, 2 * QUESTIONS):
                return found
        return []

    return await in_thread(SEARCHES, dialog.app.db, look_up)


def _reached(dialog: Dialog, setting: Setting) -> dict[int, list[int]]:
    """The bots that a change reaches in each chat. No other owner's private chat is among them."""
    app = dialog.app
    own = set(setting.overriders(dialog))
    reached = defaultdict(list)
    for chat in (*app.chats.groups, dialog.owner):
        for bot in app.bots.in_chat(chat):
            if dialog.scope in (ALL, chat, bot.id) and not own & {bot.id, app.chats[chat].id}:
                reached[chat].append(bot.id)
    return reached


class Replay:
    """A goal: a bot's answer to one question under the new settings. It is kept, not posted."""

    def __init__(self, dialog: Dialog, proposal: Proposal, bot: int, question: Message) -> None:
        self._app = app = dialog.app
        conversation = ConversationId(bot, *question.place)
        own = app.bots[bot].settings
        system = prompts.system(
            own.name,
            own.aliases,
            app.bots[bot].messenger.me.username,
            proposal.persona or app.bots.persona(conversation),
            app.bots.others(conversation),
        )
        self.model = proposal.model or app.models.talker(question.chat, bot)
        tools = {
            name: tool if name == "history" else replace(tool, run=partial(self._stand_in, tool))
            for name, tool in app.catalog.tools(question.chat).items()
        }
        context = app.catalog.context(Charge(CallPurpose.TRIAL, conversation), LineIndex(), tools)
        self._context = replace(context, charge=Charge(CallPurpose.TRIAL, dialog.conversation))
        self.transcript = Transcript.opened(
            system, tools.values(), self._opening(question), f"trial{dialog.owner}", self._check
        )
        self._silence = dialog.words("try-silent")
        self._said: list[str] = []
        self.needs_an_effect = False

    async def run(self) -> str:
        """What it would say. Raises `Refusal`, `CapReached` or `ModelError`."""
        output = self._app.config.settings.turn.output_tokens
        tokens = TokenLimits.within(self.model.window, None, 0, output)
        loop = AgentLoop(
            self._app.models, self.model, self.transcript, self._context, self.follow_up, tokens
        )
        await loop.run(MOST_CALLS, output)
        self._check()
        return " ".join(self._said) or self._silence

    def follow_up(self, exchange: Exchange) -> FollowUp | None:
        if exchange.is_closing or self.needs_an_effect or not exchange.calls_left:
            return None
        if exchange.answer.calls:
            return FollowUp(prompts.LAST_CALL if exchange.calls_left == 1 else "")
        return None if self._said else FollowUp(prompts.nudge([], has_posted=False), "send")

    async def _stand_in(self, tool: Tool, _: ToolContext, arguments: Mapping[str, Any]) -> Output:
        if tool.spec.name == "send":
            self._said.append(str(arguments.get("text") or arguments.get("react", "")))
            return Output("ok", effect=Effect.DONE)
        self.needs_an_effect |= tool.acts or tool.posts
        return NOT_RUN

    def _opening(self, question: Message) -> str:
        """The talk as it stood when the question was asked."""
        app = self._app
        index = self._context.line_index
        talk = [
            *messages.newest(app.db, question.place, EARLIER_MESSAGES - 1, before=question.id),
            question,
        ]
        shown = prompts.fit(talk, min(EARLIER_TOKENS, self.model.window // 4))
        title = None if is_private(question.chat) else app.chats.title(question.chat)
        start = prompts.Opening(title, "", shown, messages.parents(app.db, shown, index))
        return prompts.opening(index, self._context.reader, start, EARLIER_TOKENS)

    def _check(self) -> None:
        shown = set(self._context.line_index.shown_after(0)) - {TYPED}
        if not messages.all_visible(self._app.db, self._context.conversation.chat, shown):
            raise Refusal("try-hidden")


async def answer(typed: Message, setting: Setting, dialog: Dialog, proposal: Proposal) -> list[str]:
    """The answer to the owner's own question, as if it were asked in a chat that it reaches."""
    app = dialog.app
    if not (reached := _reached(dialog, setting)):
        raise Refusal("try-nowhere")
    chat, [bot, *_] = next(iter(reached.items()))
    text = f"@{app.bots[bot].messenger.me.username} {typed.text}"
    question = replace(typed, chat=chat, id=TYPED, text=text, reply_to=None)
    replay = Replay(dialog, proposal, bot, question)
    answer = await replay.run()
    cost = money(replay.transcript.dollars)
    return [dialog.words("try-answer", chat=app.chats.title(chat), answer=answer, dollars=cost)]


async def compare(pasts: list[PastAnswer], dialog: Dialog, proposal: Proposal) -> list[str]:
    """The old and the new answers. Raises `CapReached` or `ModelError` if it gets none."""
    app = dialog.app
    words = dialog.words
    pairs: list[str] = []
    remarks: dict[str, None] = {}
    spent = 0.0
    for past in pasts[-QUESTIONS:] + pasts[:-QUESTIONS][::-1]:
        if len(pairs) == QUESTIONS:
            break
        replay = Replay(dialog, proposal, past.bot, past.question)
        try:
            if spent >= app.caps.per_turn:
                raise CapReached("turn", "budget.per_turn")
            with suppress(Refusal):  # A message that it shows has been hidden meanwhile.
                answer = await replay.run()
                if replay.needs_an_effect:
                    remarks[words("try-skipped")] = None
                else:
                    pairs.append(_side_by_side(dialog, past, replay, answer))
        except (CapReached, ModelError) as problem:
            if not pairs:
                raise
            said = problem.said if isinstance(problem, ModelError) else ""
            remarks[words("try-failed" if said else "try-stopped", problem=said)] = None
            break
        finally:
            spent += replay.transcript.dollars
    title = words("try-title", chat=app.chats.title(pasts[0].question.chat))
    ending = words("try-ending", dollars=money(spent), messages=EARLIER_MESSAGES)
    return [title, *pairs, *remarks, ending]


def _side_by_side(dialog: Dialog, past: PastAnswer, replay: Replay, answer: str) -> str:
    """Both answers. The new one is priced with the old one's context and cache."""
    old = past.traffic
    new = old._replace(
        calls=max(old.calls, 1), usage=replace(old.usage, output=replay.transcript.output)
    )
    return dialog.words(
        "try-pair",
        name=past.question.sender.name,
        question=shortened(body(past.question), QUESTION_CHARACTERS),
        old=shortened(past.answer, ANSWER_CHARACTERS) or dialog.words("try-silent"),
        old_cost=money(old.dollars),
        new=shortened(answer, ANSWER_CHARACTERS),
        new_cost=money(repriced(new, replay.model.price(dialog.app.clock()))),
    )
