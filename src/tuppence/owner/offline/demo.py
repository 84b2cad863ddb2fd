"""`tuppence demo`: plays a made-up group chat through the real bot. Nothing of it is stored."""

import asyncio
import math
import time
import tomllib
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import resources

import typer

from tuppence.archive import ledger, messages, verdicts
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.app import App, running
from tuppence.config.files import Config
from tuppence.config.settings import (
    AttentionSettings,
    BudgetSettings,
    ChatDefaults,
    ModelRoles,
    ModelSettings,
    TurnSettings,
)
from tuppence.core.chat import Sender
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import IncomingMessage, Reaction, Text
from tuppence.models.catalog import POPULAR
from tuppence.models.types import Question
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger
from tuppence.owner.offline.rehearsal import (
    DEFAULT_MODEL,
    UNPACED,
    USUAL_CHATTINESS,
    bot_account,
    changed,
    rehearsal,
)
from tuppence.owner.offline.screen import Screen
from tuppence.owner.offline.stand_in import stand_ins
from tuppence.services.reports.money import money
from tuppence.services.reports.why import explain

CAP = 0.10  # dollars
DEADLINE = 30.0  # seconds for one call
PATIENCE = 120  # seconds for all that one message sets off
POLL = 0.02
VISITOR = "Guest"
UNSCRIPTED = (
    "I'm a stand-in and only know my lines. "
    "With a model's key in the environment I could really answer."
)


@dataclass(frozen=True)
class ScriptLine:
    """One entry of demo.toml, which explains the fields."""

    who: str
    text: str
    reply_to: int = 0
    answer: str = UNSCRIPTED
    wanted: float = 0.08
    pause: bool = False


class Prompter:
    """The stand-in's script: whatever goes with the line just said."""

    line = ScriptLine("", "")

    def answer(self) -> str:
        return self.line.answer

    def summary(self) -> str:
        return "Friends talked about bread."

    def probability(self, question: Question) -> float:
        return self.line.wanted


class ModelDown(Exception):
    """The real model has failed, so the stand-in takes over."""


def play(config: Config, *, stand_in: bool, may_spend: bool = False) -> None:
    """Plays the demo with a real model if there is one, and else with a stand-in.

    With no configuration, a key from the environment is used only if the visitor agrees.
    """
    screen = Screen(config.settings.bots[0].name)
    screen.title("A made-up group chat, played through the real bot. Nothing is stored.")
    roles = None if stand_in else _real_models(config)
    if roles and (config.path.exists() or may_spend or _may_use(roles.main, screen)):
        try:
            return asyncio.run(_perform(_staged(config, roles), screen, is_real=True))
        except (ModelDown, OwnerError) as error:
            screen.aside(f"{error} Carrying on without it.")
    return asyncio.run(
        _perform(_staged(config, ModelRoles(main=DEFAULT_MODEL)), screen, is_real=False)
    )


def _may_use(model: ModelSettings, screen: Screen) -> bool:
    offer = (
        f"{model.key_variable} is set. With it {model.model} can play, for {money(CAP)} at most."
    )
    if screen.is_attended:
        return typer.confirm(f"{offer} Use it?", default=False)
    screen.aside(f"{offer} Add --yes to allow that.")
    return False


def _real_models(config: Config) -> ModelRoles | None:
    """The configured models, or else a popular one whose key is at hand."""
    keyed = (
        ModelSettings(model=popular.model)
        for popular in POPULAR
        if config.secrets.get(popular.key_variable)
    )
    main = config.settings.models.main if config.path.exists() else next(keyed, None)
    chosen = {"main": main, "decider": config.settings.models.decider}
    hurried = {
        role: model.model_copy(update={"deadline": DEADLINE})
        for role, model in chosen.items()
        if model
    }
    return ModelRoles(**hurried) if main else None


def _staged(config: Config, roles: ModelRoles) -> Config:
    """The owner's bot and persona, with the usual manners and none of their waiting."""
    settings = rehearsal(config).settings
    return changed(
        replace(config, settings=settings),
        models=roles,
        telegram=settings.telegram.model_copy(update={"sends_per_minute": UNPACED}),
        bots=[settings.bots[0].model_copy(update={"chattiness": USUAL_CHATTINESS})],
        defaults=ChatDefaults(),
        attention=AttentionSettings.model_validate({"lull": "0s", "cooldown": "0s"}),
        budget=BudgetSettings(daily=CAP, monthly=CAP),
        turn=TurnSettings(output_tokens=2000),  # Each call's worst case must fit under the cap.
    )


