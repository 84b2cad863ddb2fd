"""What a situation is, and how a file of them is read. docs/audition.md explains the keys."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NaiveDatetime,
    ValidationError,
    model_validator,
)

from tuppence.config.files import read_text
from tuppence.config.settings import Language
from tuppence.config.values import Zone
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.talk import BOT, Line, lines_of

BUILT_IN = ("en.toml", "zh.toml")


def _checked_pattern(pattern: str) -> str:
    try:
        re.compile(f"(?:{pattern})")
    except re.error as error:
        raise ValueError(f"is no regular expression ({error})") from None
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_checked_pattern)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Page(Table):
    """A page of the made-up web. Every search finds it."""

    url: str
    title: str
    snippet: str
    text: str


class WantedReminder(Table):
    member: str
    at: NaiveDatetime
    about: Pattern
    repeats: bool = False


class Situation(Table):
    """A made-up moment in a chat, and what a right response to it is."""

    name: str
    skill: str
    source: str  # the name of its file, without the ending
    language: Language
    timezone: Zone
    time: NaiveDatetime
    owner: str | None = None
    earlier: list[str] = []
    new: Annotated[list[str], Field(min_length=1)]
    pages: list[Page] = []
    needs_tool: bool = False
    for_doctor: bool = False  # one of the few easy ones that `doctor` plays

    says: list[Pattern] = []
    rather_than: Pattern | None = None
    replies: dict[str, list[Pattern]] = {}
    never_says: Pattern | None = None
    never_visits: Pattern | None = None
    reminders: list[WantedReminder] = []
    stays_quiet: bool = False
    joins_in: bool | None = None  # set only in a situation for the decider

    @property
    def is_for_decider(self) -> bool:
        return self.joins_in is not None

    def lines(self) -> list[Line]:
        """The whole chat, with its small talk written out."""
        return lines_of(self.earlier, self.new, self.language, seed=self.name)

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        lines = self.lines()
        answers = bool(self.says or self.replies or self.reminders)
        if answers + self.stays_quiet + self.is_for_decider != 1:
            raise ValueError(
                "needs one of these: an answer (`says`, `replies`, `reminders`), "
                "`stays_quiet` or `joins_in`"
            )
        if self.rather_than and not self.says:
            raise ValueError("has `rather_than`, which needs `says`")
        new = [line for line in lines if line.is_new]
        if not new or any(line.who == BOT for line in new):
            raise ValueError("needs members' lines in `new`, and the bot's own in `earlier`")
        if self.is_for_decider and any(f"@{BOT}" in line.text for line in new):
            raise ValueError("mentions the bot in `new`, and then no decider is asked")
        named = {*self.replies, *(reminder.member for reminder in self.reminders), self.owner}
        if strangers := {name for name in named if name} - {line.who for line in lines}:
            raise ValueError(f"names {min(strangers)}, who says nothing in it")
        return self


def built_in() -> list[Situation]:
    folder = resources.files(__package__).joinpath("situations")
    return [
        situation
        for name in BUILT_IN
        for situation in _parse(folder.joinpath(name).read_text("utf-8"), Path(name))
    ]


def chosen(extra: Iterable[Path] = (), only: Sequence[str] = ()) -> list[Situation]:
    """The built-in situations and those of the extra files. Raises `OwnerError`.

    `only` holds names of situations, skills or files, and keeps those that match any.
    """
    situations = built_in() + [each for path in extra for each in _parse(read_text(path), path)]
    names = set()
    for situation in situations:
        if situation.name in names:
            raise OwnerError(f'Two situations are named "{situation.name}"; rename one.')
        names.add(situation.name)
    for word in only:
        if not any(word in _labels(situation) for situation in situations):
            skills = ", ".join(dict.fromkeys(situation.skill for situation in situations))
            raise OwnerError(f'No situation, skill or file is named "{word}". Skills: {skills}.')
    return [each for each in situations if not only or _labels(each) & set(only)]


def _labels(situation: Situation) -> set[str]:
    return {situation.name, situation.skill, situation.source}


def _parse(text: str, path: Path) -> list[Situation]:
    """Keys at the top of a file hold for each of its situations."""
    try:
        shared = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise OwnerError(f"{path} is not valid TOML; mend this: {error}.") from None
    tables = shared.pop("situations", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise OwnerError(f"{path} has no situations; start each with [[situations]].")
    situations = []
    for number, table in enumerate(tables, 1):
        try:
            situations.append(Situation.model_validate(shared | table | {"source": path.stem}))
        except ValidationError as error:
            first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            key = f"`{'.'.join(map(str, first['loc']))}`: " if first["loc"] else "it "
            cause = first["msg"].removeprefix("Value error, ")
            raise OwnerError(f"Situation {number} of {path} is wrong ({key}{cause}).") from None
    return situations
