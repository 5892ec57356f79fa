"""Where a text with masks is going, which decides whether it may have their values."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ToFile:
    """The model's text, to be written to a file that now holds `present`."""

    path: Path
    present: str


@dataclass(frozen=True)
class ToSearch:
    """The model's text, only to be looked for in `present`."""

    present: str


@dataclass(frozen=True)
class ToPath:
    """The model's name for a file, which starts from `folder`."""

    folder: Path


@dataclass(frozen=True)
class ToCommand:
    """The model's command, to be run in `folder`."""

    folder: Path


@dataclass(frozen=True)
class ToUser:
    """What the user typed and miniagent stored: a check, or a command in the prompt's history."""


@dataclass(frozen=True)
class ToClient:
    """A reply to the proxy's client, whose request held the text `request`."""

    request: str
    in_json: bool = False  # the reply's text is JSON, where a value needs escaping


Destination = ToFile | ToSearch | ToPath | ToCommand | ToUser | ToClient
