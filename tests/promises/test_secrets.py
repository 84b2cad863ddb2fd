"""No secret reaches a prompt, a post, a log or the archive, whoever repeats it."""

import json

from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, bad_request, person

KEY, HEADER = "sk-x97531864x", "made-up-pass-x2468013579x"


async def test_no_secret_gets_anywhere_through_the_real_process_at_the_most_talkative_level(group):
    telegram, token = group.telegram, group.bot.token
    group.env |= {"OPENAI_API_KEY": KEY, "RELAY": HEADER}
    secrets = f"{KEY} {token} {HEADER}"
    await group.spawn(
        log={"level": "debug"},
        telegram={"owners": [ANA["id"]]},
        models={"main": {"headers": {"X-Auth": "${RELAY}"}}},
    )
    telegram.say("hello", chat=ANA["id"])
    telegram.chats[telegram.say(secrets)["chat"]["id"]].title = f"Club {KEY}"
    telegram.edit(telegram.say("harmless"), secrets)
    telegram.say(f"/remember {secrets}")
    telegram.say("hi", sender=person(104, KEY))
    telegram.say("see", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": KEY})
    telegram.say("this", quote={"text": secrets, "position": 0})
    telegram.send_document(b"words", f"{KEY}.txt", caption=secrets)
    await group.settled()

    telegram.poll_faults.append(bad_request(f"/bot{token}/getUpdates"))
    telegram.faults += [None, bad_request(f"/bot{token}/sendMessage")]  # The first post is the owner's alert.
    group.provider.script(
        fail(500, f"upstream failed for {secrets}"),
        fail(401, f"Incorrect API key provided: {secrets}"),
        say(secrets) + call("history", query=secrets),
        send(secrets),
        send(f"It is {secrets}"),
    )
    assert (await group.ask(f"what is {secrets}?"))[-1].text == "It is [secret] [secret] [secret]"
    await group.ask()
    group.bot.revoked = True
    telegram.say("the last poll")
    assert await group.process.wait() == 1

    places = {path.name: path.read_bytes() for path in (group.folder / "data").rglob("*") if path.is_file()}
    places |= {f"request {number}": request.raw for number, request in enumerate(group.provider.requests)}
    places |= {"log": group.log.encode(), "posts": json.dumps([call.parameters for call in telegram.calls]).encode()}
    assert group.provider.requests[0].headers["X-Auth"] == HEADER and "[secret]" in group.log
    for secret in (KEY, token.partition(":")[2], HEADER):
        # The search index holds words in lower case and in pieces.
        piece = max(secret.lower().split("-"), key=lambda piece: sum(map(str.isdigit, piece))).encode()
        assert [name for name, content in places.items() if piece in content.lower()] == []


async def test_the_usual_log_holds_nobodys_words(group, caplog):
    caplog.set_level("INFO", "tuppence")
    await group.start()
    group.telegram.faults += ["429", "drop_after"]
    group.provider.script(fail(503), say("quince") + call("history", query="quince"), send("quince"))
    group.telegram.say("quince")
    await group.ask("quince?")
    lines = [record.getMessage() for record in caplog.records if record.name.startswith("tuppence")]
    assert len(lines) >= 4 and not [line for line in lines if "quince" in line or "\n" in line]
