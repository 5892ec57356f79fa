"""Where rules, commands and skills are kept, and reading one of them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.paths import read_saved_text, user_file
from miniagent.secrets import is_key_file
from miniagent.workspace.repository import find_repository

MAX_ENTRIES = 2000  # in one folder of commands or skills
MAX_HEADER, MAX_BRACKETS = 20_000, 100  # YAML takes seconds over thousands of open brackets

_HEADER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_UNQUOTED = re.compile(r"^([\w-]+):[ \t]+(?![\"'|>])(\S.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


class Folder(NamedTuple):
    path: Path
    top: Path | None  # of the project, which no link may leave. None: the folder is the user's own


class Document(NamedTuple):
    fields: dict[str, str]  # of its YAML header, each on one line
    body: str


def home() -> Path:
    return Path.home()


def project_folders(workspace: Path) -> list[Folder]:
    """The workspace, and then each folder above it up to the repository's root."""
    workspace = workspace.resolve()
    repository = find_repository(workspace)
    top = repository.top if repository else workspace
    return [Folder(path, top) for path in (workspace, *workspace.parents) if path.is_relative_to(top)]


def folders_of(kind: str, parents: Sequence[str], workspace: Path, *, personal: bool) -> list[Folder]:
    """The folders named `kind` that exist. Where two hold one name, the earlier counts."""
    own = [user_file().parent / kind, *(home() / parent / kind for parent in parents)] if personal else []
    found = [
        Folder(folder.path / parent / kind, folder.top)
        for folder in project_folders(workspace)
        for parent in parents
        if folder.path / parent / kind not in own
    ]
    return [
        folder for folder in (*found, *(Folder(path, None) for path in own)) if os.path.isdir(folder.path)
    ]


def entries(folder: Path) -> Iterator[Path]:
    """Without hidden ones, such as the `._NAME` that macOS leaves in archives."""
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError as error:
        raise MiniagentError(f"cannot read {folder}: {error.strerror}") from None
    if len(names) > MAX_ENTRIES:
        raise MiniagentError(f"{folder} has more entries than the limit of {MAX_ENTRIES:,}")
    return (folder / name for name in names if name.isprintable())


def refuse_private(path: Path, top: Path | None) -> None:
    """A clone may hold a link to any file, and the text would be sent to a server."""
    target = Path(os.path.realpath(path))
    if top and not target.is_relative_to(top):
        raise MiniagentError(f"{path} is a link that leads out of the project")
    is_gits = top and ".git" in target.relative_to(top).parts
    if is_gits or (target.name != path.name and is_key_file(target.name)):
        raise MiniagentError(f"{path} is a link to a private file")


def read_document(path: Path, top: Path | None) -> Document:
    refuse_private(path, top)
    text = read_saved_text(path).strip()
    header = _HEADER.match(text)
    fields = _fields(header[1], path) if header else None
    if header is None or fields is None:
        return Document({}, text)
    return Document(fields, text[header.end() :].strip())


def _fields(header: str, path: Path) -> dict[str, str] | None:
    """None: the text between the dashes is prose."""
    import yaml  # slow to import, and most projects have no such file

    if len(header) > MAX_HEADER or header.count("[") + header.count("{") > MAX_BRACKETS:
        limit = f"{MAX_HEADER:,} characters or {MAX_BRACKETS} brackets"
        raise MiniagentError(f"the header of {path} is over the limit of {limit}")
    header = header.replace("\xa0", " ")  # as text from a web page has
    # People write `description: Use when: ...` and `argument-hint: [a] [b]`, which other agents accept.
    quoted = _UNQUOTED.sub(lambda match: "{}: '{}'".format(match[1], match[2].replace("'", "''")), header)
    try:
        values: Any = yaml.load(quoted, yaml.BaseLoader) or {}  # it makes nothing but texts, lists and tables
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", at line {mark.line + 2}" if mark else ""
        raise MiniagentError(f"the header of {path} is not valid YAML{place}") from None
    if not isinstance(values, dict):
        return None
    return {key.lower(): " ".join(value.split()) for key, value in values.items() if isinstance(value, str)}


def short_name(path: Path, workspace: Path, top: Path | None) -> str:
    """As short as `read_file` and the shell both understand."""
    if top:
        return os.path.relpath(path, workspace)
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def command_name(name: str) -> str:
    """What is typed after the slash for a file or a folder of this name."""
    return re.sub(r"[^\w:-]+", "-", name.lower())