async def _perform(config: Config, screen: Screen, *, is_real: bool) -> None:
    prompter = Prompter()
    model = config.settings.models.main.model
    roster, _ = stand_ins(config.settings.models, time.time, prompter)
    if is_real:
        from tuppence.models.roster import build_roster

        # Without a fallback, the bot would wait out an outage. Turning to one shows the failure.
        roster = replace(build_roster(config.settings, config.secrets), fallback=roster.main)
        screen.aside(f"The model is {model}, with your key. This spends at most {money(CAP)}.")
    else:
        keys = ", ".join(popular.key_variable for popular in POPULAR)
        screen.aside(
            f"The model is a scripted STAND-IN, priced as {model}. "
            f"For a real one, set one of {keys}."
        )
    messenger = MemoryMessenger(bot_account(config), time.time)
    with closing(Database(None)) as db:
        async with running(config, db, roster, [messenger], time.time) as app:
            try:
                await Performance(app, messenger, prompter, screen).play()
            except EOFError:
                pass  # The visitor has left.
            finally:
                spent = money(ledger.spent(db, GROUP.chat, ""))
                replies = sum(message.sender == messenger.me for message in messenger.transcript)
                counts = f"{len(messenger.transcript) - replies} messages and {replies} replies"
                screen.title(
                    f"The bill for {counts}: {spent}"
                    + ("" if is_real else " (estimated; nothing was spent)")
                )


class Performance:
    """Says the script's lines and the visitor's to the bot, and shows what it does."""

    def __init__(
        self, app: App, messenger: MemoryMessenger, prompter: Prompter, screen: Screen
    ) -> None:
        self._app = app
        self._messenger = messenger
        self._prompter = prompter
        self._screen = screen
        self._members: dict[str, Sender] = {}

    async def play(self) -> None:
        script = tomllib.loads(
            resources.files(__package__).joinpath("demo.toml").read_text("utf-8")
        )
        lines = [ScriptLine(**entry) for entry in script["lines"]]
        for line in lines:
            await self._say(replace(line, text=line.text.format(name=self._messenger.me.name)))
            await self._screen.beat()
            on_enter = "finish" if line is lines[-1] else "go on"
            while line.pause and (typed := await self._screen.ask(on_enter)):
                await self._say(ScriptLine(VISITOR, typed))

    async def _say(self, line: ScriptLine) -> None:
        app = self._app
        messenger = self._messenger
        self._prompter.line = line
        sender = self._members.setdefault(line.who, Sender(len(self._members) + 1, line.who))
        parent = messenger.transcript[-line.reply_to] if line.reply_to else None
        incoming = messenger.say(sender, line.text, parent.id if parent else None)
        self._screen.line(line.who, line.text)
        with self._screen.waiting():
            await app.intake.receive(app.bots[messenger.me.id], [incoming])
            await self._settle(incoming)
        self._screen.reason(explain(app.db, GROUP.chat, incoming.message.id, "en", now=math.inf))
        while messenger.posted:
            match messenger.posted.pop(0):
                case Text(text):
                    self._screen.line(messenger.me.name, text)
                case Reaction(emoji):
                    self._screen.line(messenger.me.name, f"[reacts with {emoji}]")

    async def _settle(self, incoming: IncomingMessage) -> None:
        """Waits until the message is judged, and answered if it is to be. Raises `ModelDown`."""
        app = self._app
        where = GROUP.chat, incoming.message.id
        for _ in range(int(PATIENCE / POLL)):
            await asyncio.sleep(POLL)
            reasons = {verdict.reason for verdict in verdicts.on(app.db, *where)}
            has_failed = reasons & {AttentionReason.FAILED, AttentionReason.DECIDER_FAILED}
            if has_failed or app.models.talker(GROUP.chat) is app.models.roster.fallback:
                break
            is_visible = messages.all_visible(app.db, GROUP.chat, [incoming.message.id])
            never_judged = incoming.command or not is_visible
            if (reasons or never_judged) and not app.inbox.awake:
                return
        raise ModelDown("The model failed; `tuppence doctor` can say more.")
