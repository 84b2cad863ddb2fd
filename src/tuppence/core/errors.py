"""Errors that someone is meant to read."""


class OwnerError(Exception):
    """A fault that the owner must mend. Its message is one sentence with the cause and the fix."""


class ToolFailure(Exception):
    """A tool could not do what the model asked. Its message is one line that the model can use."""
