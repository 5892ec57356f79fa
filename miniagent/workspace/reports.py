"""What an undo or a redo would do, or did, and what has changed in a workspace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Direction = Literal["undo", "redo"]
NAMES_FOR_MODEL = 20


class Left(NamedTuple):
    """Why a path was not put right."""

    why: str
    copy: Path | None = None  # where the version that was wanted can be read


@dataclass
class Report:
    """Paths are relative to the workspace, and a folder's ends in a slash."""

    direction: Direction
    job: str  # the start of what the user asked for
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    left: dict[str, Left] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # sentences: reasons to show the plan first
    kept_in: Path | None = None  # the folder that holds what was removed or overwritten

    @property
    def complete(self) -> bool:
        return not self.left

    @property
    def in_doubt(self) -> bool:
        return bool(self.left or self.doubts)

    @property
    def paths(self) -> list[str]:
        """The files that were changed."""
        return [path for path in (*self.restored, *self.removed) if not path.endswith("/")]

    def for_model(self) -> str:
        """What the model must be told, or "" when nothing changed."""
        names = [*self.restored, *self.removed]
        if not names:
            return ""
        listed = ", ".join(names[:NAMES_FOR_MODEL])
        if len(names) > NAMES_FOR_MODEL:
            listed += f" and {len(names) - NAMES_FOR_MODEL} more"
        if self.direction == "undo":
            return f"[undo] The user took back your last changes to: {listed}"
        return f"[redo] The user brought back your changes to: {listed}"

    def for_user(self, *, planned: bool = False) -> str:
        restore, remove, leave = (
            ("restore", "remove", "leave") if planned else ("restored", "removed", "left")
        )
        lines = [f'{self.direction.capitalize()} of "{self.job}"{" would" if planned else ""}:']
        lines += [f"  {restore} {path}" for path in self.restored]
        lines += [f"  {remove} {path}" for path in self.removed]
        for path, left in self.left.items():
            where = f"; the other version is {left.copy}" if left.copy else ""
            lines.append(f"  {leave} {path}: {left.why}{where}")
        if len(lines) == 1:
            lines.append("  nothing: the files are already so")
        lines += self.doubts
        if self.kept_in:
            lines.append(f"What was removed or overwritten is kept in {self.kept_in}")
        return "\n".join(lines)


class NetChange(NamedTuple):
    """How a file differs from what it was when the conversation began."""

    path: str
    kind: Literal["added", "changed", "removed"]
    by_agent: bool  # false: only somebody else, between the agent's steps, changed it
    lines: tuple[int, int] | None = None  # added and removed; None for what is binary, large or a folder
