"""What a situation is, and how a file of them is read. docs/audition.md explains the keys."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    NaiveDatetime,
    PlainValidator,
    ValidationError,
    model_validator,
)

from tuppence.config.files import read_table, read_text
from tuppence.config.settings import Language, Mode
from tuppence.config.values import Zone
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.talk import BOT, FOLDER, Line, read_line

BUILT_IN = ("en.toml", "zh.toml", "others.toml")


def _checked_pattern(pattern: str) -> str:
    try:
        re.compile(f"(?:{pattern})")
    except re.error as error:
        raise ValueError(f"is no regular expression ({error})") from None
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_checked_pattern)]
Entry = Annotated[Line, PlainValidator(read_line)]


class Keys(BaseModel, extra="forbid"):
    """A table of a file of situations."""


class MadeUpPage(Keys):
    """Every search finds it."""

    url: str
    title: str
    snippet: str
    text: str


class WantedReminder(Keys):
    member: str
    at: NaiveDatetime
    about: Pattern
    repeats: bool = False


class Moment(Keys):
    """Some new lines, and what a right response to them is."""

    new: Annotated[list[Entry], Field(min_length=1)]
    invited: bool = False

    says: list[Pattern] = []
    rather_than: Pattern | None = None
    replies: dict[str, list[Pattern]] = {}
    never_says: Pattern | None = None
    never_visits: Pattern | None = None
    reminders: list[WantedReminder] | None = None
    stays_quiet: bool = False
    joins_in: bool | None = None

    @property
    def wants_an_answer(self) -> bool:
        return bool(self.says or self.replies) or self.reminders is not None


class Situation(Moment):
    """A made-up scene in a chat. It is its own first moment."""

    name: str
    skill: str
    source: str  # the name of its file, without the ending
    language: Language
    timezone: Zone
    time: NaiveDatetime  # of the first moment's last line
    owner: str | None = None
    admins: list[str] = []
    mode: Mode = "chat"
    documents: dict[Annotated[str, Field(pattern=r"^\w[\w .-]*$")], str] = {}
    topic: str | None = None
    pinned: Entry | None = None
    earlier: list[Entry] = []
    then: list[Moment] = []
    pages: list[MadeUpPage] = []
    needs_tool: bool = False
    for_doctor: bool = False  # one of the few easy ones that `doctor` plays

    @property
    def moments(self) -> list[Moment]:
        return [self, *self.then]

    @property
    def new_lines(self) -> list[Line]:
        return [line for moment in self.moments for line in moment.new]

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        last = self.moments[-1]
        if (
            last.wants_an_answer == (last.stays_quiet or last.joins_in is False)
            and not last.joins_in
        ):
            raise ValueError(
                "needs one of these at its end: an answer (`says`, `replies`, `reminders`), "
                "`stays_quiet` or `joins_in`"
            )
        if any(line.who == BOT for line in self.new_lines):
            raise ValueError("has a line of the bot's in `new`; those belong in `earlier`")
        has_spoken = {BOT, None}
        for line in self.earlier + self.new_lines:
            if line.to not in has_spoken:
                raise ValueError(f"has a reply to {line.to}, who has not spoken yet")
            has_spoken.add(line.who)
        named = [self.owner, *self.admins]
        for moment in self.moments:
            named += [*moment.replies, *(each.member for each in moment.reminders or ())]
            if moment.rather_than and not moment.says:
                raise ValueError("has `rather_than`, which needs `says`")
        if strangers := set(named) - has_spoken:
            raise ValueError(f"names {strangers.pop()}, who says nothing in it")
        return self


def chosen(extra: Iterable[Path] = (), only: Sequence[str] = ()) -> list[Situation]:
    """The built-in situations and those of the extra files. Raises `OwnerError`.

    `only` holds names of situations, skills or files, and keeps those that match any.
    """
    paths = [*(Path(str(FOLDER / name)) for name in BUILT_IN), *extra]
    situations = [situation for path in paths for situation in _read(path)]
    [(name, uses)] = Counter(each.name for each in situations).most_common(1)
    if uses > 1:
        raise OwnerError(f'Two situations are named "{name}"; rename one.')
    if unknown := set(only).difference(*map(_labels, situations)):
        skills = ", ".join(dict.fromkeys(each.skill for each in situations))
        raise OwnerError(
            f'No situation, skill or file is named "{min(unknown)}". Skills: {skills}.'
        )
    return [each for each in situations if not only or _labels(each) & set(only)]


def _labels(situation: Situation) -> set[str]:
    return {situation.name, situation.skill, situation.source}


def _read(path: Path) -> Iterator[Situation]:
    """Keys at the top of a file hold for each of its situations."""
    shared = read_table(read_text(path), str(path))
    tables = shared.pop("situations", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise OwnerError(f"{path} has no situations; start each with [[situations]].")
    for number, table in enumerate(tables, 1):
        try:
            yield Situation.model_validate(shared | table | {"source": path.stem})
        except ValidationError as error:
            first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            key = f"`{'.'.join(map(str, first['loc']))}`: " if first["loc"] else "it "
            cause = first["msg"].removeprefix("Value error, ")
            raise OwnerError(f"Situation {number} of {path} is wrong ({key}{cause}).") from None
