"""The bots' tokens, from the variables that the settings name."""

from tuppence.config.files import Config
from tuppence.config.settings import BotSettings
from tuppence.core.errors import OwnerError


def token_of(config: Config, bot: BotSettings) -> str:
    """Raises `OwnerError` if it is not set."""
    return config.secrets.require(bot.token_env, f"{bot.name}'s token from @BotFather")


def all_tokens(config: Config) -> list[str]:
    """Each bot's token, in order. Raises `OwnerError` if one is missing or used twice."""
    tokens = [token_of(config, bot) for bot in config.settings.bots]
    if len(set(tokens)) < len(tokens):
        raise OwnerError(
            "Two bots have the same token; make one for each with @BotFather and put them in .env."
        )
    return tokens
