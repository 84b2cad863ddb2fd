"""Real files of every kind that Telegram carries, each in a colour that can be recognised after downscaling."""

import gzip
import io
import json
from functools import cache
from pathlib import Path

import av
from PIL import Image, ImageColor

COLOURS = ("red", "lime", "blue", "yellow", "magenta", "cyan", "black", "white")


def picture(colour="red", size=(200, 150), format="JPEG", **options):
    file = io.BytesIO()
    Image.new("RGB" if format == "JPEG" else "RGBA", size, colour).save(file, format, **options)
    return file.getvalue()


def heic(name="blue"):
    """The library that reads them cannot write one. "sideways" is 400 by 200, to be turned."""
    return (Path(__file__).parent / f"files/{name}.heic").read_bytes()


def animation(*colours, format="GIF"):
    """A frame of each colour."""
    first, *others = (Image.new("RGB", (64, 48), colour) for colour in colours)
    file = io.BytesIO()
    first.save(file, format, save_all=True, append_images=others)
    return file.getvalue()


def webp(colour="red"):
    return picture(colour, (64, 64), "WEBP", lossless=True)


@cache
def movie(*colours, format="mp4", sound=False):
    """A second of each colour."""
    file = io.BytesIO()
    with av.open(file, "w", format) as container:
        stream = container.add_stream("libx264" if format == "mp4" else "libvpx-vp9", rate=5, width=64, height=48)
        audio = container.add_stream("aac", rate=48_000, layout="mono") if sound else None
        for colour in colours:
            for _ in range(5):
                container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), colour))))
        container.mux(stream.encode(None))
        if audio:
            _add_silence(container, audio, len(colours))
    return file.getvalue()


@cache
def ogg(seconds=2, **options):
    file = io.BytesIO()
    with av.open(file, "w", "ogg") as container:
        stream = container.add_stream(
            "libopus", rate=48_000, layout="mono", options={"compression_level": "0"} | options
        )
        _add_silence(container, stream, seconds)
    return file.getvalue()


def _add_silence(container, stream, seconds):
    frame = av.AudioFrame("s16", "mono", int(48_000 * seconds))
    frame.planes[0].update(bytes(frame.planes[0].buffer_size))
    frame.sample_rate, frame.pts = 48_000, 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def tgs(colour="red", **changes):
    """Empty in its first frames, as many are."""
    solid = {"ty": 1, "sc": "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(colour)), "sw": 512, "sh": 512}
    layer = solid | {"ind": 1, "ip": 10, "op": 60, "st": 0, "ks": {}}
    drawing = {"v": "5.5.2", "tgs": 1, "fr": 60, "ip": 0, "op": 60, "w": 512, "h": 512, "layers": [layer]}
    return gzip.compress(json.dumps(drawing | changes).encode(), mtime=0)


def colour_of(jpeg):
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    middle = image.getpixel((image.width // 2, image.height // 2))
    return min(COLOURS, key=lambda name: sum(abs(a - b) for a, b in zip(middle, ImageColor.getrgb(name), strict=True)))


def size_of(jpeg):
    return Image.open(io.BytesIO(jpeg)).size
