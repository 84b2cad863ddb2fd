"""Turns a document into text for the main model. A vision model reads its pictures and scans."""

from hashlib import sha256

from cachetools import TTLCache

from tuppence.archive.ledger import Charge
from tuppence.bot.media.perception import MISHAPS, USUAL_QUESTION, Perception
from tuppence.web.documents import Document

COPY_OUT = "Write out the text of each page in its own language, and describe any picture briefly."
KEPT_READINGS = 16
KEPT_SECONDS = 300


class DocumentReader:
    def __init__(self, perception: Perception) -> None:
        self._perception = perception
        # So that reading on through a scan pays nothing, and goes on in the same words.
        self._scans = TTLCache[tuple[object, ...], str](KEPT_READINGS, KEPT_SECONDS)

    async def text_of(self, document: Document, question: str, charge: Charge) -> str:
        """The document's text, after what the vision model says of its pictures.

        `question` is for that model, and may be empty. Raises `MISHAPS` for a lone picture only.
        """
        if not document.pictures:
            return document.text
        if not document.text:
            [picture] = document.pictures
            return await self._perception.ask_about_picture(
                picture, question or USUAL_QUESTION, charge
            )
        try:
            reading = await self._read_scans(document.pictures, question or COPY_OUT, charge)
        except MISHAPS as mishap:  # Its other pages may still be of use.
            return f"[its scanned pages could not be read: {mishap}]\n{document.text}"
        return f"[from the scanned pages]\n{reading}\n[the file's own text]\n{document.text}"

    async def _read_scans(self, pages: tuple[bytes, ...], question: str, charge: Charge) -> str:
        key = (charge.chat, question, sha256(b"".join(pages)).digest())
        reading = self._scans.get(key)
        if reading is None:
            reading = await self._perception.ask_about_scans(pages, question, charge)
            self._scans[key] = reading
        return reading
