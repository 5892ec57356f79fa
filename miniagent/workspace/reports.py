"""What an undo or a redo would do, or did, and what has changed in a workspace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Direction = Literal["undo", "redo"]
ChangeKind = Literal["added", "changed", "removed"]
NAMES_FOR_MODEL, NAMES_FOR_USER = 20, 100


class Left(NamedTuple):
    """Why a path was not put right."""

    why: str
    copy: Path | None = None  # where the version that was wanted can be read

    def __str__(self) -> str:
        return f"{self.why}. The other version is {self.copy}" if self.copy else self.why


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
    approved: "Report | None" = None  # the plan, if the user has just read it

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
        seen = self.approved or Report(self.direction, self.job)
        for verb, paths, read in (
            (restore, self.restored, seen.restored),
            (remove, self.removed, seen.removed),
        ):
            if paths and set(paths) == set(read):
                lines.append(f"  {verb} {len(paths):,}, as planned")
            else:
                lines += _listed([f"{verb} {path}" for path in paths])
        news = {path: left for path, left in self.left.items() if left != seen.left.get(path)}
        lines += _listed([f"{leave} {path}: {left}" for path, left in news.items()])
        if len(lines) == 1:
            lines.append("  nothing: the files are already so")
        lines += self.doubts
        if self.kept_in:
            lines.append(f"What was removed or overwritten is kept in {self.kept_in}")
        return "\n".join(lines)


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - NAMES_FOR_USER:,} more"] if len(lines) > NAMES_FOR_USER else []
    return [f"  {line}" for line in (*lines[:NAMES_FOR_USER], *more)]


class NetChange(NamedTuple):
    """How a file differs from what it was when the conversation began."""

    path: str
    kind: ChangeKind
    by_agent: bool  # false: only somebody else, between the agent's steps, changed it
    lines: tuple[int, int] | None = None  # added and removed; None for what is binary, large or a folder
