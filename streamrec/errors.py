"""Failures that a person can act on."""


class StreamrecError(Exception):
    """Its message is one line that names the cause and the next step; no traceback is shown."""
