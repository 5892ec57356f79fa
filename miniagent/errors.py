"""Failures that are explained to the user in one message."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MiniagentError(ValueError):
    """Bad usage, input or server. The message names the cause and, where there is one, the fix."""


class TooLarge(MiniagentError):
    """A request cannot be made to fit the budget."""


def explain(error: "ValidationError") -> str:
    """Pydantic's complaints on one line, without the values, which may be keys or megabytes long."""
    wording = {"missing": "is required", "extra_forbidden": "is not a known key"}
    faults = []
    for fault in error.errors()[:3]:
        place = ".".join(str(part) for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        faults.append(f"`{place}` {wording.get(fault['type'], cause)}" if place else cause)
    return "; ".join(faults)


class Cancelled(Exception):
    """The cancel signal was set while something was being waited for."""
