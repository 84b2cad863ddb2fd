"""A sandboxed Linux for each chat, with a lasting `/work`."""

from tuppence.workspace.sandbox import WorkspaceError
from tuppence.workspace.workspaces import Outcome, Workspaces

__all__ = ["Outcome", "WorkspaceError", "Workspaces"]
