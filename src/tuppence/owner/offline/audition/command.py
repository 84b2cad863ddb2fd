"""The audition in the terminal: choosing the models, asking permission, and showing the scores."""

import asyncio
import sys
from collections.abc import Sequence

import typer
from rich.console import Console

from tuppence.config.files import Config, parse
from tuppence.config.secrets import is_a_relays_key
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.offline.audition.report import Scorecard, as_object, as_text, cheapest
from tuppence.owner.offline.audition.situation import Situation
from tuppence.owner.offline.audition.trial import CutShort, Trial
from tuppence.owner.offline.rehearsal import rehearsal
from tuppence.services.reports.money import money


def trials_for(
    config: Config,
    situations: Sequence[Situation],
    names: Sequence[str] = (),
    price: dict[str, float] | None = None,
) -> list[Trial]:
    """A trial for each named model, or else one for the configured ones. Raises `OwnerError`."""
    roles = rehearsal(config).settings.models
    if not names:
        if price:
            raise OwnerError("--price is the price of a --model; name one.")
        return [Trial(config, situations, roles.main, roles.decider)]
    return [Trial(config, situations, _named(config, name, price)) for name in dict.fromkeys(names)]


def _named(config: Config, name: str, price: dict[str, float] | None) -> ModelSettings:
    """A model's settings. It takes the address and key of a configured one of its provider."""
    known = config.models
    same = next((table for table in known if table.model == name), None)
    given = {"model": name} | ({"price": price} if price else {})
    least = {"telegram": {"chats": []}, "bots": [{"name": "any"}], "models": {"main": given}}
    model = parse(least, "the options").models.main
    if same:
        return same.model_copy(update={"price": model.price or same.price})
    provider = name.partition(":")[0]
    if not (kin := next((each for each in known if each.model.startswith(f"{provider}:")), None)):
        if is_a_relays_key(model.key_variable, known):
            raise OwnerError(
                f"Your {model.key_variable} is a relay's key, so {name} cannot use it."
            )
        return model
    shared = {key: getattr(kin, key) for key in ("base_url", "api_key_env", "headers", "proxy")}
    if kin.base_url and not price:
        shared["price"] = kin.price
        print(
            printable(f"! {name} is priced like {kin.model}, on whose server it runs. ")
            + "If it costs more, so will this; give its own with --price.",
            file=sys.stderr,
        )
    return model.model_copy(update=shared)


def terms(trials: Sequence[Trial]) -> str:
    """What is about to happen, and the most that it can cost."""
    lines = [
        f"The audition plays {len(trials[0].situations)} made-up situations with your persona. "
        "It posts nothing and reads no real chat."
    ]
    for trial in trials:
        decider = f", with {trial.decider} as decider" if trial.decider else ""
        lines.append(printable(f"  {trial.model}{decider}: at most {money(trial.cap)}"))
    total = money(sum(trial.cap for trial in trials))
    return "\n".join([*lines, f"It stops before it costs more than {total}, outside your caps."])


def ask_permission(trials: Sequence[Trial], *, is_given: bool) -> bool:
    """States the worst case, and asks. Raises `OwnerError` if there is nobody to ask."""
    print(terms(trials), file=sys.stderr)
    if is_given:
        return True
    if not sys.stdin.isatty():
        raise OwnerError("There is no terminal to ask in; add --yes to go ahead.")
    return typer.confirm("Go ahead?", default=False, err=True)


def play_and_print(
    trials: Sequence[Trial], *, as_json: bool = False, with_failures: bool = False
) -> bool:
    """Plays the trials and prints each one's scores. False if one could not be finished."""
    console = Console(markup=False, highlight=False, emoji=False)
    cards = []
    for trial in trials:
        cards.append(card := asyncio.run(_score(trial)))
        if as_json:
            print(printable_json(as_object(card, with_failures=with_failures)))
        else:
            for part in as_text(card, with_failures=with_failures):
                console.print(part, soft_wrap=isinstance(part, str))
    if not as_json and len(cards) > 1:
        console.print(f"\n{cheapest(cards)}")
    if not (as_json or with_failures) and any(card.passed < len(card.played) for card in cards):
        console.print("`tuppence audition --failures` plays again, and shows what went wrong.")
    return not any(card.stopped for card in cards)


async def _score(trial: Trial) -> Scorecard:
    card = Scorecard(trial.model, len(trial.situations))
    progress = Console(stderr=True, markup=False, highlight=False)
    with progress.status("") as status:
        try:
            async for played in trial.play():
                card.played.append(played)
                status.update(f"{len(card.played)} of {card.cases} played, {card.passed} passed")
        except CutShort as cause:
            card.stopped = str(cause)
    return card
