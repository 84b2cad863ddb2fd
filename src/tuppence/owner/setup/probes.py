"""`doctor`'s calls to each model. They count against the caps like any others."""

import asyncio
import io
import time
import wave
from collections.abc import Awaitable, Sequence
from dataclasses import asdict
from functools import partial

import PIL.Image

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.decider import ask_decider
from tuppence.config.files import Config
from tuppence.core import extras
from tuppence.models.catalog import Facts
from tuppence.models.roster import chat_model
from tuppence.models.types import (
    Answer,
    ChatModel,
    Image,
    Metered,
    Prompt,
    Question,
    Request,
    Step,
    ToolSpec,
    Usage,
)
from tuppence.owner.offline.audition.contender import Contender
from tuppence.owner.offline.audition.performance import Performance
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.setup.checkup import Checkup
from tuppence.services.budget import WorstCase
from tuppence.services.models import PROBE, Models

CHARGE = Charge(CallPurpose.DOCTOR)
TALKERS = (".main", ".fallback", ".model")  # how their keys end
OUTPUT = 300
LINE_TOKENS = 10  # the least that a tokenizer makes of a line of the made-up talk
CACHE_PAUSES = (0, 0, 3)  # before each call. Some caches take a few seconds to be ready.


async def probe_models(
    config: Config, models: Models, found: Checkup, mcp_tools: Sequence[ToolSpec]
) -> None:
    """Tries each configured model, except the one that makes pictures."""
    roster = models.roster
    tried = []  # Many chats may name the same one.
    for key, settings in config.settings.all_models.items():
        if key.endswith(TALKERS) and settings not in tried:
            tried.append(settings)
            with found.about(key):
                model = chat_model(key, settings, config.secrets)
                await _check_cache(models, found, key, model, Facts(key, settings))
                await _audition(config, Contender(model, models), found, key)
                if mcp_tools:
                    with found.about(f"{key} with the MCP tools"):
                        await models.probe(model, CHARGE, tools=mcp_tools)
                        found.note("ok-schemas", key=key)

    async def check(key: str, model: Metered, call: Awaitable[object]) -> None:
        with found.about(key):
            await call
            _note_price(found, key, model)

    if config.settings.models.decider:
        question = Question("Is this a greeting?", "Hello!")
        await check(
            "models.decider", roster.decider, ask_decider(models, roster.decider, question, CHARGE)
        )
    if writer := roster.summary:
        await check("models.summary", writer, models.probe(writer, CHARGE))
    if viewer := roster.vision:
        request = Request("", (Prompt("Say hello.", (_blank_picture(),)),), OUTPUT)
        await check("models.vision", viewer, models.ask(viewer, request, CHARGE))
    if ear := roster.transcriber:
        transcribe = partial(ear.transcribe, _second_of_silence(), "audio/wav")
        await check(
            "models.transcription", ear, models.pay(ear, CHARGE, WorstCase(seconds=1), transcribe)
        )
    if embedder := roster.embedder:
        embed = partial(embedder.embed, ["Hello!"])
        await check(
            "models.embedding",
            embedder,
            models.pay(embedder, CHARGE, WorstCase(LINE_TOKENS), embed),
        )
    if roster.painter:
        found.note("warn-painter")
    perceives = viewer or ear or any(model.sees for model in roster.chat_models)
    if perceives and config.settings.media.mode != "off" and not extras.is_installed("video"):
        needed: list[extras.Extra] = ["video", "mcp"] if config.settings.mcp else ["video"]
        found.note("warn-video", command=extras.command_to_add(*needed))


async def _check_cache(
    models: Models, found: Checkup, key: str, model: ChatModel, facts: Facts
) -> None:
    """Holds a conversation that is just long enough to be cached."""
    lines = max(facts.min_cached, 512) // LINE_TOKENS
    talk = "".join(f"{n} Ana: I have now read page {n} of the book.\n" for n in range(lines))
    steps: tuple[Step, ...] = (Prompt(talk),)
    for pause in CACHE_PAUSES:
        await asyncio.sleep(pause)
        paid = await models.ask(model, Request(PROBE, steps, OUTPUT, cache_key="doctor"), CHARGE)
        usage = paid.usage or Usage()
        if is_cached := (usage.cached or 0) > usage.prompt / 2:
            break
        steps += Answer(paid.value.text or "ok"), Prompt("Ana: And one more page.")
    _note_price(found, key, model)
    if is_cached:
        found.note("ok-cache", key=key, usage=usage)
    elif usage.cached is None:
        found.note("warn-no cache figures", key=key)
    elif facts.route.named("gemini"):
        found.note("warn-gemini cache", key=key)
    else:
        found.note(
            "FAIL-cache" if paid.price.cache_read < paid.price.input else "warn-cache", key=key
        )


async def _audition(config: Config, contender: Contender, found: Checkup, key: str) -> None:
    """Plays a few easy situations in the owner's language. Even a good model may slip in one."""
    easy = [each for each in chosen() if each.for_doctor]
    own = [each for each in easy if each.language == config.settings.defaults.language]
    situations = own or [each for each in easy if each.language == "en"]
    missed = []
    for situation in situations:
        played = await Performance(config, contender, situation).play()
        if played.failure:
            raise played.failure
        if played.faults:
            missed.append(f"{situation.name}: {played.faults[0]}")
    grade = "FAIL" if len(missed) > 1 else "warn" if missed else "ok"
    score = f"{len(situations) - len(missed)} of {len(situations)}"
    found.note(f"{grade}-audition", key=key, score=score, missed="; ".join(missed))


def _note_price(found: Checkup, key: str, model: Metered) -> None:
    price = asdict(model.price(time.time()))
    rates = ", ".join(f"{name} ${rate:g}" for name, rate in price.items() if rate)
    found.note("ok-model", key=key, model=model.name, rates=rates or "nothing")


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
