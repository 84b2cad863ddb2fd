"""Three errands in the equipped workspace: `python -m benchmarks.workspace [TOOLS]`.

It runs `tuppence workspace`, which downloads the programs unless TOOLS names a data/tools that has them, then the real
bot and sandbox against fakes. The chat is made up. The model is scripted, so this shows that each errand can be done
in so many calls, not that a real model does it so.
"""

import asyncio
import random
import re
import subprocess
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path

from PIL import Image

from tests.fakes.provider import FakeProvider, call, send
from tests.fakes.telegram import FakeTelegram, person
from tests.stage import Stage
from tests.web.samples import workbook

DAY = 86400
MESSAGES = 6000
MEMBERS = [person(200 + n, name) for n, name in enumerate(["张伟", "李娜", "王小明", "Zoë", "さくら"])]
CHART = """python3 -W error::UserWarning - <<'END'
import pandas as pd, matplotlib.pyplot as plt
chat = pd.read_csv("/tmp/chat.csv", parse_dates=["date"]).query("not is_bot")
days = pd.crosstab(chat.date.dt.date, chat.sender)
days.plot.bar(stacked=True, figsize=(10, 5))
plt.title("每天的消息", weight="bold")
plt.savefig("chart.png")
print("drew", days.values.sum())
END"""
TOTALS = """python3 -c 'import sys, pandas; print(pandas.read_excel(sys.argv[1]).groupby("谁")["金额"].sum())' "$1" """
GIF = 'ffmpeg -v error -y -i "$1" -vf fps=10,scale=320:-1 clip.gif'


def line_of(request, words):
    return int(re.findall(rf"^(\d+)\b.*{words}", request.text, re.MULTILINE)[-1])


async def chart(group, dice):
    start = int(group.clock()) - 29 * DAY
    for date in sorted(start + dice.randrange(29 * DAY) for _ in range(MESSAGES)):
        group.telegram.say("吃了吗", sender=dice.choice(MEMBERS), date=date)
    await group.settled()
    steps = [lambda _: call("bash", command=CHART, history="30d"), lambda _: send(files=["chart.png"])]
    post = await errand(group, "A chart of a month", steps, lambda: group.telegram.say("@mochi_bot chart this month"))
    assert post.kind == "photo" and int(re.search(r"drew (\d+)", group.turns[-1].last)[1]) == MESSAGES + 1
    (group.folder / "chart.png").write_bytes(post.content)


async def totals(group, dice):
    rows = [[dice.choice(MEMBERS)["first_name"], dice.randrange(500)] for _ in range(2000)]
    content = workbook(账单=[["谁", "金额"], *rows])
    steps = [
        lambda request: call("look", line=line_of(request, "who paid what")),
        lambda request: call("bash", command=TOTALS, attach=[line_of(request, "who paid what")]),
        lambda request: send(request.last),
    ]
    caption = "@mochi_bot who paid what?"
    post = await errand(
        group, "Totals from an xlsx", steps, lambda: group.telegram.send_document(content, "账单.xlsx", caption)
    )
    for member in MEMBERS:
        total = sum(amount for name, amount in rows if name == member["first_name"])
        assert re.search(rf"{member['first_name']}\s+{total}\b", post.text), post.text


async def gif(group, dice):
    video = group.folder / "video.mp4"
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "lavfi", "-i", "testsrc=s=1280x720:d=5", video], check=True)
    steps = [
        lambda request: call("bash", command=GIF, attach=[line_of(request, "as a GIF")]),
        lambda _: send(files=["clip.gif"]),
    ]
    post = await errand(
        group, "A GIF from a video", steps, lambda: group.telegram.send_video(video.read_bytes(), "@mochi_bot as a GIF")
    )
    assert post.kind == "animation" and Image.open(BytesIO(post.content)).n_frames == 50


async def errand(group, name, steps, ask):
    """Returns the one post that it leads to."""
    calls, posts, plan = len(group.turns), len(group.telegram.posts), iter(steps)
    group.provider.respond = lambda request: next(plan)(request) if "send" in request.tools else None
    began = time.perf_counter()
    ask()
    *_, post = await group.telegram.wait_for_posts(posts + 1, timeout=120)
    seconds = time.perf_counter() - began
    await group.settled()
    bills = [request.bill for request in group.turns[calls:]]
    print(f"{name:24}{len(bills):6}{sum(bill.output for bill in bills):15}{seconds:9.1f}", flush=True)
    return post


async def measure(folder):
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        group = Stage(folder, telegram, provider)
        group.configure()
        status, out, errors = await group.cli("workspace")
        assert not status, out + errors
        try:
            await group.spawn(workspace={"enabled": True})
            print(f"{'':24}{'calls':>6}{'output tokens':>15}{'seconds':>9}")
            for each in (chart, totals, gif):
                await each(group, random.Random(1))
        finally:
            await group.stop()


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="errands-"))
    if sys.argv[1:]:
        (folder / "data").mkdir()
        (folder / "data/tools").symlink_to(Path(sys.argv[1]).resolve())
    asyncio.run(measure(folder))
    print(f"The chart and the programs are in {folder}.")
