"""The audition in the terminal: choosing the models, asking permission, and showing the scores."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from tuppence.archive import opening
from tuppence.archive.work import changes
from tuppence.config.files import Config, parse
from tuppence.config.secrets import is_a_relays_key
from tuppence.config.settings import ModelRoles, ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.audition.report import as_text, exchanges, scores
from tuppence.owner.offline.audition.situation import Situation
from tuppence.owner.offline.audition.trial import Trial
from tuppence.owner.offline.rehearsal import made_up, rehearsal, with_keys
from tuppence.owner.offline.screen import plain_console
from tuppence.services.reports.money import money

OF_THE_ACCOUNT = {"base_url", "api_key_env", "headers", "proxy"}


def trials_for(
    config: Config,
    situations: Sequence[Situation],
    names: Sequence[str] = (),
    price: dict[str, float] | None = None,
) -> list[Trial]:
    """A trial for each named model, or else one for the configured ones. Raises `OwnerError`."""
    if price and not names:
        raise OwnerError("--price is the price of a --model; name one.")
    own = rehearsal(config).settings.models
    casts = [ModelRoles(main=_named(config, name, price)) for name in dict.fromkeys(names)]
    casts = casts or [ModelRoles(main=own.main, decider=own.decider)]
    return [Trial(config, situations, roles) for roles in casts]


def _named(config: Config, name: str, price: dict[str, float] | None) -> ModelSettings:
    """A model's settings. It takes the address and key of a configured one of its provider."""
    known = config.settings.all_models.values()
    given = made_up(models={"main": {"model": name, "price": price}})
    model = parse(given, "the options").models.main
    if same := next((each for each in known if each.model == name), None):
        return with_keys(same, price=model.price or same.price)
    provider = f"{name.partition(':')[0]}:"
    if not (kin := next((each for each in known if each.model.startswith(provider)), None)):
        if is_a_relays_key(model.key_variable, known, _former_models(config)):
            raise OwnerError(
                f"Your {model.key_variable} is a relay's key, so {name} cannot use it."
            )
        return model
    shared = kin.model_dump(include=OF_THE_ACCOUNT)
    if kin.base_url and not price:
        shared["price"] = kin.price
        warning = f"! {name} is priced like {kin.model}, on whose server it runs."
        print(printable(warning), "If it costs more, give its own --price.", file=sys.stderr)
    return model.model_copy(update=shared)


def _former_models(config: Config) -> list[ModelSettings]:
    with suppress(opening.ArchiveUnreadable), opening.read_only(config.data) as db:
        return changes.former_models(db)
    return []


def ask_permission(trials: Sequence[Trial], *, is_given: bool) -> bool:
    """States the worst case, and asks. Raises `OwnerError` if there is nobody to ask."""
    terms = [
        f"The audition plays {len(trials[0].situations)} made-up situations with your persona. "
        "It posts nothing and reads no real chat."
    ]
    for trial in trials:
        roles = trial.roles
        decider = f", with {roles.decider.model} as decider" if roles.decider else ""
        terms.append(printable(f"  {roles.main.model}{decider}: at most {money(trial.cap)}"))
    total = money(sum(trial.cap for trial in trials))
    terms.append(f"It stops before it costs more than {total}, outside your caps.")
    print("\n".join(terms), file=sys.stderr)
    if not (is_given or sys.stdin.isatty()):
        raise OwnerError("There is no terminal to ask in; add --yes to go ahead.")
    return is_given or typer.confirm("Go ahead?", err=True)


def play_and_print(
    trials: Sequence[Trial], *, as_json: bool = False, with_failures: bool = False
) -> bool:
    """Plays the trials and prints each one's scores. False if one could not be finished."""
    console = plain_console(stderr=as_json)
    cards = []
    for trial in trials:
        with plain_console(stderr=True).status("") as status:
            virtual_time.run(trial.play(status.update))
        card = scores(trial.roles.main.model, trial.played, len(trial.situations), trial.stopped)
        cards.append(card)
        if with_failures:
            card["exchanges"] = exchanges(trial.played)
        if as_json:
            print(printable_json(card))
        else:
            for part in as_text(card):
                console.print(part, soft_wrap=isinstance(part, str))
    good = sorted((card["dollars"], card["model"]) for card in cards if card["good_enough"])
    if good and len(cards) > 1:
        console.print(printable(f"The cheapest that is good enough: {good[0][1]}."))
    if not with_failures and any(card["failed"] for card in cards):
        console.print("`tuppence audition --failures` plays again, and shows what went wrong.")
    return not any(trial.stopped for trial in trials)
