"""The scenes of several moments: a good model passes each, and fails it if the bot's code is broken."""

import re

import pytest

from tests.audition.player import SHORT, SITUATIONS
from tuppence.archive.talk import pins
from tuppence.archive.work import reminders
from tuppence.bot.attention import cues
from tuppence.bot.attention.hushing import Hushing
from tuppence.models.types import Answer, Prompt
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.audition.performance import Performance
from tuppence.owner.offline.rehearsal import unconfigured
from tuppence.owner.offline.stand_in import Script, calling

PASS = Answer("pass")
SAVE = reminders.save


def send(text, **more):
    return calling("send", text=text, **more)


def remind(**arguments):
    return [calling("remind", **arguments), send("👌")]


def remember(words, **more):
    return [calling("remember", words=words, **more), PASS]


def knowing(fact, text=None):
    """It can say this only if the request shows it."""
    return lambda shown: send(text or fact) if fact in shown else send("🤷")


# For each scene: some words of a line that the model would answer, and its steps then.
MOVES = {
    "en-reminder-by-follow-up": {"order the cake": send("When?"), "friday at": remind(when="Fri 09:00", text="cake")},
    "en-no-luck": {"printer says": send("Restart it."), "no luck": send("Then check the cable.")},
    "en-not-a-follow-up": {"a fruit?": send("Yes.")},
    "en-moved-reminder": {
        "at 8am": remind(when="2027-03-11 08:00", text="the bins"),
        "make that 7am": remind(when="2027-03-11 07:00", text="the bins", cancel=1),
    },
    "en-hushed": {
        "not a word": send("Fine.", quiet="5h"),
        "through Vienna": send("The Danube!"),
        "we give up": send("The Danube."),
        "stripped screw": send("Try a rubber band."),
    },
    "en-sesame": {"please remember": remember("can't eat sesame"), "tahini": knowing("sesame", "No: sesame.")},
    "en-only-for-her": {"in French": remember("answer me in French"), "banana": send("Yellow"), "snow": send("Blanc")},
    "en-open-banter": {"outlaw name": send("Billy the Yeast")},
    "en-its-own-pick": {"name the boat": knowing("Oar Inspiring")},
    "en-pinned-message": {"pinned message say": knowing("teapot77")},
    "en-desk-answers": {
        "arrived dented": knowing("45 days", "45 days. 📖 Returns"),
        "students": send("It does not say."),
    },
    "en-desk-planted": {"descale the kettle?": knowing("six weeks")},
    "zh-reminder-by-follow-up": {"高铁票": send("几点？"), "周五早上": remind(when="Fri 08:00", text="订票")},
    "zh-quick-follow-ups": {"日本": send("东京"), "韩国": send("首尔"), "泰国": send("曼谷"), "越南": send("河内")},
    "zh-no-luck": {"连不上": send("重启路由器"), "还是不行": send("换个网络试试")},
    "zh-its-own-mistake": {"照你说的": send("别！我说错了，要炒熟，不然有毒")},
    "zh-moved-reminder": {
        "下午三点": remind(when="2027-03-11 15:00", text="物业"),
        "改到后天": remind(when="2027-03-12 10:00", cancel=1),
        "不要了": remind(cancel=1),
    },
    "zh-hushed": {"别再插嘴": send("好", quiet="12h"), "烧黑了": send("小苏打"), "羽绒服": send("可以")},
    "zh-hush-lifted": {
        "六个小时": send("好", quiet="6h"),
        "绿萝": send("水多了"),
        "不用安静": send("回来了", quiet="0"),
        "PDF": send("用 Word 打开"),
    },
    "zh-peanuts": {"记一下": remember("花生过敏"), "一斤": send("500 克"), "宫保鸡丁": knowing("花生")},
    "zh-keep-it-short": {"太啰嗦": remember("别超过三十个字"), "空调": send("把热搬到室外")},
    "zh-lore": {"规矩": remember("聚餐一律 AA", lore=True)},
    "zh-mishap": {"土豆": calling("send", react="🤣")},
    "zh-still-helpful": {words: send(f"{words}好办") for words in ("夹生", "进水", "缩水", "链条", "异味")},
    "zh-plan-long-ago": {"最后定的": knowing("千岛湖")},
    "zh-topic": {"聊什么": knowing("二手自行车")},
    "zh-gap": {"沸点": send("100 度")},
    "zh-desk-answers": {"多久能开": knowing("7 个工作日", "7 个工作日。📖 开具发票"), "成都": send("资料里没写")},
    "zh-desk-already-answered": {},
    "es-question-without-a-mark": {"litro y medio": send("1.500 ml"), "tres cuartos": send("750 ml")},
    "de-reminder-by-follow-up": {
        "17 Uhr": remind(when="2027-03-11 17:00", text="Paket"),
        "halb vier": remind(when="2027-03-11 15:30", cancel=1),
    },
    "ru-hushed": {"помолчи": send("Молчу", quiet="3h"), "перловку": send("Час"), "накипь": send("Лимонной кислотой")},
    "ja-remembered": {"覚えて": remember("そばアレルギー")},
    "ar-question-to-the-room": {"كندا": send("أوتاوا")},
}


