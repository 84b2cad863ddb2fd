import re
import subprocess
from io import BytesIO

import pytest
from PIL import Image, ImageSequence

from tests.fakes.provider import call, send
from tests.fakes.telegram import GROUP

ON = {"workspace": {"enabled": True}, "media": {"mode": "off"}}


def line_of(request, words):
    """The number under which the model was shown a message."""
    return int(re.findall(rf"^(\d+)\b.*{words}", request.text, re.MULTILINE)[-1])


async def results_of(group, *replies, **how):
    group.provider.script(*replies, send(f"Done after {len(group.turns)}."))
    await group.ask("go", **how)
    return group.turns[-1].results[-sum(len(reply.calls) for reply in replies) :]


@pytest.fixture
def video(tmp_path):
    """A second of red, a second of yellow beside blue, a second of red."""
    middle = "enable='gte(t,1)*lt(t,2)':t=fill"
    context = f"color=red:s=64x32:r=10:d=3,drawbox=w=32:c=yellow:{middle},drawbox=x=32:c=blue:{middle}"
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", context, tmp_path / "made.mp4"], check=True)
    return (tmp_path / "made.mp4").read_bytes()


async def test_a_member_sends_a_video_and_gets_back_a_black_and_white_gif_cut_from_it(group, video):
    def respond(request):
        if "send" not in request.tools:
            return None
        if request.results:
            return send(files=["cut.gif"])
        command = 'ffmpeg -v error -ss 1 -t 1 -i "$1" -vf format=gray cut.gif'
        return call("bash", command=command, attach=[line_of(request, "black and white")])

    group.provider.respond = respond
    group.folder.chmod(0o700)
    await group.spawn(workspace={"enabled": True})
    asked = group.telegram.send_video(video, "@mochi_bot the middle second as a black and white GIF, please")
    [post] = await group.telegram.wait_for_posts(1, timeout=60)

    assert (post.kind, post.reply_to) == ("animation", asked["message_id"])
    frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(BytesIO(post.content)))]
    assert len(frames) == 10
    for frame in frames:
        assert all(red == green == blue for _, (red, green, blue) in frame.getcolors())
        assert frame.getpixel((16, 16))[0] > 200
        assert frame.getpixel((48, 16))[0] < 50
    assert len(group.turns) == 2


async def test_the_workspace_is_off_until_the_owner_turns_it_on(group):
    await group.start()
    await group.ask()
    assert not {"bash", "read", "write", "edit"} & set(group.turns[-1].tools)
    assert not (group.folder / "data/workspaces").exists()
    await group.start(**ON)
    await group.ask()
    assert {"bash", "read", "write", "edit"} <= set(group.turns[-1].tools)
    assert re.search(rb"No network\. Has [\w ]*ffmpeg", group.turns[-1].raw)


async def test_a_script_is_written_edited_read_and_run(group):
    await group.start(**ON)
    assert await results_of(
        group,
        call("write", path="a/go.sh", text="echo one\necho two\nexit 3\n"),
        call("edit", path="a/go.sh", old="one", new="一") + call("edit", path="a/go.sh", old="two", new="二"),
        call("read", path="/work/a/go.sh", start=5),
        call("bash", command="sh a/go.sh"),
    ) == ["ok", "ok", "ok", "一\necho 二\nexit 3\n", "一\n二\n[exit 3]"]


async def test_each_mistake_goes_back_to_the_model_as_one_line(group):
    await group.start(**ON)
    _, *errors = await results_of(
        group,
        call("bash", command="echo a a > twice; head -c 9 /dev/zero > binary"),
        call("edit", path="twice", old="a", new="b"),
        call("read", path="missing"),
        call("read", path="binary"),
        call("write", path="/etc/passwd", text=""),
        call("bash", command="true", attach=[999]),
    )
    assert errors == [
        "error: old occurs 2 times; it must occur once",
        "error: cannot read missing: no such file",
        "error: it is not text",
        "error: cannot write /etc/passwd: it is outside /work",
        "error: there is no line 999",
    ]


async def test_a_long_file_is_read_a_part_at_a_time(group):
    await group.start(**ON)
    _, first = await results_of(group, call("bash", command="seq 800 > long"), call("read", path="long"))
    text, start = re.fullmatch(r"(.*)\n\[read on with start=(\d+), of \d+]", first, re.DOTALL).groups()
    [rest] = await results_of(group, call("read", path="long", start=int(start)))
    assert (text + rest).split() == [str(number) for number in range(1, 801)]


async def test_an_attachments_name_stays_a_name(group):
    await group.start(**ON)
    document = group.telegram.send_document(b"inside", "../$(touch x)';.txt", "my notes")
    await group.ask()
    line = line_of(group.turns[-1], "my notes")
    [result] = await results_of(group, call("bash", command='cat "$1"; echo; ls', attach=[line]))
    assert result == f"[saved in/{document['message_id']}-..___touch_x___.txt]\ninside\nin"


async def test_results_go_out_as_an_album_and_a_document(group):
    await group.start(**ON)
    group.provider.script(
        call("bash", command="ffmpeg -v error -f lavfi -i testsrc=s=32x32 -frames 2 %d.png; echo 1,2 > table.csv"),
        send(files=["1.png", "/work/2.png", "table.csv"]),
    )
    posts = await group.ask()
    assert [post.kind for post in posts] == ["photo", "photo", "document"]
    assert len(group.telegram.called("sendMediaGroup")) == 1
    assert (posts[2].text, posts[2].content) == ("table.csv", b"1,2\n")


async def test_neither_the_bots_secrets_nor_another_chats_files_can_be_had(group):
    other = group.telegram.add_chat()
    await group.start(**ON, telegram={"chats": [GROUP, other]})
    await results_of(group, call("write", path="ours", text="private"))
    command = f"ls; cat {group.folder}/.env; ln -s {group.folder}/.env link"
    [result] = await results_of(group, call("bash", command=command), chat=other)
    assert result == f"cat: {group.folder}/.env: No such file or directory"
    assert await results_of(group, call("bash", command="ls")) == ["ours"]
