"""Small helpers for what miniagent writes."""

import shlex


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def for_shell(path: str) -> str:
    """A path as a pointer gives it: the model copies it into commands, and it may hold a space."""
    return shlex.quote(path)
