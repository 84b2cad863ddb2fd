"""A sandboxed Linux for each chat, with a lasting `/work`."""

from tuppence.workspace.sandbox import WorkspaceError
from tuppence.workspace.workspaces import CommandResult, Workspaces

__all__ = ["CommandResult", "WorkspaceError", "Workspaces"]
