"""Speech to text, and text to a picture. Both are priced by the piece, so their token counts are left out."""

import asyncio
import base64
from contextlib import suppress

from tuppence.models.endpoint import Service
from tuppence.models.providers import Wire
from tuppence.models.replies import dig
from tuppence.models.types import Billed, Failure, Usage

# Servers tell the format by the file's name. Any other is named after its subtype, such as ogg or mp4.
AUDIO_SUFFIXES = {"mpeg": "mp3", "x-m4a": "m4a", "x-wav": "wav", "opus": "ogg"}


class SpeechModel(Service):
    async def transcribe(self, audio: bytes, mime: str) -> Billed[str]:
        route = self.endpoint.route
        subtype = mime.partition(";")[0].rpartition("/")[2]
        suffix = AUDIO_SUFFIXES.get(subtype, subtype if subtype.isalnum() else "ogg")
        if route.provider.wire is Wire.OPENROUTER:
            speech = {"data": base64.b64encode(audio).decode(), "format": suffix}
            reply = await self.endpoint.post(
                "/audio/transcriptions", {"model": route.model, "input_audio": speech}
            )
        else:
            file = (f"speech.{suffix}", audio, "application/octet-stream")
            reply = await self.endpoint.post("/audio/transcriptions", {"model": route.model}, file)
        text = dig(reply.body, "text")
        if not isinstance(text, str):
            raise self.endpoint.error(Failure.EMPTY, "no transcript", reply.bill)
        return Billed(text.strip(), Usage(), reply.bill.dollars)


class PictureModel(Service):
    async def draw(self, prompt: str) -> Billed[bytes]:
        route = self.endpoint.route
        if route.provider.wire is Wire.GEMINI:
            body = {
                "contents": [{"parts": [{"text": prompt}]}],
                "generationConfig": {"responseModalities": ["IMAGE"]},
            }
            reply = await self.endpoint.post(f"/v1beta/models/{route.model}:generateContent", body)
            parts = dig(reply.body, "candidates.0.content.parts") or []
            pictures = [data for part in parts if (data := dig(part, "inlineData.data"))]
            encoded = pictures[-1] if pictures else None  # Earlier ones are drafts.
        elif route.provider.wire is Wire.OPENROUTER:
            messages = [{"role": "user", "content": prompt}]
            body = {"model": route.model, "messages": messages, "modalities": ["image"]}
            reply = await self.endpoint.post("/chat/completions", body)
            encoded = dig(reply.body, "choices.0.message.images.0.image_url.url")
        else:
            # OpenAI's own models always answer in base64, and refuse to be asked for it.
            form = {} if route.named("gpt-image") else {"response_format": "b64_json"}
            reply = await self.endpoint.post(
                "/images/generations", {"model": route.model, "prompt": prompt} | form
            )
            encoded = dig(reply.body, "data.0.b64_json")
        with suppress(ValueError):
            if encoded and isinstance(encoded, str):
                # Right after parsing the reply, decoding ten megabytes would stall the event loop.
                picture = await asyncio.to_thread(
                    base64.b64decode, encoded.rpartition(",")[2], validate=True
                )
                return Billed(picture, Usage(), reply.bill.dollars)
        raise self.endpoint.error(Failure.EMPTY, "no picture", reply.bill)
