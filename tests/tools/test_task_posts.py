"""What a chat sees of a task: its progress, and its result in full."""

import asyncio

import pytest

from tests.archive.talk import erase_member
from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP, bad_request, too_many_requests
from tests.stage import eventually
from tests.tools.test_task import held, in_task, play
from tuppence.bot.tasks import posts as task_posts

READ_ALL = call("history", since="2020-01-01")


def report(characters):
    return "".join(f"Point {number} holds. " for number in range(characters))[: characters - 7] + "THE END"


async def finish(group, gate, posts):
    gate.set()
    await group.telegram.wait_for_posts(posts)
    await group.settled()
    return group.telegram.posts


async def test_a_result_reaches_the_asker_whole_at_no_call_and_the_model_gets_a_short_form(group):
    await group.start()
    gate = await held(group, say(report(3200)), None)
    request, calls = group.asked, len(group.provider.requests)
    _, result = await finish(group, gate, 2)
    assert (result.text, result.reply_to) == (report(3200), request["message_id"])
    assert len(group.provider.requests) == calls

    group.provider.respond = lambda r: send("Yes") if r.last.endswith("THE END") else call("look", line=3)
    [answer] = await group.ask("does the last point hold?")
    before, after = group.turns[-2:]
    assert "[file result.txt] Point 0 holds." in before.last and len(before.last) < 900
    assert (answer.text, after.last) == ("Yes", report(3200))


async def test_a_result_too_long_for_one_message_comes_as_a_file_once_across_a_restart(group):
    await group.start()
    whole = "# 结论\n" + report(9000)
    gate = await held(group, say(whole), None)
    group.telegram.faults.extend([None, too_many_requests(60)])
    gate.set()
    await eventually(
        lambda: (
            group.telegram.called("sendDocument")
            and group.rows("SELECT 1 FROM outbox WHERE part NOTNULL AND state = 'queued'")
        )
    )
    await group.start()
    _, opening, file = await finish(group, gate, 3)
    assert opening.text.startswith("结论\nPoint 0") and opening.reply_to == group.asked["message_id"]
    assert file.content.decode("utf-8-sig") == whole
    assert sum(map(in_task, group.provider.requests)) == 1


async def test_a_chat_that_takes_no_files_gets_a_long_result_as_text(group):
    await group.start()
    gate = await held(group, say(report(6000)), None)
    group.telegram.faults.extend([None, bad_request("not enough rights to send documents to the chat")])
    *_, first, second = await finish(group, gate, 4)
    assert f"{first.text} {second.text}" == report(6000)


async def test_a_result_that_is_cut_off_is_written_to_its_end(group):
    await group.start()
    gate = await held(group, say("First half, sec", stop="length"), say("ond half."))
    assert (await finish(group, gate, 2))[-1].text == "First half, second half."


@pytest.mark.parametrize("member", [ANA, BO], ids=["the asker", "someone it read"])
async def test_a_posted_result_goes_with_whoever_is_erased(group, member):
    await group.start()
    group.telegram.say("my private plans", sender=BO)
    gate = await held(group, READ_ALL, say(report(3000) + " Bo has plans."), None)
    await finish(group, gate, 2)
    await group.ask("thanks")
    assert "Point 0" in group.turns[-1].text
    await erase_member(group.app.db, GROUP, member["id"], group.clock())
    group.skip(5)
    await group.ask("hello")
    assert "Point 0" not in group.turns[-1].text
    assert not any(b"Point 0" in file.read_bytes() for file in (group.folder / "data").glob("*.db*"))


async def test_a_result_that_waits_for_telegram_is_withdrawn_when_what_it_read_is_hidden(group):
    await group.start()
    group.telegram.say("my private plans", sender=BO)
    gate = await held(group, READ_ALL, say("Bo has private plans."), None)
    group.telegram.faults.append("429")
    gate.set()
    await eventually(lambda: len(group.telegram.called("sendMessage")) == 2)
    group.telegram.say("/ignoreme", sender=BO)
    texts = [post.text for post in await finish(group, gate, 3)]
    assert any("result is gone" in text for text in texts) and "private plans" not in str(texts)


@pytest.mark.parametrize("ending", ["result", "/stop"])
async def test_a_long_task_has_one_progress_message_even_across_a_restart(group, monkeypatch, ending):
    monkeypatch.setattr(task_posts, "PROGRESS_INTERVAL", 0.05)
    await group.start()
    gate = asyncio.Event()
    play(group, lambda request: say("Done.").after(gate))
    await group.ask("what did I miss?")
    [progress] = await eventually(lambda: [post for post in group.telegram.posts if "Still working" in post.text])
    assert progress.reply_to == group.asked["message_id"]
    await group.start()
    group.skip(180)
    await eventually(lambda: "Minutes so far: 3." in progress.message["text"])
    gate.set() if ending == "result" else group.telegram.say(ending)
    await eventually(lambda: progress.message["text"] == "That task has ended, after 3 min.")
    await group.ask("thanks")
    assert sum("Still working" in post.text for post in group.telegram.posts) == 1
    assert "Still working" not in group.turns[-1].text


async def test_a_result_is_tidied_and_linked_like_any_post(group):
    await group.start()
    said = group.telegram.say("picnic on Sunday", sender=CY)
    result = say("<think>hm</think>@Cy said [Sunday](line:1).")
    gate = await held(group, call("history", query="picnic"), result, None)
    *_, post = await finish(group, gate, 2)
    assert (post.text, post.pinged) == ("@Cy said Sunday.", {CY["id"]})
    assert post.entities[-1]["url"].endswith(f"/{said['message_id']}")
