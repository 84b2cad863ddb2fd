"""`doctor`'s calls to each model. They pass the budget's door like any others."""

import asyncio
import io
import time
import wave
from collections.abc import AsyncIterator, Awaitable
from dataclasses import asdict
from functools import partial
from typing import TypeVar

import PIL.Image

from tuppence.archive.ledger import Charge, Purpose
from tuppence.budget.caps import CapReached
from tuppence.budget.door import Door, Paid, WorstCase
from tuppence.config.files import Config
from tuppence.config.settings import ModelSettings
from tuppence.context import prompts
from tuppence.models.catalog import facts_of
from tuppence.models.roster import build_roster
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
    Result,
    Step,
)
from tuppence.setup.findings import Finding, check
from tuppence.tools.send import send_tool

T = TypeVar("T")

CHARGE = Charge(Purpose.DOCTOR)
OUTPUT = 300
LINE_TOKENS = 10  # the least that a tokenizer makes of a line of the made-up talk
CACHE_PAUSES = (0, 3)  # Some caches take a few seconds to be ready.
FIXES = {
    Failure.BAD_KEY: "put a working key in .env",
    Failure.NO_MONEY: "top up the account",
    Failure.TRANSIENT: "check the network, `base_url` and `proxy`, or try again later",
}


class Probes:
    def __init__(self, config: Config, door: Door) -> None:
        self._config, self._door = config, door
        self.dollars = 0.0

    async def findings(self) -> AsyncIterator[Finding]:
        settings, door = self._config.settings, self._door
        roles, roster = settings.models, build_roster(settings, self._config.secrets)
        talkers = [("models.main", roster.main, roles.main), ("models.fallback", roster.fallback, roles.fallback)]
        talkers += [(f"chats[{chat.id}].model", roster.by_chat.get(chat.id), chat.model) for chat in settings.chats]
        for key, model, its_settings in talkers:
            if model and its_settings:
                try:
                    async for finding in self._talk(key, model, its_settings):
                        yield finding
                except (ModelError, CapReached) as error:
                    yield _failure(key, error)
        if roles.decider:
            decider, question = roster.decider, Question("Is this a greeting?", "Hello!")
            call = door.pay(decider, CHARGE, WorstCase(OUTPUT, decider.max_output), partial(decider.decide, question))
            yield await self._once("models.decider", decider, call)
        for key, model, images in (
            ("models.summary", roster.summary, ()),
            ("models.vision", roster.vision, (_blank(),)),
        ):
            if model:
                request = Request("", (Prompt("Say hello.", images),), OUTPUT)
                yield await self._once(key, model, door.ask(model, request, CHARGE))
        if ear := roster.transcriber:
            call_ear = door.pay(ear, CHARGE, WorstCase(seconds=1), partial(ear.transcribe, _silence(), "audio/wav"))
            yield await self._once("models.transcription", ear, call_ear)
        if roster.painter:
            yield Finding("warn", "models.image", "not tried, since no picture is cheap; ask the bot to draw one.")

    async def _once(self, key: str, model: Metered, call: Awaitable[Paid[T]]) -> Finding:
        try:
            await self._counted(call)
        except (ModelError, CapReached) as error:
            return _failure(key, error)
        return _answers(key, model)

    async def _counted(self, call: Awaitable[Paid[T]]) -> Paid[T]:
        paid = await call
        self.dollars += paid.dollars
        return paid

    async def _talk(self, key: str, model: ChatModel, settings: ModelSettings) -> AsyncIterator[Finding]:
        """A short conversation with the real prompt and `send`, which is just long enough to be cached."""
        bot, tools = self._config.settings.bots[0], (send_tool(stickers=True, workspaces=None).spec,)
        system = prompts.system(bot.name, bot.aliases, self._config.persona(bot.persona))
        lines = max(facts_of(key, settings).min_cached, 512) // LINE_TOKENS
        steps: list[Step] = []

        async def say(text: str) -> Paid[Answer]:
            steps.append(Prompt(text))
            request = Request(system, tuple(steps), OUTPUT, tools, cache_key="doctor")
            paid = await self._counted(self._door.ask(model, request, CHARGE))
            steps.extend([paid.value, *(Result(call.id, call.name, "ok") for call in paid.value.calls)])
            return paid

        talk = "".join(f"{line} Ana: I have now read page {line} of the book.\n" for line in range(1, lines))
        paid = await say(f"{talk}{lines} Bo: @you say hello, please.\n{prompts.ONLY_SEND}")
        yield _answers(key, model)
        if not _sends(paid.value):
            paid = await say(prompts.NUDGE)
        fault = "it did not call `send`, even when reminded, so nobody would hear it; choose a model that calls tools."
        yield check(_sends(paid.value), key, "it calls `send`", fault)

        for pause in CACHE_PAUSES:
            await asyncio.sleep(pause)
            usage = (await say(f"{lines + len(steps)} Bo: @you once more, please.")).usage
            if usage is None or usage.cached is None:
                yield Finding("warn", key, "it reports no cache figures, so all input counts at the full price; "
                              "see docs/providers.md.")  # fmt: skip
                return
            if usage.cached > usage.prompt / 2:
                yield Finding(
                    "ok", key, f"a second call read {usage.cached:,} of {usage.prompt:,} tokens from the cache"
                )
                return
        price = model.price(time.time())
        fault = "further calls missed the cache; if a relay is in between, go direct or pin one upstream."
        yield Finding("FAIL" if price.cache_read < price.input else "warn", key, fault)


def _sends(answer: Answer) -> bool:
    return any(call.name == "send" for call in answer.calls)


def _answers(key: str, model: Metered) -> Finding:
    rates = ", ".join(f"{name} ${rate:g}" for name, rate in asdict(model.price(time.time())).items() if rate)
    return Finding("ok", key, f"{model.name} answers; its price is {rates or 'nothing'}")


def _failure(key: str, error: ModelError | CapReached) -> Finding:
    if isinstance(error, CapReached):
        return Finding("FAIL", key, f"{error}; raise it in tuppence.toml, or wait.")
    fix = FIXES.get(error.kind, "check the model's name and settings against docs/providers.md")
    return Finding("FAIL", key, f"{str(error).rstrip('.')}; {fix}.")


def _blank() -> Image:
    PIL.Image.new("RGB", (64, 64), "white").save(jpeg := io.BytesIO(), "JPEG")
    return Image(jpeg.getvalue(), 64, 64)


def _silence() -> bytes:
    """A second of it."""
    with wave.open(audio := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(32_000))
    return audio.getvalue()
