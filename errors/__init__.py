"""Failures that a user can act on. Each message is one sentence with the cause and the fix."""


class PlantwatchError(Exception):
    """Something outside the user's input went wrong: a missing tool, a broker that is down. Exit code 1."""


class InputError(PlantwatchError):
    """A file, a setting or a topic cannot be used as given. Exit code 2."""
