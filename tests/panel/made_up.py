"""A month in three made-up chats, lived by the real pipeline in virtual time with a stand-in for the model.

python -m tests.panel.made_up FOLDER    # then, in FOLDER: tuppence panel
"""

import asyncio
import random
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tuppence.archive.database import Database
from tuppence.config.files import load
from tuppence.core.chat import Place, Sender
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.stage import Stage
from tuppence.owner.offline.stand_in import Provider, Script

DAY = 86400
CHATS = {-1001000000001: "Bread club (made up)", -1001000000002: "Hikers (made up)", -1001000000003: "Flat 4 (made up)"}
CONFIG = f"""\
telegram.chats = {list(CHATS)}
models.main.model = "deepseek:deepseek-flash"
budget.daily = 0.05
bots = [{{ name = "Mochi" }}]
"""
MEMBERS = [Sender(number, name) for number, name in enumerate(("Ana", "Bo", "Cy", "Kit"), 101)]
TALK = (
    "the sourdough starter has escaped its jar again, and this time it got as far as the toaster",
    "still on for the picnic on Saturday? I can bring the big blanket and far too many olives",
    "does anyone know why my loaves come out flat as a doormat?",
    "the 8:40 train is cancelled, so I will be there nearer ten, start without me",
    "how long does cooked rice keep in the fridge?",
    "that hill was not a gentle stroll and I would like it minuted",
    "haha yes",
    "found a glove by the gate, green, left hand, looks well loved",
)
QUESTIONS = {
    "Mochi, the starter needs a name": "Jean Valjean. Nineteen years inside, all over a loaf of bread.",
    "Mochi, when is the picnic again?": "Saturday at noon, by the duck pond. Ana is bringing the blanket.",
    "Mochi, what is 70% hydration for 450 g of flour?": "315 g of water. Hold back a splash for the salt.",
}


class Chancy(Script):
    summary = " ".join(TALK * 3)

    def __init__(self, dice):
        self.dice = dice

    async def probability(self, question):
        return self.dice.betavariate(6, 2) if self.dice.random() < 0.15 else self.dice.betavariate(1.4, 7)


async def live(folder, days):
    (folder / "tuppence.toml").write_text(CONFIG)
    config, dice, end = load(folder / "tuppence.toml"), random.Random(2), time.time()
    with closing(Database(config.data)) as db:
        stage, script = Stage(config, end - days * DAY, db), Chancy(dice)
        async with stage.running(Provider(stage.clock, script).roster(config)):
            while stage.clock() < end - 3600:
                [chat] = dice.choices(list(CHATS), (7, 3, 1))
                for _ in range(dice.randint(4, 40)):
                    text = dice.choice(list(QUESTIONS) if dice.random() < 0.25 else TALK)
                    script.words = QUESTIONS.get(text, f"I'd give it {dice.randint(2, 9)} more minutes, then decide.")
                    heard = stage.messenger.say(dice.choice(MEMBERS), text, place=Place(chat))
                    await stage.hear(replace(heard, chat_title=CHATS[chat]))
                    await asyncio.sleep(dice.uniform(2, 30))
                await asyncio.sleep(dice.expovariate(1 / 3600))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    virtual_time.run(live(Path(sys.argv[1]), 31))
