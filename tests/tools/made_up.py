"""A context for trying a tool with no chat around it."""

import time
from zoneinfo import ZoneInfo

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.tools.context import ToolContext
from tuppence.config.secrets import Secrets
from tuppence.context.line_index import LineIndex
from tuppence.context.names import Reader


def context_with(tools, secrets=None):
    return ToolContext(
        conversation=None,
        archive=None,
        reader=Reader(None, ZoneInfo("Asia/Shanghai")),
        line_index=LineIndex(),
        tools={tool.spec.name: tool for tool in tools},
        charge=Charge(CallPurpose.REPLY),
        clock=time.time,
        redact=(secrets or Secrets({})).redact,
        key="k",
        is_closing=True,
    )
