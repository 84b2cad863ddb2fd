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
from tuppence.config.files import Config
from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import facts_of
from tuppence.models.types import (
    Answer,
    ChatModel,
    Failure,
    Image,
    Metered,
    ModelError,
    Prompt,
    Question,
    Request,
    Roster,
    Step,
    ToolSpec,
    Usage,
)
from tuppence.owner.offline.audition.candidate import Candidate
from tuppence.owner.offline.audition.scoring import faults
from tuppence.owner.offline.audition.situation import built_in
from tuppence.owner.offline.audition.stage import play
from tuppence.owner.setup.findings import Findings
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models

CHARGE = Charge(CallPurpose.DOCTOR)
OUTPUT = 300
BE_BRIEF = "These are lines from a chat. Reply to each message with the one word: ok"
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
            await _audition(config, Candidate(model, roster.decider, models), found, key)
            if mcp_tools:
                with found.about(subject := f"{key} with the MCP tools"):
                    await _offer(models, model, mcp_tools)
                    found.add("ok", subject, "it takes their schemas")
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


async def _check_cache(
    models: Models, found: Findings, key: str, model: ChatModel, own: ModelSettings
) -> None:
    """Holds a conversation that is just long enough to be cached."""
    facts = facts_of(key, own)
    lines = max(facts.min_cached, 512) // LINE_TOKENS
    steps: list[Step] = []

    async def say(text: str) -> Usage | None:
        steps.append(Prompt(text))
        request = Request(BE_BRIEF, tuple(steps), OUTPUT, cache_key="doctor")
        paid = await models.ask(model, request, CHARGE)
        steps.append(Answer(paid.value.text or "ok"))
        return paid.usage

    await say("".join(f"{n} Ana: I have now read page {n} of the book.\n" for n in range(lines)))
    found.add("ok", key, _answers(model))
    for pause in CACHE_PAUSES:
        await asyncio.sleep(pause)
        usage = await say("Ana: And one more page.")
        if usage is None or usage.cached is None:
            fault = (
                "it reports no cache figures, so all input counts at the full price; "
                "on your own vLLM, add --enable-prompt-tokens-details."
            )
            return found.add("warn", key, fault)
        if usage.cached > usage.prompt / 2:
            fine = f"a later call read {usage.cached:,} of {usage.prompt:,} tokens from the cache"
            return found.add("ok", key, fine)
    if facts.route.named("gemini"):
        fault = "further calls missed the cache, as Gemini's often do; watch `tuppence status`."
        return found.add("warn", key, fault)
    price = model.price(time.time())
    fault = (
        "further calls missed the cache; if a relay is in between, go direct or pin one upstream."
    )
    return found.add("FAIL" if price.cache_read < price.input else "warn", key, fault)


async def _audition(config: Config, candidate: Candidate, found: Findings, key: str) -> None:
    """Plays a few easy situations in the owner's language. Even a good model may slip in one."""
    language = config.settings.defaults.language
    situations = [each for each in built_in() if each.for_doctor and each.language == language]
    missed = []
    for situation in situations:
        outcome, failure = await play(config, candidate, situation)
        if failure:
            raise failure
        if wrong := faults(situation, outcome):
            missed.append(f"{situation.name}: {wrong[0]}")
    score = f"it passed {len(situations) - len(missed)} of {len(situations)} easy audition cases"
    if not missed:
        found.add("ok", key, score)
    elif len(missed) == 1:
        found.add("warn", key, f"{score} ({missed[0]}); `tuppence audition` tells more.")
    else:
        fix = "choose a better model, one that calls tools; `tuppence audition` compares them"
        found.add("FAIL", key, f"{score} ({'; '.join(missed)}); {fix}.")


async def _offer(models: Models, model: ChatModel, tools: tuple[ToolSpec, ...]) -> None:
    """Raises `ModelError` if the provider refuses a request that has these tools."""
    try:
        await models.ask(model, Request(BE_BRIEF, (Prompt("Hello."),), OUTPUT, tools), CHARGE)
    except ModelError as error:
        if error.kind is not Failure.EMPTY:
            raise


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
