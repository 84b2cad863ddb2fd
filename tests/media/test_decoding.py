import base64
import gzip
import io

import pytest
from PIL import Image

from tests.media.samples import animation, colour_of, heic, movie, ogg, picture, size_of, tgs, webp
from tuppence.bot.media import decoding
from tuppence.core.isolated import Unreadable, run_isolated


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "taken at home"
    [image] = decoding.still(picture(size=(400, 200), exif=exif), 100)
    assert (image.width, image.height) == size_of(image.jpeg) == (50, 100)
    assert b"taken at home" not in image.jpeg


@pytest.mark.parametrize("mode", ["1", "P", "L", "I;16"])
def test_thin_lines_survive_downscaling_in_any_kind_of_png(mode):
    scan, file = Image.new("L", (400, 400), 255), io.BytesIO()
    for row in range(0, 400, 4):
        scan.paste(0, (0, row, 400, row + 1))
    (scan.convert("I").point(lambda grey: grey * 257) if mode == "I;16" else scan).convert(mode).save(file, "PNG")
    [image] = decoding.still(file.getvalue(), 100)
    assert Image.open(io.BytesIO(image.jpeg)).getpixel((50, 50)) == pytest.approx((191,) * 3, abs=4)


@pytest.mark.parametrize("format", ["HEIC", "AVIF", "BMP", "TIFF", "ICO", "JPEG2000"])
def test_the_formats_of_phones_and_scanners_are_decoded(format):
    [image] = decoding.still(heic("blue") if format == "HEIC" else picture("blue", format=format), 100, 3)
    assert (colour_of(image.jpeg), image.width) == ("blue", 100)


def test_a_heic_photo_is_turned_upright_once():
    [image] = decoding.still(heic("sideways"), 100)
    assert size_of(image.jpeg) == (50, 100)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_gives_evenly_spread_frames_or_its_middle_one(format):
    content = animation("white", "red", "black", "lime", "yellow", "blue", format=format)
    assert [colour_of(image.jpeg) for image in decoding.still(content, 64, 3)] == ["red", "lime", "blue"]
    assert [colour_of(image.jpeg) for image in decoding.still(content, 64, 1)] == ["lime"]


def test_what_is_transparent_gets_a_light_backdrop():
    assert colour_of(decoding.still(webp((0, 0, 0, 0)), 100)[0].jpeg) == "white"


def test_a_bitmap_inside_an_animated_sticker_is_not_decoded():
    png = base64.b64encode(picture("blue", (512, 512), "PNG")).decode()
    asset = {"id": "a", "w": 512, "h": 512, "u": "", "p": f"data:image/png;base64,{png}", "e": 1}
    layer = {"ty": 2, "refId": "a", "ind": 1, "ip": 0, "op": 60, "st": 0, "ks": {}}
    [image] = decoding.lottie(tgs(assets=[asset], layers=[layer]), 64)
    assert colour_of(image.jpeg) == "white"


async def test_what_is_too_large_or_of_another_kind_is_refused(tmp_path):
    Image.new("1", (8000, 7000)).save(tmp_path / "vast.png")
    (tmp_path / "own.mp4").write_bytes(movie("blue"))
    playlist = f"ffconcat version 1.0\nfile '{tmp_path}/own.mp4'\n".encode()
    for function, arguments, reason in [
        (decoding.still, ((tmp_path / "vast.png").read_bytes(), 64), "million pixels"),
        (decoding.still, (picture(format="TGA"), 64), "unknown kind"),
        (decoding.lottie, (gzip.compress(b" " * 5_000_000), 64), "inflates"),
        (decoding.video, (playlist, 64, 3), "unknown kind"),
        (decoding.video, (picture(format="GIF"), 64, 3), "unknown kind"),  # FFmpeg could, but is not allowed to.
        (decoding.speech, (ogg(1) + ogg(2),), "one whole Ogg stream"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await run_isolated(function, *arguments, seconds=60)


@pytest.mark.parametrize("frame_duration", ["2.5", "20", "60", "120"])
def test_speech_is_measured_from_its_packets(frame_duration):
    assert decoding.speech(ogg(3, frame_duration=frame_duration)).seconds == pytest.approx(3, abs=0.13)


def test_a_video_note_gives_only_its_sound():
    speech = decoding.speech(movie("red", "blue", sound=True))
    assert speech.ogg.startswith(b"OggS") and speech.seconds == pytest.approx(2, abs=0.1)


def test_speech_past_the_limit_is_refused():
    minute = ogg(60)
    sound = minute[minute.index(b"OggS", minute.index(b"OpusTags")) :]
    assert decoding.speech(minute + sound * 13).seconds == pytest.approx(14 * 60, abs=1)
    with pytest.raises(Unreadable, match="15 minutes"):
        decoding.speech(minute + sound * 15)
