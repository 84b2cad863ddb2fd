"""What a post cannot do to a group, whatever the model was talked into writing."""

import pytest

from tests.fakes.telegram import GROUP, bad_request, span
from tuppence.core.chat import Place
from tuppence.core.messenger import Delivered

HANDLES = [f"@member{number}" for number in range(60)]


@pytest.fixture
def post(telegram, client):
    async def post(text, markdown=True):
        for part in client.compose(text, markdown=markdown):
            assert isinstance(await client.post(Place(GROUP), part, None), Delivered)
        return telegram.posts

    return post


def pinged(posts):
    return set().union(*(post.pinged for post in posts))


@pytest.mark.parametrize("markdown", [True, False])
@pytest.mark.parametrize("gap", [" ", "，请看", " 😀" + " word" * 100 + " "], ids=["short", "Chinese", "many parts"])
async def test_a_post_pings_its_first_ten_people_and_still_names_the_rest(post, gap, markdown):
    posts = await post(gap.join(HANDLES), markdown)
    assert pinged(posts) == set(HANDLES[:10])
    assert " ".join(each.text for each in posts).replace("\u2060", "") == gap.join(HANDLES)


async def test_ten_people_are_all_pinged_however_often_and_code_and_addresses_do_not_count(post):
    others = "`@first` ana@example.org https://example.org/@author"
    text = f"{others} {' '.join(HANDLES[:10] * 2)} @MEMBER3 {others}"
    [sent] = await post(text)
    assert sent.pinged == set(HANDLES[:10]) and sent.text == text.replace("`", "")


async def test_members_without_a_username_count_among_the_ten(post):
    names = " ".join(f"[Name {id}](tg://user?id={id})" for id in range(1, 9))
    [sent] = await post(f"{' '.join(HANDLES[:5])} {names} @last")
    assert sent.pinged == {*HANDLES[:5], 1, 2, 3, 4, 5} and "Name 8" in sent.text


async def test_a_mention_that_telegram_refuses_leaves_the_name(telegram, post):
    telegram.faults.append(bad_request("user not found"))
    [sent] = await post("[Cy](tg://user?id=103), tea is ready")
    assert (sent.text, sent.entities) == ("Cy, tea is ready", [])


async def test_styles_stay_on_their_words_past_the_tenth_ping(post):
    [sent] = await post(" ".join(HANDLES[:12]) + " **@last one** `end`")
    assert [sent.text[span(each).start : span(each).stop] for each in sent.entities] == ["@\u2060last one", "end"]


async def test_a_plain_resend_keeps_a_spoiler_hidden(telegram, post):
    [sent] = await post("[See](http://nowhere) **how** ||he dies||")
    [spoiler] = sent.entities
    assert spoiler["type"] == "spoiler" and sent.text[spoiler["offset"] :] == "he dies"


async def test_a_plain_resend_does_not_wake_the_handles_that_were_code(telegram, post):
    telegram.faults.append(bad_request("ENTITIES_TOO_LONG"))
    [sent] = await post(f"@ana `{' '.join(HANDLES)}`")
    assert (sent.entities, sent.pinged) == ([], {"@ana"})


@pytest.mark.parametrize(
    ("label", "address"),
    [
        ("https://bank.example", "https://evil.example"),
        ("bank.example", "https://bank.example.evil.example/"),
        ("Log in at www.Bank.example today", "https://bank.example@evil.example"),
        ("bank.example", "https://evil.example/bank.example"),
        ("bank.example", "https://notbank.example"),
        ("t.me/our_group", "https://t.me/our_group_2"),
        ("ｂａｎｋ．ｅｘａｍｐｌｅ", "https://evil.example"),
        ("bank\u200b.\u200bexample", "https://evil.example"),
        ("请登录bank。example查看", "https://evil.example"),
        ("банк.рф", "https://evil.example"),
        ("192.0.2.1", "https://evil.example"),
        ("help@bank.example", "https://evil.example"),
        ("@our_admin", "https://t.me/someone_else"),
    ],
)
async def test_a_label_that_reads_as_another_address_is_followed_by_the_real_one(post, label, address):
    [sent] = await post(f"😀 [{label}]({address}) now")
    assert (sent.text, sent.entities) == (f"😀 {label} ({address}) now", [])


async def test_an_address_that_is_pieced_together_from_links_is_seen_through(post):
    [sent] = await post("bank.[example](https://evil.example) or [**bank**](https://evil.example).example")
    assert sent.text.count("(https://evil.example)") == 2


@pytest.mark.parametrize(
    "label",
    [
        "the timetable",
        "https://www.rail.example/times/",
        "rail.example",
        "Rail.example/times",
        "Node.js 22.1, e.g. this",
        "见rail.example。好的",
    ],
)
async def test_an_honest_label_stays_a_link(post, label):
    [sent] = await post(f"See [{label}](https://www.rail.example/times?day=1).")
    assert sent.text == f"See {label}." and [each["type"] for each in sent.entities] == ["text_link"]
