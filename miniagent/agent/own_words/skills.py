"""Skills, by the Agent Skills specification: a line each at most, until the model opens one."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.own_words.files import Folder, entries, folders_of, read_document, short_name
from miniagent.errors import MiniagentError
from miniagent.finder.terms import count_terms
from miniagent.paths import in_any_case

PARENTS = (".agents", ".claude")
MAX_TOKENS = 110  # in the system prompt, which with the line for MCP then stays within 700
WIDTHS = (300, 160, 100, 60, 0)  # characters of a description. The first at which all fit is taken
MAX_SUGGESTED = 3
HEADING = "If one of these skills fits the task, first read"
SEARCH = 'To search {} skills, which say how to do a task, run `miniagent skills "WORDS"`.'
SUGGESTED = "[miniagent] If one of these skills fits the task, first read its file:"
_EMPTY_TERMS = count_terms(
    "a an and are as at be by can do for from how in into is it me my of on or please should skill "
    "that the this to use user want what when with you your"
)


class Skill(NamedTuple):
    name: str  # its folder's, which the specification makes the header repeat
    description: str
    shown_path: str
    is_for_model: bool  # false: only the user may call it up

    def line(self, width: int = WIDTHS[0]) -> str:
        return f"{self.shown_path}: {_start_of(self.description, width)}"


def find_skills(
    workspace: Path, warn: Callable[[str], None] = lambda text: None, *, personal: bool
) -> list[Skill]:
    """The project's come first, and hide the user's of the same name. A faulty one is left out."""
    found: dict[str, Skill] = {}
    for folder in folders_of("skills", PARENTS, workspace, personal=personal):
        for path in _skill_files(folder.path, warn):
            try:
                skill = _read(path, folder, workspace.resolve())
            except MiniagentError as error:
                warn(f"A skill is left out: {error}")
            else:
                found.setdefault(skill.name.lower(), skill)
    return list(found.values())


def personal_places(workspace: Path) -> list[Path]:
    """What the tools must be able to read, outside the project, to open the user's own skills."""
    folders = [each.path for each in folders_of("skills", PARENTS, workspace, personal=True) if not each.top]
    files = [path for folder in folders for path in _skill_files(folder, lambda text: None)]
    places: list[Path] = []
    # People link a skill, or only its file, from where they keep it under version control.
    for path in map(Path.resolve, (*folders, *(file.parent for file in files), *files)):
        if not any(map(path.is_relative_to, (workspace.resolve(), *places))):
            places.append(path)
    return places


def describe_skills(skills: Sequence[Skill], count: Callable[[str], int]) -> str:
    """For the system prompt: their lines, or else their names, or else only how to search them."""
    skills = [skill for skill in skills if skill.is_for_model]
    for width in WIDTHS if len(skills) < MAX_TOKENS else ():
        if count(text := _listed(skills, width)) <= MAX_TOKENS:
            return text
    return SEARCH.format(len(skills))


def _listed(skills: Sequence[Skill], width: int) -> str:
    groups: dict[Path, list[str]] = {}
    for skill in skills:
        path = Path(skill.shown_path)
        entry = f"{skill.name}: {_start_of(skill.description, width)}" if width else skill.name
        groups.setdefault(path.parent.with_name("NAME") / path.name, []).append(entry)
    between = "\n" if width else ", "
    text = "\nOr ".join(f"{path}:\n{between.join(group)}" for path, group in groups.items())
    return text and f"{HEADING} {text}"


def _start_of(description: str, width: int) -> str:
    return description if len(description) <= width else f"{description[:width].rsplit(' ', 1)[0]}…"


def suggest_skills(skills: Sequence[Skill], request: str, in_view: str) -> str:
    """The lines of those that a request may be about, and that the model has not been shown."""
    best = matching([skill for skill in skills if skill.is_for_model], request, most_alike=0.2)
    lines = [
        skill.line()
        for skill in best[:MAX_SUGGESTED]
        if skill.shown_path not in in_view and f"{skill.name}: {skill.description[:20]}" not in in_view
    ]
    return "\n".join([SUGGESTED, *lines]) if lines else ""


def matching(skills: Sequence[Skill], words: str, most_alike: float = 1) -> list[Skill]:
    """The best first. Rare words count most, and none that over the share `most_alike` of skills have."""
    wanted = count_terms(words).keys() - _EMPTY_TERMS.keys()
    shared = {skill: wanted & count_terms(f"{skill.name} {skill.description}").keys() for skill in skills}
    spread = Counter(term for terms in shared.values() for term in terms)
    limit = max(1, most_alike * len(skills))
    scores = {
        skill: sum(math.log(1 + len(skills) / spread[term]) for term in terms if spread[term] <= limit)
        for skill, terms in shared.items()
    }
    least = max(scores.values(), default=0) / 2
    return sorted((skill for skill in skills if scores[skill] > least), key=lambda skill: -scores[skill])


def _skill_files(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    try:
        return list(filter(os.path.isfile, (in_any_case(each / "SKILL.md") for each in entries(folder))))
    except MiniagentError as error:
        warn(f"Skills are left out: {error}")
        return []


def _read(path: Path, folder: Folder, workspace: Path) -> Skill:
    fields = read_document(path, folder.top).fields
    if not fields.get("description"):
        raise MiniagentError(f"{path} needs a `description:` in a header between two lines of `---`")
    return Skill(
        name=path.parent.name,
        description=fields["description"],
        shown_path=short_name(path, workspace, folder.top),
        is_for_model=fields.get("disable-model-invocation", "").lower() != "true",
    )
