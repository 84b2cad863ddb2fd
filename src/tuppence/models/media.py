"""Models that turn speech into text, and text into a picture.

Both are priced by the piece, so their token counts are left out of the bill.
"""

import asyncio
import base64
from contextlib import suppress

from tuppence.models.endpoint import Expected, Reply, Service
from tuppence.models.json_values import Json, dig, objects, text_at
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Failure, Usage

# Servers tell the format by the file's name. Any other is named after its subtype, such as ogg.
AUDIO_SUFFIXES = {"mpeg": "mp3", "x-m4a": "m4a", "x-wav": "wav", "opus": "ogg"}
# These requests set no limit, but no transcript or picture counts as more tokens.
ANY_PIECE = Expected(output=32_000)


class SpeechModel(Service):
    async def transcribe(self, audio: bytes, mime: str) -> Billed[str]:
        subtype = mime.partition(";")[0].rpartition("/")[2]
        suffix = AUDIO_SUFFIXES.get(subtype, subtype if subtype.isalnum() else "ogg")
        body: Json = {"model": self.endpoint.route.model}
        file = None
        if self.endpoint.route.provider.wire is Wire.OPENROUTER:
            body["input_audio"] = {"data": base64.b64encode(audio).decode(), "format": suffix}
        else:
            file = (f"speech.{suffix}", audio, "application/octet-stream")
        reply = await self.endpoint.post("/audio/transcriptions", body, ANY_PIECE, file)
        text = dig(reply.body, "text", "data.text")
        if not isinstance(text, str):
            cause = "HTTP 200: no transcript in the reply"
            raise self.endpoint.error(Failure.EMPTY, cause, reply.bill)
        return Billed(text.strip(), Usage(), reply.bill.dollars)


class PictureModel(Service):
    async def draw(self, prompt: str) -> Billed[bytes]:
        reply = await self._ask(prompt)
        if encoded := _picture_in(reply.body).rpartition(",")[2]:  # It may be a data: address.
            with suppress(ValueError):
                # Right after parsing the reply, decoding ten megabytes would stall the event loop.
                picture = await asyncio.to_thread(base64.b64decode, encoded, validate=True)
                return Billed(picture, Usage(), reply.bill.dollars)
        raise self.endpoint.error(Failure.EMPTY, "HTTP 200: no picture in the reply", reply.bill)

    async def _ask(self, prompt: str) -> Reply[object]:
        route = self.endpoint.route
        body: Json
        if route.provider.wire is Wire.GEMINI:
            path = f"/v1beta/models/{route.model}:generateContent"
            body = {
                "contents": [{"parts": [{"text": prompt}]}],
                "generationConfig": {"responseModalities": ["IMAGE"]},
            }
        elif route.provider.wire is Wire.OPENROUTER:
            path = "/chat/completions"
            messages = [{"role": "user", "content": prompt}]
            body = {"model": route.model, "messages": messages, "modalities": ["image"]}
        else:
            path = "/images/generations"
            body = {"model": route.model, "prompt": prompt}
            # OpenAI's own models always answer in base64, and refuse to be asked for it.
            if not route.named("gpt-image"):
                body["response_format"] = "b64_json"
        return await self.endpoint.post(path, body, ANY_PIECE)


def _picture_in(body: object) -> str:
    """The picture in a reply of any format, in base64. Empty if there is none."""
    # Gemini's earlier pictures are drafts.
    for part in reversed(objects(dig(body, "candidates.0.content.parts"))):
        if picture := text_at(part, "inlineData.data"):
            return picture
    return text_at(body, "choices.0.message.images.0.image_url.url", "data.0.b64_json")