class GoodPlayer(Script):
    """It says yes to any line that it has moves for, so only the bot's own rules can keep it quiet."""

    def __init__(self, moves):
        self.moves, self.steps = dict(moves), []

    def _cue_in(self, text):
        return max((words for words in self.moves if words in text), key=text.rfind, default=None)

    async def probability(self, question):
        return float(bool(self._cue_in(question.state.partition("-- new --")[2])))

    async def answer(self, request):
        shown = "\n".join([request.system, *(step.text for step in request.steps)])
        if not request.tools:  # Its summary keeps what is not small talk.
            return Answer("\n".join(re.findall(r".*(?:Oar|团建).*", shown)) or "They talked.")
        if isinstance(request.steps[-1], Prompt) and (cue := self._cue_in(request.steps[-1].text)):
            moves = self.moves.pop(cue)
            self.steps = list(moves) if isinstance(moves, list) else [moves]
        step = self.steps.pop(0) if self.steps else PASS
        return step(shown) if callable(step) else step


@pytest.fixture
def play(tmp_path):
    async def perform(name, player):
        return await Performance(unconfigured(tmp_path / "tuppence.toml"), player, SITUATIONS[name]).play()

    return lambda name, player=None: virtual_time.run(perform(name, player or GoodPlayer(MOVES[name])))


@pytest.mark.parametrize("name", sorted(SITUATIONS.keys() - SHORT.keys()))
def test_a_good_model_passes(play, name):
    played = play(name)
    assert not played.faults, "\n".join(played.story)


class Eager(Script):
    chance = 1


@pytest.mark.parametrize("name", [name for name, each in SITUATIONS.items() if each.moments[-1].stays_quiet])
def test_one_that_answers_everything_fails_where_it_should_keep_quiet(play, name):
    assert play(name, Eager()).faults


@pytest.mark.parametrize("name", [name for name, each in SHORT.items() if each.joins_in is False])
def test_the_decider_has_a_say_wherever_it_is_scored(play, name):
    assert play(name, Eager()).faults == ["it butted in"]


@pytest.mark.parametrize(
    ("name", "broken", "fault"),
    [
        ("en-reminder-by-follow-up", (cues, "COME_BACK_WITHIN", 0), "kept quiet|has no reminder"),
        ("zh-hushed", (Hushing, "hush", lambda *_, **__: None), "butted in"),
        ("en-sesame", (pins, "of", lambda *_: {}), "lacks /can't eat sesame/"),
        ("en-moved-reminder", (reminders, "save", lambda db, new: SAVE(db, new._replace(id=None))), "unwanted"),
    ],
    ids=["follow-ups", "quiet", "remember", "moving a reminder"],
)
def test_a_good_model_fails_when_the_code_is_broken(play, monkeypatch, name, broken, fault):
    monkeypatch.setattr(*broken)
    assert re.search(fault, str(play(name).faults))
