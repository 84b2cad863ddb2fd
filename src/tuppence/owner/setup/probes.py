"""`doctor`'s calls to each model. They count against the caps like any others."""

import asyncio
import io
import time
import wave
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import PIL.Image

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.tools.send import send_tool
from tuppence.config.files import Config
from tuppence.config.settings import ModelSettings
from tuppence.context import prompts
from tuppence.models.catalog import facts_of
from tuppence.models.types import (
    Answer,
    ChatModel,
    Image,
    Metered,
    Prompt,
    Question,
    Request,
    Result,
    Roster,
    Step,
)
from tuppence.owner.setup.findings import Findings
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models, Paid

CHARGE = Charge(CallPurpose.DOCTOR)
OUTPUT = 300
LINE_TOKENS = 10  # the least that a tokenizer makes of a line of the made-up talk
CACHE_PAUSES = (0, 3)  # Some caches take a few seconds to be ready.


async def probe_models(config: Config, models: Models, found: Findings) -> None:
    """Tries each configured model, except the one that makes pictures."""
    roster = models.roster
    for key, model, settings in _talkers(config, roster):
        with found.about(key):
            await _talk(config, models, found, key, model, settings)
    if config.settings.models.decider:
        with found.about(key := "models.decider"):
            decider = roster.decider
            decide = partial(decider.decide, Question("Is this a greeting?", "Hello!"))
            await models.pay(decider, CHARGE, WorstCase(OUTPUT, decider.max_output), decide)
            found.add("ok", key, _answers(decider))
    for key, helper, images in (
        ("models.summary", roster.summary, ()),
        ("models.vision", roster.vision, (_blank_picture(),)),
    ):
        if helper:
            with found.about(key):
                request = Request("", (Prompt("Say hello.", images),), OUTPUT)
                await models.ask(helper, request, CHARGE)
                found.add("ok", key, _answers(helper))
    if transcriber := roster.transcriber:
        with found.about(key := "models.transcription"):
            transcribe = partial(transcriber.transcribe, _second_of_silence(), "audio/wav")
            await models.pay(transcriber, CHARGE, WorstCase(seconds=1), transcribe)
            found.add("ok", key, _answers(transcriber))
    if embedder := roster.embedder:
        with found.about(key := "models.embedding"):
            embed = partial(embedder.embed, ["Hello!"])
            await models.pay(embedder, CHARGE, WorstCase(LINE_TOKENS), embed)
            found.add("ok", key, _answers(embedder))
    if roster.painter:
        fault = "not tried, since no picture is cheap; ask the bot to draw one."
        found.add("warn", "models.image", fault)


def _talkers(config: Config, roster: Roster) -> Iterator[tuple[str, ChatModel, ModelSettings]]:
    """Each model that talks, with its key and settings. One that many chats name comes once."""
    roles = config.settings.models
    named = [
        ("models.main", roster.main, roles.main),
        ("models.fallback", roster.fallback, roles.fallback),
    ]
    for chat in config.settings.chats:
        named.append((f"chats[{chat.id}].model", roster.by_chat.get(chat.id), chat.model))
    for number, bot in enumerate(config.settings.bots, 1):
        named.append((f"bots[{number}].model", roster.by_bot.get(bot.name), bot.model))
    seen = []
    for key, model, settings in named:
        if model and settings and settings not in seen:
            seen.append(settings)
            yield key, model, settings


async def _talk(
    config: Config, models: Models, found: Findings, key: str, model: ChatModel, own: ModelSettings
) -> None:
    """Holds a conversation with the real prompt and `send`, just long enough to be cached."""
    bot = config.settings.bots[0]
    tools = (send_tool(None, None).spec,)
    system = prompts.system(bot.name, bot.aliases, None, config.persona(bot.persona))
    lines = max(facts_of(key, own).min_cached, 512) // LINE_TOKENS
    steps: list[Step] = []

    async def say(text: str) -> Paid[Answer]:
        steps.append(Prompt(text))
        paid = await models.ask(
            model, Request(system, tuple(steps), OUTPUT, tools, cache_key="doctor"), CHARGE
        )
        steps.extend([paid.value, *(Result(call.id, call.name, "ok") for call in paid.value.calls)])
        return paid

    talk = "".join(
        f"{line} Ana: I have now read page {line} of the book.\n" for line in range(1, lines)
    )
    first = await say(f"{talk}{lines} Bo: @you say hello, please.\n{prompts.ONLY_SEND}")
    found.add("ok", key, _answers(model))
    sends = _sends(first) or _sends(await say(prompts.nudge([], has_posted=False)))
    fault = (
        "it did not call `send`, even when reminded, so nobody would hear it; "
        "choose a model that calls tools."
    )
    found.check(sends, key, "it calls `send`", fault)

    for pause in CACHE_PAUSES:
        await asyncio.sleep(pause)
        usage = (await say(f"{lines + len(steps)} Bo: @you once more, please.")).usage
        if usage is None or usage.cached is None:
            fault = (
                "it reports no cache figures, so all input counts at the full price; "
                "see docs/providers.md."
            )
            return found.add("warn", key, fault)
        if usage.cached > usage.prompt / 2:
            fine = f"a later call read {usage.cached:,} of {usage.prompt:,} tokens from the cache"
            return found.add("ok", key, fine)
    price = model.price(time.time())
    fault = (
        "further calls missed the cache; if a relay is in between, go direct or pin one upstream."
    )
    return found.add("FAIL" if price.cache_read < price.input else "warn", key, fault)


def _sends(paid: Paid[Answer]) -> bool:
    return any(call.name == "send" for call in paid.value.calls)


def _answers(model: Metered) -> str:
    rates = ", ".join(
        f"{name} ${rate:g}" for name, rate in asdict(model.price(time.time())).items() if rate
    )
    return f"{model.name} answers; its price is {rates or 'nothing'}"


def _blank_picture() -> Image:
    jpeg = io.BytesIO()
    PIL.Image.new("RGB", (64, 64), "white").save(jpeg, "JPEG")
    return Image(jpeg.getvalue(), 64, 64)


def _second_of_silence() -> bytes:
    audio = io.BytesIO()
    with wave.open(audio, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(32_000))
    return audio.getvalue()
