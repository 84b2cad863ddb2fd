import asyncio
import csv
import re
import subprocess
from io import BytesIO

import pytest
from PIL import Image, ImageSequence

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import BO, GROUP, person, too_many_requests
from tests.stage import eventually
from tuppence.workspace import attachments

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
        "error: it holds no text",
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


async def test_a_command_is_handed_what_a_model_may_see_of_the_chat_and_keeps_none(group):
    other = group.telegram.add_chat()
    await group.start(**ON, telegram={"chats": [GROUP, other]}, defaults={"timezone": "Asia/Shanghai"})
    noon = int(group.clock()) // 86400 * 86400 - 86400 + 4 * 3600
    group.telegram.say("too old", date=noon - 40 * 86400)
    group.telegram.say("elsewhere", chat=other)
    group.telegram.say('一, "二"\n三', sender=person(7, "张伟"), date=noon)
    group.telegram.say("me too", sender=person(8, "张伟"), date=noon)
    group.telegram.say("a secret", sender=BO)
    group.telegram.say("/ignoreme", sender=BO)
    await group.settled()
    first, second = await results_of(
        group, call("bash", command="cat /tmp/chat.csv", history="30d"), call("bash", command="ls -A /tmp /work")
    )
    told, *lines = first.splitlines(keepends=True)
    rows = list(csv.DictReader(lines))
    assert [(row["sender"], row["text"]) for row in rows] == [
        ("张伟#2", '一, "二"\n三'),
        ("张伟", "me too"),
        ("Ana", "@mochi_bot go"),
    ]
    assert rows[0]["date"].endswith(" 12:00:00") and "had 3 messages" in told
    assert second.split() == ["/tmp:", "/work:"]


async def test_what_a_command_printed_of_the_chat_goes_when_it_is_hidden(group):
    await group.start(**ON, telegram={"chats": [forum := group.telegram.add_chat("forum")]})
    topic = group.telegram.add_topic(forum)
    group.telegram.say("a secret", sender=BO, chat=forum, topic=topic)
    await results_of(group, call("bash", command="cat /tmp/chat.csv", history="1d"), chat=forum)
    assert "a secret" in group.turns[-1].text
    group.telegram.say("/ignoreme", sender=BO, chat=forum, topic=topic)
    await group.ask("again", chat=forum)
    assert "a secret" not in group.turns[-1].text


async def test_without_the_history_tool_no_command_gets_the_chat(group):
    await group.start(**ON, defaults={"tools": ["workspace"]})
    [result] = await results_of(group, call("bash", command="cat /tmp/chat.csv", history="1d"))
    assert b"chat.csv has" not in group.turns[0].raw and "@mochi_bot" not in result


async def test_a_task_sends_the_files_that_its_result_names(group):
    await group.start(**ON)
    work = iter([call("bash", command="echo 1,2 > 表.csv"), say("See /work/表.csv, but not /work/none.txt.")])
    talk = iter([call("task", goal="a table") + send("On it")])
    group.provider.respond = lambda request: next(talk if "send" in request.tools else work)
    await group.ask()
    *_, file = await group.telegram.wait_for_posts(3)
    assert (file.text, file.content, file.reply_to) == ("表.csv", b"1,2\n", group.asked["message_id"])


async def test_a_tasks_file_that_waits_over_a_restart_still_comes(group):
    await group.start(**ON)
    gate = asyncio.Event()
    work = iter([call("bash", command="echo 1,2 > a.csv"), say("See /work/a.csv").after(gate)])
    talk = iter([call("task", goal="a table") + send("On it")])
    group.provider.respond = lambda request: next(talk if "send" in request.tools else work)
    await group.ask()
    group.telegram.faults.extend([None, too_many_requests(60)])
    gate.set()
    waiting = "SELECT 1 FROM outbox WHERE key LIKE 'files %' AND state = 'queued'"
    await eventually(lambda: group.telegram.called("sendDocument") and group.rows(waiting))
    await group.start()
    await group.settled()
    _, _, file = group.telegram.posts
    assert (file.text, file.content) == ("a.csv", b"1,2\n")


async def test_a_task_starts_again_when_something_in_its_table_is_hidden(group):
    await group.start(**ON)
    group.telegram.say("a secret", sender=BO)
    gate = asyncio.Event()
    work = iter([call("bash", command="cat /tmp/chat.csv", history="1d"), say("A secret.").after(gate), say("None.")])
    talk = iter([call("task", goal="read it") + send("On it")])
    group.provider.respond = lambda request: next(talk if "send" in request.tools else work)
    await group.ask()
    await eventually(lambda: len(group.provider.requests) == 3)
    group.telegram.say("/ignoreme", sender=BO)
    await group.settled()
    gate.set()
    assert (await group.telegram.wait_for_posts(3))[-1].text == "None."


async def test_a_file_in_an_old_encoding_is_not_read_as_garbage(group):
    await group.start(**ON)
    group.telegram.send_document("明天下午三点开会".encode("gbk"), "note.txt")
    _, text = await results_of(group, call("bash", command='cp "$1" note', attach=[1]), call("read", path="note"))
    assert text.endswith("明天下午三点开会")


async def test_a_saved_attachment_goes_with_its_message(group):
    await group.start(**ON)
    group.telegram.send_document(b"his", "his.txt", sender=BO)
    kept = group.telegram.send_document(b"hers", "hers.txt")
    await results_of(group, call("bash", command="true", attach=[1, 2]))
    group.telegram.say("/forgetme yes", sender=BO)
    await group.settled()
    assert await results_of(group, call("bash", command="ls in")) == [f"{kept['message_id']}-hers.txt"]


def test_removing_attachments_follows_no_link(tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/7-notes").touch()
    (tmp_path / "in").symlink_to(tmp_path / "host")
    attachments.remove(tmp_path, [7])
    assert (tmp_path / "host/7-notes").exists()


async def test_an_edit_can_delete_a_passage(group):
    await group.start(**ON)
    steps = call("write", path="a", text="one two"), call("edit", path="a", old="one ", new=""), call("read", path="a")
    assert await results_of(group, *steps) == ["ok", "ok", "two"]


async def test_a_newcomers_table_starts_at_their_joining_and_no_older_copy_is_left(group):
    await group.start(**ON)
    group.telegram.say("a secret", sender=BO)
    await results_of(group, call("bash", command="cp /tmp/chat.csv kept.csv", history="1d"))
    group.telegram.join(newcomer := person(7, "Di"))
    [table] = await results_of(group, call("bash", command="cat /tmp/chat.csv *.csv", history="1d"), sender=newcomer)
    assert "joined: Di" in table and "a secret" not in table
