"""Models that turn speech into text, text into a picture, and texts into vectors.

Speech and pictures are priced by the piece, so their token counts are left out of the bill.
"""

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress

from pydantic import FiniteFloat, TypeAdapter

from tuppence.models.endpoint import Endpoint
from tuppence.models.json_values import Json, dig, objects, text_at
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Failure, Usage

# These requests set no limit, but no transcript or picture counts as more tokens.
MOST_OUTPUT = 32_000
DIMENSIONS = 512  # asked of the models that can shorten their vectors, since no more are stored
VECTORS = TypeAdapter(list[list[FiniteFloat]])


class SpeechModel(Endpoint):
    async def transcribe(self, audio: bytes, mime: str) -> Billed[str]:
        suffix = mime.removeprefix("audio/")  # Servers tell the format by the file's name.
        body: Json = {"model": self.route.model}
        file = None
        if self.route.wire is Wire.OPENROUTER:
            body["input_audio"] = {"data": base64.b64encode(audio).decode(), "format": suffix}
        else:
            file = (f"speech.{suffix}", audio)
        reply = await self.post("/audio/transcriptions", body, MOST_OUTPUT, file)
        text = dig(reply.body, "text")
        if not isinstance(text, str):
            raise self.error(Failure.EMPTY, "no transcript in the reply", reply.bill)
        return Billed(text.strip(), Usage(), reply.bill.dollars)


class PictureModel(Endpoint):
    async def draw(self, prompt: str) -> Billed[bytes]:
        reply = await self.post(*self._request(prompt), MOST_OUTPUT)
        # Gemini's earlier pictures are drafts.
        parts = reversed(objects(dig(reply.body, "candidates.0.content.parts")))
        paths = ("inlineData.data", "choices.0.message.images.0.image_url.url", "data.0.b64_json")
        for holder in (*parts, reply.body):
            if encoded := text_at(holder, *paths).rpartition(",")[2]:  # It may be a data: address.
                with suppress(ValueError):
                    # Right after parsing the reply, decoding ten megabytes would stall the loop.
                    picture = await asyncio.to_thread(base64.b64decode, encoded, validate=True)
                    return Billed(picture, Usage(), reply.bill.dollars)
        raise self.error(Failure.EMPTY, "no picture in the reply", reply.bill)

    def _request(self, prompt: str) -> tuple[str, Json]:
        model = self.route.model
        if self.route.wire is Wire.GEMINI:
            return f"/v1beta/models/{model}:generateContent", {
                "contents": [{"parts": [{"text": prompt}]}],
                "generationConfig": {"responseModalities": ["IMAGE"]},
            }
        if self.route.wire is Wire.OPENROUTER:
            asked = [{"role": "user", "content": prompt}]
            return "/chat/completions", {"model": model, "messages": asked, "modalities": ["image"]}
        # OpenAI's own models always answer in base64, and refuse to be asked for it.
        form = {} if self.route.named("gpt-image") else {"response_format": "b64_json"}
        return "/images/generations", {"model": model, "prompt": prompt, **form}


class EmbeddingModel(Endpoint):
    async def embed(self, texts: Sequence[str]) -> Billed[list[list[float]]]:
        reply = await self.post(*self._request(texts), 0)
        items = objects(dig(reply.body, "data", "embeddings"))
        with suppress(ValueError, TypeError):
            items.sort(key=lambda item: item.get("index") or 0)
            vectors = VECTORS.validate_python([dig(item, "embedding", "values") for item in items])
            if len(vectors) == len(texts) and len(set(map(len, vectors))) == 1 and vectors[0]:
                return reply.billed(vectors)
        cause = "the reply does not hold a vector for each text"
        raise self.error(Failure.REJECTED, cause, reply.bill)

    def _request(self, texts: Sequence[str]) -> tuple[str, Json]:
        model = self.route.model
        if self.route.wire is Wire.GEMINI:
            each = {"model": f"models/{model}", "outputDimensionality": DIMENSIONS}
            requests = [{**each, "content": {"parts": [{"text": text}]}} for text in texts]
            return f"/v1beta/models/{model}:batchEmbedContents", {"requests": requests}
        size = {"dimensions": DIMENSIONS} if self.route.named("text-embedding-3") else {}
        return "/embeddings", {"model": model, "input": list(texts), **size}
