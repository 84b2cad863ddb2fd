"""The whole way of a message, put together. Whoever opens it supplies the ends: messengers, models and a clock."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from tuppence.bot.agent.agent import Agent
from tuppence.bot.attention.gates import Gates
from tuppence.bot.commands.dispatch import Commands
from tuppence.bot.intake import Intake
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.services.deployment import Deployment

GRACE = 5  # seconds that a post on its way may delay a stop


@dataclass(frozen=True)
class Pipeline:
    deployment: Deployment
    intake: Intake
    agent: Agent
    commands: Commands


@asynccontextmanager
async def running(deployment: Deployment) -> AsyncIterator[Pipeline]:
    """Takes up whatever the last run left unfinished. It makes no model call of its own."""
    async with AsyncExitStack() as stack:
        senses = MediaService(deployment)
        catalog = await ToolCatalog.open(deployment, senses, stack)
        stack.push_async_callback(deployment.background.close)
        stack.push_async_callback(deployment.outbox.close, GRACE)
        agent = Agent(deployment, catalog, senses)
        commands = Commands(deployment, agent, catalog)
        for part in (deployment.outbox, agent, catalog, senses):
            part.resume()
        yield Pipeline(
            deployment,
            Intake(deployment, agent, Gates(deployment, agent), commands),
            agent,
            commands,
        )
