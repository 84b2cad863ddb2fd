import pytest

from tests.fakes.provider import fail
from tests.media.samples import COLOURS, colour_of, movie, ogg, picture, size_of
from tuppence.core.errors import OwnerError

INLINE = {"media": {"mode": "inline"}, "models": {"main": {"sees": True}}}


def colours(request):
    return [colour_of(image) for image in request.images]


async def test_four_downscaled_pictures_go_to_the_main_model_and_the_rest_stay_placeholders(group, aides):
    await group.start(**INLINE)
    for number, colour in enumerate(COLOURS[:6]):
        caption = None if number else "@mochi_bot pick one"
        group.telegram.send_photo(picture(colour, (2048, 1024)), caption, media_group_id="a")
    await group.settled()
    [turn] = group.provider.requests
    assert colours(turn) == list(COLOURS[:4]) and size_of(turn.images[0]) == (1024, 512)
    assert turn.last.count("[photo]") == 6 and "lines: 1, 2, 3, 4." in turn.last


async def test_a_picture_is_attached_once_an_epoch_and_leaves_with_it(group, aides):
    await group.start(**INLINE)
    photo = group.telegram.send_photo(picture())
    await group.ask(reply_to=photo)
    await group.start()
    await group.ask(reply_to=photo)
    first, second = group.turns
    assert second.extends(first) and colours(second) == ["red"]

    await group.start(bots=[{"name": "Mochi", "aliases": ["Mo"], "chattiness": 0}])
    await group.ask()
    assert not group.turns[-1].images and not group.rows("SELECT 1 FROM steps WHERE step ->> '$.images[0]' NOTNULL")
    await group.ask(reply_to=photo)
    assert colours(group.turns[-1]) == ["red"]


async def test_pictures_count_toward_a_small_window(group, aides):
    await group.start(media={"mode": "inline"}, models={"main": {"sees": True, "context_window": 8192}})
    for colour in COLOURS[:4]:
        group.telegram.send_photo(picture(colour, (1024, 1024)))
    await group.ask()
    assert colours(group.turns[0]) == ["yellow"]


async def test_a_video_is_one_frame_and_voice_is_still_transcribed(group, aides):
    await group.start(**INLINE)
    group.telegram.send_video(movie("red", "lime", "blue"))
    group.telegram.send_voice(ogg())
    group.telegram.send_photo(b"broken")
    assert await group.ask()
    assert colours(group.turns[0]) == ["lime"] and "Shall we meet at noon?" in group.turns[0].last and not aides.seen


async def test_a_picture_that_the_provider_refuses_does_not_silence_the_chat(group):
    await group.start(**INLINE)
    group.provider.respond = lambda request: fail(400, "Could not process image") if request.images else None
    group.telegram.send_photo(picture())
    assert await group.ask("what is this?") and await group.ask("anyway, lunch?")
    assert [len(request.images) for request in group.turns] == [1, 1, 0, 0]  # One error may be chance.


async def test_a_model_that_cannot_see_is_refused_at_start_up(group):
    with pytest.raises(OwnerError, match="not known to see"):
        await group.start(media={"mode": "inline"})
