"""What every tool is made of."""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated, ClassVar, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict

from miniagent.history.messages import Result

MAX_OUTPUT = 8000  # characters of one result
QUOTED_LINES, QUOTED_WIDTH = 20, 300  # the most of a file that a refusal shows


class ToolError(Exception):
    """Goes back to the model as the call's result."""

    def __init__(self, text: str, result: Result | None = None) -> None:
        super().__init__(text)
        self.result = result or Result(status="refused")


class Output(NamedTuple):
    """What a tool gives back."""

    text: str
    result: Result
    last_line: str = ""  # kept whatever is cut from the text


class Arguments(BaseModel):
    """A tool's arguments. The model reads a subclass's docstring as the tool's description."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)
    unlisted: ClassVar[tuple[str, ...]] = ()  # arguments that are taken, and that the model is not told of


def _filled(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("is empty or holds a NUL")
    return text


Filled = Annotated[str, AfterValidator(_filled)]


def quote_lines(lines: Iterable[str]) -> str:
    """A file's lines for a refusal. Each is whole or left out, since half a secret is not masked."""
    shown = (line.rstrip() for line in islice(lines, QUOTED_LINES))
    return "\n".join(
        line if len(line) <= QUOTED_WIDTH else f"[a line of {len(line):,} characters]" for line in shown
    )
