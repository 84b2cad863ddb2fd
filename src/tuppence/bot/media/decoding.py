"""Turns a stranger's pictures, videos and speech into what a model takes.

All of it runs in a worker process, which alone loads the codecs.
"""

import gzip
import io
import itertools
import json
from typing import TYPE_CHECKING, NamedTuple

from tuppence.core.isolated import Unreadable
from tuppence.core.pictures import MOST_PIXELS, open_picture
from tuppence.models.types import Image

if TYPE_CHECKING:
    from av.container import InputContainer
    from PIL.Image import Image as Bitmap

WITH_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")  # A JPEG's second picture is not a frame.
MOST_ANIMATED_PIXELS = 500_000_000
LARGEST_LOTTIE = 4 * 2**20  # inflated
LONGEST_SPEECH = 15 * 60
FRAMES_PAST_A_KEYFRAME = 150
BACKDROP = "#ddd"  # for what is transparent: both white and black lettering show on it
# FFmpeg would otherwise take a "video" for a playlist, and fetch what that names.
CONFINED = {
    "format_whitelist": "mov,matroska,ogg,mp3",
    "protocol_whitelist": "none",
    "max_pixels": str(MOST_PIXELS),
}
# By a packet's configuration number: RFC 6716, 3.1
OPUS_FRAME_MS = (10, 20, 40, 60) * 3 + (10, 20) * 2 + (2.5, 5, 10, 20) * 4


class Speech(NamedTuple):
    ogg: bytes
    seconds: float


def still(content: bytes, side: int, frames: int = 1) -> list[Image]:
    """A picture, upright and at most `side` pixels wide and high.

    An animation, or a TIFF of several pages, gives up to `frames` different ones, evenly spread.
    """
    picture = open_picture(content)
    total = getattr(picture, "n_frames", 1) if picture.format in WITH_FRAMES else 1
    # To reach a frame, all those before it are decoded.
    total = min(total, MOST_ANIMATED_PIXELS // (picture.width * picture.height))
    images = []
    for frame in sorted({int(total * (part + 0.5) / frames) for part in range(frames)}):
        picture.seek(frame)
        images.append(_as_jpeg(picture.copy() if total > 1 else picture, side))
    return list(dict.fromkeys(images))


def lottie(content: bytes, side: int) -> list[Image]:
    """The middle frame of a TGS sticker: the first is often empty."""
    from rlottie_python.rlottie_wrapper import LottieAnimation

    inflated = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_LOTTIE + 1)
    if len(inflated) > LARGEST_LOTTIE:
        raise Unreadable(f"it inflates to over {LARGEST_LOTTIE >> 20} MB")
    drawing = json.loads(inflated)
    # An asset's "p" is a bitmap or its path. Telegram allows none, and it would escape our limits.
    drawing["assets"] = [asset for asset in drawing.get("assets", ()) if "p" not in asset]
    with LottieAnimation.from_data(json.dumps(drawing)) as animation:
        middle = animation.lottie_animation_get_totalframe() // 2
        return [_as_jpeg(animation.render_pillow_frame(middle, width=side, height=side), side)]


def video(content: bytes, side: int, count: int) -> list[Image]:
    """Up to `count` different frames, evenly spread."""
    import av

    frames = []
    with _open(content) as container:
        for part in range(count):
            moment = int((container.duration or 0) * (part + 0.5) / count)
            container.seek(moment)
            frame = None
            for frame in itertools.islice(container.decode(video=0), FRAMES_PAST_A_KEYFRAME):
                if frame.time * av.time_base >= moment:
                    break
            if frame:
                bitmap = frame.to_image()  # type: ignore[no-untyped-call]
                frames.append(_as_jpeg(bitmap.rotate(frame.rotation, expand=True), side))
    if not frames:
        raise Unreadable("it holds no picture")
    return list(dict.fromkeys(frames))


def speech(content: bytes) -> Speech:
    """The sound as Ogg Opus, with its measured length. It is billed by that, and headers lie."""
    is_opus = content.startswith(b"OggS") and content.startswith(b"OpusHead", 28)
    ogg = content if is_opus else _as_opus(content)
    if (seconds := _opus_seconds(ogg)) > LONGEST_SPEECH:
        raise Unreadable(f"it is over {LONGEST_SPEECH // 60} minutes long")
    return Speech(ogg, seconds)


def _as_jpeg(bitmap: "Bitmap", side: int) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    if bitmap.mode.startswith("I;16"):
        bitmap = bitmap.convert("I").point(lambda grey: grey / 256).convert("L")
    if bitmap.mode in ("1", "P"):  # Pillow would shrink these by dropping pixels, and thin strokes.
        bitmap = bitmap.convert("RGBA")
    bitmap.thumbnail((side, side))
    bitmap = ImageOps.exif_transpose(bitmap).convert("RGBA")
    flat = Pillow.new("RGB", bitmap.size, BACKDROP)
    flat.paste(bitmap, mask=bitmap)
    jpeg = io.BytesIO()
    flat.save(jpeg, "JPEG", quality=80)
    return Image(jpeg.getvalue(), *flat.size)


def _open(content: bytes) -> "InputContainer":
    import av

    return av.open(io.BytesIO(content), "r", options=CONFINED)


def _as_opus(content: bytes) -> bytes:
    import av

    ogg = io.BytesIO()
    with _open(content) as source, av.open(ogg, "w", "ogg") as target:
        stream = target.add_stream("libopus", rate=16_000, layout="mono")
        for frame in itertools.chain(source.decode(audio=0), [None]):
            target.mux(stream.encode(frame))
    return ogg.getvalue()


def _opus_seconds(ogg: bytes) -> float:
    """Adds up the lengths that the packets state. It needs no codec, so no `video` extra."""
    milliseconds = 0.0
    at = 0
    starts_packet = True
    while at < len(ogg):
        if not ogg.startswith(b"OggS", at) or ogg[at + 14 : at + 18] != ogg[14:18]:
            raise Unreadable("it is not one whole Ogg stream")
        segments = ogg[at + 27 : at + 27 + ogg[at + 26]]
        at += 27 + len(segments)
        for size in segments:
            if starts_packet and size and not ogg.startswith((b"OpusHead", b"OpusTags"), at):
                # Its first byte gives its frames' length and number, or says that the next does.
                configuration, code = ogg[at] >> 3, ogg[at] & 3
                frames = ogg[at + 1] & 63 if code == 3 else (1, 2, 2)[code]
                milliseconds += frames * OPUS_FRAME_MS[configuration]
            at += size
            starts_packet = size < 255
    return milliseconds / 1000
