"""Finding a task and reading its task.toml. See docs/tasks.md."""

import difflib
import hashlib
import json
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.messages import Call, Frozen, Message
from miniagent.paths import bundled_root, cache_folder

MAX_BYTES = 4 * 2**20

_Line = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$")]
_Required = Annotated[_Line, StringConstraints(min_length=1)]
_Lines = Annotated[
    tuple[_Required, ...],
    BeforeValidator(lambda value: value.strip().splitlines() if isinstance(value, str) else value),
]


class _Bash(Frozen):
    tool: Literal["bash"]
    command: str
    timeout: int | None = None


class _Read(Frozen):
    tool: Literal["read_file"]
    path: str
    offset: int | None = None
    limit: int | None = None


class _Edit(Frozen):
    tool: Literal["edit_file"]
    path: str
    old_string: str
    new_string: str


class _Action(Frozen):
    say: str = ""
    think: str = ""
    calls: tuple[Annotated[_Bash | _Read | _Edit, Field(discriminator="tool")], ...] = ()


class _File(Frozen):
    prompt: _Required
    check: _Required
    timeout: float = Field(300, gt=0, le=86_400)
    protect: tuple[_Required, ...] = ()
    expect: _Lines = ()
    seal: _Line = ""
    git: _Line = ""
    commit: _Line = ""
    setup: _Line = ""
    reference: tuple[_Action, ...] = ()


@dataclass(frozen=True)
class Task:
    name: str  # of its folder, which a study copies under another name
    folder: Path
    prompt: str
    check: str
    timeout: float = 300
    protect: tuple[str, ...] = ()  # files of workspace/, or of the set-up, that are put back before the check
    git: str = ""
    commit: str = ""
    setup: str = ""
    reference: tuple[Message, ...] = ()
    expect: tuple[str, ...] = ()  # lines that the check must print
    seal: str = ""  # a word of those lines, which gets a random ending in each check

    @property
    def from_setup(self) -> list[str]:
        """The protected names that workspace/ does not have."""
        return [name for name in self.protect if not (self.folder / "workspace" / name).exists()]

    @cached_property
    def kept(self) -> Path:
        """Where those are kept as the set-up left them. A task that is changed gets another place."""
        digest = hashlib.sha256(repr((self.setup, self.commit, self.protect)).encode())
        for path in sorted(self.folder.rglob("*")):
            if path.is_file():
                digest.update(path.read_bytes())
        return cache_folder() / f"protected-{digest.hexdigest()[:16]}"

    def original(self, name: str) -> Path:
        """The folder that holds a protected name."""
        return self.kept if name in self.from_setup else self.folder / "workspace"

    def test_files(self) -> dict[str, Path]:
        """The protected and hidden files, by their names in the workspace."""
        places = [(self.original(name), name) for name in self.protect] + [(self.folder / "hidden", "")]
        files = {}
        for folder, name in places:
            top = folder / name
            for path in (top, *top.rglob("*")):
                if path.is_file() and not path.is_symlink() and "__pycache__" not in path.parts:
                    files[str(path.relative_to(folder))] = path
        return files


def bundled() -> Path:
    return bundled_root() / "tasks"


def locate(name: str | Path) -> Path:
    """The folder that `name` means: one that exists, or else a bundled one."""
    path = Path(os.path.expanduser(name))
    if not os.path.exists(path):
        parts = path.parts[1:] if path.parts[:1] == ("tasks",) else path.parts
        if path.is_absolute() or ".." in parts or not os.path.exists(path := bundled().joinpath(*parts)):
            names = [file.parent.name for file in bundled().glob("*/task.toml")]
            raise MiniagentError(f"there is no task at {name}{_suggestion(Path(name).name, names)}")
    if not path.is_dir() and path.name != "task.toml":
        raise MiniagentError(f"{name} is not a task: give a folder that holds a task.toml")
    return (path if path.is_dir() else path.parent).resolve()


def find_tasks(names: Sequence[str | Path]) -> list[Task]:
    """Each name is a task or a folder of tasks."""
    folders: list[Path] = []
    for folder in map(locate, names):
        inside = [] if (folder / "task.toml").exists() else sorted(folder.glob("*/task.toml"))
        folders += [file.parent for file in inside] or [folder]
    return [load_task(folder) for folder in dict.fromkeys(folders)]


def load_task(name: str | Path) -> Task:
    path = locate(name) / "task.toml"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MiniagentError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
        return _parse(path.parent, path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MiniagentError(f"{path.parent} is not a task: it has no task.toml") from None
    except OSError as error:
        raise MiniagentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise MiniagentError(f"{path}: it is not UTF-8 text: save it as UTF-8") from None
    except ValidationError as error:
        raise MiniagentError(f"{path}: {explain(error)}") from None
    except MiniagentError as error:
        raise MiniagentError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise MiniagentError(f"{path}: it is not valid TOML: {error}") from None


def _suggestion(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f": did you mean `{close[0]}`?" if close else ""


def _parse(folder: Path, text: str) -> Task:
    data, keys = tomllib.loads(text), list(_File.model_fields)
    for key in data:
        if key not in keys:
            hint = _suggestion(key, keys) or f": the keys are {', '.join(keys)}"
            raise MiniagentError(f"`{key}` is not a known key{hint}")
    file = _File(**data)
    if bool(file.git) != bool(file.commit):
        raise MiniagentError("`git` and `commit` go together: give both")
    task = Task(folder.name, folder, **{**dict(file), "reference": _replies(file.reference)})
    for name in task.protect:
        is_outside = Path(name).is_absolute() or ".." in Path(name).parts
        if is_outside or (name in task.from_setup and not task.setup):
            raise MiniagentError(f"`protect` names {name}, which is not in workspace/")
    if task.seal:
        _check_seal(task)
    return task


def _check_seal(task: Task) -> None:
    if not any(task.seal in line for line in task.expect):
        raise MiniagentError(f"`seal` is {task.seal!r}, which is in no line of `expect`")
    if task.from_setup:  # it may be in files that are not there yet
        return
    in_files = any(task.seal.encode() in path.read_bytes() for path in task.test_files().values())
    if not in_files and task.seal not in task.check:
        raise MiniagentError(
            f"`seal` is {task.seal!r}, which is not in `check` or a protected or hidden file"
        )


def _replies(actions: Sequence[_Action]) -> tuple[Message, ...]:
    reference = []
    for number, action in enumerate(actions, 1):
        is_last = number == len(actions)
        if bool(action.calls) == is_last:
            raise MiniagentError(
                f"reference action {number}: each has `calls`, except the last, which is the final answer"
            )
        calls = tuple(
            Call(
                id=f"call_{number}_{place}",
                name=call.tool,
                arguments=json.dumps(
                    call.model_dump(exclude={"tool"}, exclude_none=True), ensure_ascii=False
                ),
            )
            for place, call in enumerate(action.calls, 1)
        )
        reference.append(Message(role="assistant", content=action.say, reasoning=action.think, calls=calls))
    return tuple(reference)
