"""What every tool is made of."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict

from miniagent.history.messages import Call, Json, Result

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
    whole: str = ""  # what a command printed, when the text is a digest of that


class Arguments(BaseModel):
    """A tool's arguments. The model reads a subclass's docstring as the tool's description."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)
    unlisted: ClassVar[tuple[str, ...]] = ()  # arguments that are taken, and that the model is not told of


Kind = Literal["read", "edit", "run"]


class Tool(NamedTuple):
    name: str
    kind: Kind  # one that does more than read needs approval, and runs between two snapshots
    arguments: type[Arguments]
    run: Callable[..., Output]  # takes an Access, and then the arguments by name
    aliases: tuple[str, ...] = ()
    mend: Callable[[Call, Json], None] | None = (
        None  # repairs the arguments of a call in another agent's form
    )
    guards_itself: bool = False  # it asks, and takes the snapshots, at the moment that suits it

    @property
    def description(self) -> str:
        return " ".join((self.arguments.__doc__ or "").split())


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
