"""The user's and the project's rules for agents."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.own_words.files import project_folders, refuse_private, short_name
from miniagent.errors import MiniagentError
from miniagent.paths import in_any_case, read_saved_text, user_file

NAMES = ("AGENTS.md", "CLAUDE.md")  # a folder's first one counts


class Rules(NamedTuple):
    name: str  # of their file
    heading: str
    text: str


def find_rules(
    workspace: Path, warn: Callable[[str], None] = lambda text: None, *, personal: bool
) -> list[Rules]:
    """The user's own, and then each folder's from the repository's root down, so the nearest come last."""
    found = []
    own = in_any_case(user_file().parent / NAMES[0])
    if personal and os.path.isfile(own):
        name = short_name(own, workspace, None)
        found.append(Rules(name, "The user's rules for every project:", read_saved_text(own).strip()))
    for folder, top in reversed(project_folders(workspace)):
        for path in filter(os.path.isfile, (in_any_case(folder / name) for name in NAMES)):
            try:
                refuse_private(path, top)
            except MiniagentError as error:
                warn(f"Left out: {error}")
                continue
            name = os.path.relpath(path, workspace.resolve())
            found.append(Rules(name, f"The project's rules, from {name}:", read_saved_text(path).strip()))
            break
    texts = [rules.text for rules in found]
    return [rules for place, rules in enumerate(found) if rules.text and rules.text not in texts[:place]]
