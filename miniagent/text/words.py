"""Small helpers for what miniagent writes."""

import shlex
from collections.abc import Sequence


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def for_shell(path: str) -> str:
    """A path as a pointer gives it: the model copies it into commands, and it may hold a space."""
    return shlex.quote(path)


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
