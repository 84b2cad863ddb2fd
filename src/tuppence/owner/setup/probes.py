"""`doctor`'s calls to each model. They count against the caps like any others."""

import asyncio
import io
import time
import wave
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import PIL.Image

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.config.files import Config
from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import facts_of
from tuppence.models.types import (
    Answer,
    ChatModel,
    Image,
    Metered,
    Prompt,
    Question,
    Request,
    Roster,
    Step,
    ToolSpec,
)
from tuppence.owner.offline.audition.candidate import Candidate
from tuppence.owner.offline.audition.performance import Performance
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.setup.findings import Findings
from tuppence.services.budget import WorstCase
from tuppence.services.models import PROBE, Models

CHARGE = Charge(CallPurpose.DOCTOR)
OUTPUT = 300
LINE_TOKENS = 10  # the least that a tokenizer makes of a line of the made-up talk
CACHE_PAUSES = (0, 3)  # Some caches take a few seconds to be ready.


async def probe_models(
    config: Config, models: Models, found: Findings, mcp_tools: tuple[ToolSpec, ...]
) -> None:
    """Tries each configured model, except the one that makes pictures."""
    roster = models.roster
    for key, model, settings in _talkers(config, roster):
        with found.about(key):
            await _check_cache(models, found, key, model, settings)
            await _audition(config, Candidate(model, models), found, key)
            if mcp_tools:
                with found.about(subject := f"{key} with the MCP tools"):
                    await models.probe(model, CHARGE, tools=mcp_tools)
                    found.ok(subject, "it takes their schemas")

    async def check(role: str, model: Metered, call: Awaitable[object]) -> None:
        with found.about(key := f"models.{role}"):
            await call
            found.ok(key, _answers(model))

    async def pay(role: str, model: Metered, worst: WorstCase, call: Callable[[], Any]) -> None:
        await check(role, model, models.pay(model, CHARGE, worst, call))

    if config.settings.models.decider:
        decider = roster.decider
        decide = partial(decider.decide, Question("Is this a greeting?", "Hello!"))
        await pay("decider", decider, WorstCase(OUTPUT, decider.max_output), decide)
    if roster.summary:
        await check("summary", roster.summary, models.probe(roster.summary, CHARGE))
    if roster.vision:
        request = Request("", (Prompt("Say hello.", (_blank_picture(),)),), OUTPUT)
        await check("vision", roster.vision, models.ask(roster.vision, request, CHARGE))
    if roster.transcriber:
        transcribe = partial(roster.transcriber.transcribe, _second_of_silence(), "audio/wav")
        await pay("transcription", roster.transcriber, WorstCase(seconds=1), transcribe)
    if roster.embedder:
        embed = partial(roster.embedder.embed, ["Hello!"])
        await pay("embedding", roster.embedder, WorstCase(LINE_TOKENS), embed)
    if roster.painter:
        found.warn("models.image", "not tried, since no picture is cheap; ask the bot for one.")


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


async def _check_cache(
    models: Models, found: Findings, key: str, model: ChatModel, own: ModelSettings
) -> None:
    """Holds a conversation that is just long enough to be cached."""
    facts = facts_of(key, own)
    lines = max(facts.min_cached, 512) // LINE_TOKENS
    talk = "".join(f"{n} Ana: I have now read page {n} of the book.\n" for n in range(lines))
    steps: tuple[Step, ...] = (Prompt(talk),)
    paid = await models.ask(model, Request(PROBE, steps, OUTPUT, cache_key="doctor"), CHARGE)
    found.ok(key, _answers(model))
    for pause in CACHE_PAUSES:
        await asyncio.sleep(pause)
        steps += Answer(paid.value.text or "ok"), Prompt("Ana: And one more page.")
        paid = await models.ask(model, Request(PROBE, steps, OUTPUT, cache_key="doctor"), CHARGE)
        if not (usage := paid.usage) or usage.cached is None:
            return found.warn(
                key,
                "it reports no cache figures, so all input counts at the full price; "
                "on your own vLLM, add --enable-prompt-tokens-details.",
            )
        if usage.cached > usage.prompt / 2:
            return found.ok(
                key, f"it read {usage.cached:,} of {usage.prompt:,} tokens from the cache"
            )
    fault = "further calls missed the cache"
    if facts.route.named("gemini"):
        return found.warn(key, f"{fault}, as Gemini's often do; watch `tuppence status`.")
    report = found.fail if paid.price.cache_read < paid.price.input else found.warn
    return report(key, f"{fault}; if a relay is in between, go direct or pin one upstream.")


async def _audition(config: Config, candidate: Candidate, found: Findings, key: str) -> None:
    """Plays a few easy situations in the owner's language. Even a good model may slip in one."""
    easy = [each for each in chosen() if each.for_doctor]
    own = [each for each in easy if each.language == config.settings.defaults.language]
    situations = own or [each for each in easy if each.language == "en"]
    missed = []
    for situation in situations:
        played = await Performance(config, candidate, situation).play()
        if played.failure:
            raise played.failure
        if played.faults:
            missed.append(f"{situation.name}: {played.faults[0]}")
    score = f"it passed {len(situations) - len(missed)} of {len(situations)} easy audition cases"
    if not missed:
        return found.ok(key, score)
    report = found.fail if missed[1:] else found.warn
    fix = "`tuppence audition` tells more, and helps to choose a model that calls tools well"
    return report(key, f"{score} ({'; '.join(missed)}); {fix}.")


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
