from tuppence.agent.agent import Agent
from tuppence.deployment import Bot, Deployment
from tuppence.messenger import Heard
from tuppence.tools.catalog import Catalog


class Commands:
    def __init__(self, deployment: Deployment, agent: Agent, catalog: Catalog) -> None:
        self._deployment = deployment

    def is_ours(self, heard: Heard) -> bool:
        """In a served chat. Such a message is stored hidden and goes to `run`."""
        return False

    async def run(self, bot: Bot, heard: Heard) -> None:
        """Before the batch is acknowledged: for our commands in served chats, and for any command elsewhere."""

    def menu(self, language: str) -> list[tuple[str, str]]:
        return []
