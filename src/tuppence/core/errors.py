"""Errors that someone is meant to read."""


class OwnerError(Exception):
    """Something the owner must mend. Commands print the message, one sentence with the cause and the fix."""


class ToolFailure(Exception):
    """Something that could not be done for the model. The message is one line that it can act on."""
