"""What the user has allowed for good in one project. It is kept where no command or edit can reach."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from miniagent.history.messages import Frozen
from miniagent.paths import data_folder, private_folder
from miniagent.toolbox.likeness import in_words
from miniagent.workspace.files import write_atomically
from miniagent.workspace.sandbox import Reach

HOW_TO_REVOKE = "`/permissions revoke 1` takes one back, and `/permissions revoke all` every one."


class Grant(Frozen):
    kind: Literal["command", "edit", "network", "folder"]
    text: str = ""  # a kind of command, as `kinds_of` gives it, or the folder

    def __str__(self) -> str:
        if self.kind != "command":
            return {"edit": "edits", "network": "the network", "folder": f"writing to {self.text}"}[self.kind]
        return in_words(self.text)


def all_grants() -> Path:
    return data_folder() / "permissions"


class Grants:
    """Each is a file that is read at every use, so conversations share them at once, and need no lock."""

    def __init__(self, project: Path | None = None, warn: Callable[[str], None] = lambda text: None) -> None:
        """Without a project they last as long as this object."""
        self._folder = project and all_grants() / _name_for(os.fsencode(project.resolve()))
        self._unstored: set[Grant] = set()
        self._warn = warn

    def all(self) -> list[Grant]:
        return sorted({*self._unstored, *self._stored().values()}, key=lambda grant: (grant.kind, grant.text))

    @property
    def reach(self) -> Reach:
        """What commands get beyond the sandbox's usual rights."""
        grants = self.all()
        folders = [grant.text for grant in grants if grant.kind == "folder"]
        # A folder that has become a link is not the one that the user saw.
        writable = tuple(Path(name) for name in folders if os.path.realpath(name) == name)
        return Reach(network=Grant(kind="network") in grants, writable=writable)

    def add(self, grants: Iterable[Grant]) -> None:
        for grant in grants:
            if not self._store(grant):
                self._unstored.add(grant)

    def revoke(self, grants: Iterable[Grant]) -> None:
        revoked = set(grants)
        self._unstored -= revoked
        for path, grant in self._stored().items():
            if grant in revoked:
                path.unlink(missing_ok=True)

    def review(self, words: str) -> str:
        """Carry out `/permissions WORDS`, and say what came of it."""
        numbered = {str(number): grant for number, grant in enumerate(self.all(), 1)}
        verb, *chosen = words.lower().replace(",", " ").split() or [""]
        chosen = list(numbered) if chosen == ["all"] else chosen
        if not numbered:
            return "Nothing is always allowed in this project."
        lines = []
        if verb == "revoke" and chosen and set(chosen) <= numbered.keys():
            self.revoke(numbered[number] for number in chosen)
            lines = [f"Revoked: {numbered[number]}" for number in dict.fromkeys(chosen)]
        elif verb:
            lines = ["Nothing was revoked: give `revoke` and numbers from this list."]
        if remaining := [f"{number:>3}. {grant}" for number, grant in enumerate(self.all(), 1)]:
            lines += ["Always allowed in this project:", *remaining, HOW_TO_REVOKE]
        return "\n".join(lines)

    def _store(self, grant: Grant) -> bool:
        if self._folder is None:
            return False
        data = grant.model_dump_json().encode()
        try:
            write_atomically(private_folder(self._folder) / f"{_name_for(data)}.json", data, 0o600)
        except OSError as error:
            self._warn(f"Your answer holds only until you leave, since it could not be stored: {error}")
            return False
        return True

    def _stored(self) -> dict[Path, Grant]:
        found = {}
        for path in self._folder.glob("*.json") if self._folder else ():
            with contextlib.suppress(OSError, ValueError):  # a damaged one allows nothing: the user is asked
                found[path] = Grant.model_validate_json(path.read_bytes())
        return found


def _name_for(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
