class OwnerError(Exception):
    """Something the owner must mend. Commands print the message, one sentence with the cause and the fix."""
