from tests.fakes.telegram import BO, GROUP, bad_request, person


async def test_an_admin_bot_answers_only_the_asker_also_after_a_restart(group, command):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.faults.append("429")
    group.telegram.say("/status", sender=BO)
    await group.telegram.until(lambda: group.telegram.called("sendMessage"))
    await group.start()
    await group.settled()
    assert [post.only_for for post in group.telegram.posts] == [BO["id"]]
    assert not group.rows("SELECT 1 FROM messages WHERE sender = ?", group.bot.id)


async def test_any_other_bot_answers_in_the_open_at_the_first_try(group, command):
    await group.start()
    await command("/status", sender=BO)
    assert [post.only_for for post in group.telegram.posts] == [None]
    assert len(group.telegram.called("sendMessage")) == 1


async def test_an_answer_that_cannot_be_private_is_not_lost(group, command):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    anonymous = {"sender": person(1087968824, "Group"), "sender_chat": group.telegram.chats[GROUP].info}
    await command("/status", **anonymous)
    group.telegram.faults.append(bad_request("need administrator rights in the channel chat"))
    await command("/status", sender=BO)
    assert [post.only_for for post in group.telegram.posts] == [None, None]
    assert await group.ask()


async def test_an_answer_that_may_have_arrived_is_not_repeated_in_the_open(group, command):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.faults.append("drop_after")
    await command("/status", sender=BO)
    assert [post.only_for for post in group.telegram.posts] == [BO["id"]]
