"""`tuppence demo`: plays a made-up group chat through the real bot. Nothing of it is stored."""

import math
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace

import typer

from tuppence.archive import ledger
from tuppence.archive.work import verdicts
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.config.files import Config, parse
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Reaction, Text
from tuppence.core.texts import packaged_text
from tuppence.models.catalog import POPULAR
from tuppence.models.roster import build_roster
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.rehearsal import changed, made_up, rehearsal
from tuppence.owner.offline.screen import Screen
from tuppence.owner.offline.stage import Stage, member
from tuppence.owner.offline.stand_in import Provider, Script
from tuppence.services.reports.money import money
from tuppence.services.reports.why import explain

CAP = 0.10  # dollars
DEADLINE = 30.0  # seconds for one call
OUTPUT_TOKENS = 2000  # Each call's worst case must fit under the cap.
FAILED = (AttentionReason.FAILED, AttentionReason.DECIDER_FAILED)
UNSCRIPTED = (
    "I'm a stand-in and only know my lines. "
    "With a model's key in the environment I could really answer."
)


@dataclass(frozen=True)
class DemoLine:
    """One entry of demo.toml, which explains the fields."""

    who: str
    text: str
    reply_to: int = 0
    answer: str = UNSCRIPTED
    wanted: float = 0.08
    pause: bool = False


def play(config: Config, *, stand_in: bool, may_spend: bool = False) -> None:
    """Plays the demo with a real model if there is one, and else with a stand-in.

    With no configuration, a key from the environment is used only if the visitor agrees.
    """
    bot = config.settings.bots[0]
    screen = Screen(bot.name)
    screen.aside("\nA made-up group chat, played through the real bot. Nothing is stored.", "bold")
    usual = made_up(
        bots=[{"name": bot.name, "persona": bot.persona}],
        attention={"cooldown": "0s"},
        budget={"daily": CAP, "monthly": CAP},
        turn={"output_tokens": OUTPUT_TOKENS},
    )
    staged = replace(config, settings=parse(usual))
    if not stand_in and (main := _real_model(config, screen, may_spend=may_spend)):
        screen.aside(f"The model is {main.model}, with your key. It spends at most {money(CAP)}.")
        real = changed(staged, models={"main": main, "decider": config.settings.models.decider})
        try:
            hurried = changed(real, models={"main": {"deadline": DEADLINE}})
            return virtual_time.run(_perform(hurried, screen, is_real=True))
        except OwnerError as error:
            screen.aside(f"{error} Carrying on without it.")
    keys = ", ".join(popular.key_variable for popular in POPULAR)
    screen.aside(
        f"The model is a scripted STAND-IN, priced as {staged.settings.models.main.model}. "
        f"For a real one, set one of {keys}."
    )
    return virtual_time.run(_perform(staged, screen, is_real=False))


def _real_model(config: Config, screen: Screen, *, may_spend: bool) -> ModelSettings | None:
    """The configured model, or else a popular one whose key is at hand."""
    if config.path.exists():
        return rehearsal(config).settings.models.main
    if not (keyed := next((one for one in POPULAR if config.secrets.get(one.key_variable)), None)):
        return None
    offer = (
        f"{keyed.key_variable} is set. With it {keyed.model} can play, for {money(CAP)} at most."
    )
    if may_spend or (screen.is_attended and typer.confirm(f"{offer} Use it?")):
        return ModelSettings(model=keyed.model)
    screen.aside(f"{offer} Add --yes to allow that.")
    return None


async def _perform(config: Config, screen: Screen, *, is_real: bool) -> None:
    """Raises `OwnerError` if the real model fails."""
    stage = Stage(config)
    script = Script()
    roster = Provider(stage.clock, script).roster(config)
    if is_real:
        # Without a fallback, the bot would wait out an outage. Turning to one shows the failure.
        roster = replace(build_roster(config.settings, config.secrets), fallback=roster.main)
    lines = tomllib.loads(packaged_text(__package__, "demo.toml"))
    async with stage.running(roster, is_live=True):
        try:
            with suppress(EOFError):  # The visitor has left.
                for line in (DemoLine(**entry) for entry in lines["lines"]):
                    text = line.text.format(name=stage.messenger.me.name)
                    await _say(stage, script, screen, replace(line, text=text))
                    screen.beat()
                    while line.pause and (typed := screen.ask()):
                        await _say(stage, script, screen, DemoLine("Guest", typed))
        finally:
            said = stage.messenger.transcript
            replies = sum(message.sender.kind == "bot" for message in said)
            spent = money(ledger.spent(stage.db, GROUP.chat, ""))
            bill = f"\nThe bill for {len(said) - replies} messages and {replies} replies: {spent}"
            screen.aside(bill if is_real else f"{bill} (estimated; nothing was spent)", "bold")


async def _say(stage: Stage, script: Script, screen: Screen, line: DemoLine) -> None:
    """Says a line to the bot, and shows what it does."""
    messenger = stage.messenger
    script.words, script.chance = line.answer, line.wanted
    screen.line(line.who, line.text)
    parent = messenger.transcript[-line.reply_to].id if line.reply_to else None
    with screen.console.status(""):
        said = await stage.say(line.text, member(line.who), parent)
        await stage.settled()
    models = stage.app.models
    has_failed = any(one.reason in FAILED for one in verdicts.on(stage.db, said.chat, said.id))
    if has_failed or models.talker(said.chat) is models.roster.fallback:
        raise OwnerError("The model failed; `tuppence doctor` can say more.")
    why = explain(stage.db, said.chat, said.id, "en", now=math.inf)
    screen.row("↳", why.replace("\n", " "), "dim")
    while messenger.posted:
        match messenger.posted.pop(0):
            case Text(text):
                screen.line(messenger.me.name, text)
            case Reaction(emoji):
                screen.line(messenger.me.name, f"[reacts with {emoji}]")
