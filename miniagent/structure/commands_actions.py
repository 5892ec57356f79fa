"""What a shell command reads and changes, as far as its words tell."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from miniagent.structure.actions import (
    CHANGES,
    Action,
    Edit,
    Insert,
    Read,
    Run,
    Search,
    Touch,
    Write,
    of_patch,
)
from miniagent.structure.commands import Block, Command, commands_in, pipelines
from miniagent.structure.commands_changes import (
    changes_by_name,
    changes_by_the_way,
    files_of,
    line_of,
    may_be_a_file,
    may_be_any_file,
    operands_of,
)

_READERS = {"cat", "nl", "head", "tail", "sed", "bat", "less", "more", "awk"}
_SEARCHERS = {"grep", "egrep", "rg", "ag"}
_SILENT = {"cd", "echo", "printf", "true", "pwd", "export", "mkdir", "chmod", "set", "clear", "exit", ""}


def of_command(script: str) -> list[Action]:
    if "*** Begin Patch" in script and "patch" in script.partition("*** Begin Patch")[0]:
        return list(of_patch(script))
    commands = commands_in(script)
    if commands is None:
        return [Touch("", script, certain=False), Run((script,))]
    found: list[Action] = []
    folders: dict[tuple[Block, ...], str] = {}  # of the shell itself, and of each subshell
    after_or = False
    for stages in pipelines(commands):
        first = stages[0]
        folder = _folder_of(first, folders)
        if first.program in ("cd", "pushd", "popd"):
            folders[first.subshells] = posixpath.join(folder, *(operands_of(first)[:1] or ["$UNKNOWN"]))
        for action in _of_pipeline(stages):
            found += _as_far_as_known(_placed(action, folder), first, after_or=after_or)
        after_or = stages[-1].followed_by == "||"
    return found


def _folder_of(command: Command, folders: dict[tuple[Block, ...], str]) -> str:
    shells = command.subshells
    while shells and shells not in folders:
        shells = shells[:-1]
    return folders.get(shells, "")


def _placed(action: Action, folder: str) -> Action:
    if isinstance(action, Run):
        return replace(action, folder=folder)
    if not (isinstance(action, Read | Search | Edit | Insert | Write | Touch) and action.path):
        return action
    path = posixpath.join(folder, action.path)
    if may_be_any_file(path) and not isinstance(action, Read | Search):
        return replace(action, path="") if isinstance(action, Touch) else Touch("", path)
    return replace(action, path=path)


def _as_far_as_known(action: Action, command: Command, *, after_or: bool) -> list[Action]:
    """In a branch, a loop or a function, a command may run once, often or never."""
    blocks = {block.kind for block in command.within}
    if isinstance(action, Read | Search | Run) and "substitution" in blocks:
        return []  # what it printed was not shown
    if not after_or and blocks <= {"subshell", "group", "substitution"}:
        return [action]
    if isinstance(action, Edit | Insert | Write):
        return [Touch(action.path, line_of(command), certain=False)]
    if isinstance(action, Touch):
        return [replace(action, certain=False, removes=False)]
    return [Run(command.words)]


def without_written_text(script: str) -> str:
    """A command with a mark in place of each here-document that it writes to a file."""
    kept, end = [], 0
    for stages in pipelines(commands_in(script) or ()):
        text = stages[0].here_document
        if text and stages[0].program in ("cat", "tee") and _written_by(stages):
            closing = script.rfind("\n", 0, text.span[1]) + 1
            kept += [script[end : text.span[0]], "…\n"]
            end = closing
    return "".join([*kept, script[end:]])


def _written_by(stages: Sequence[Command]) -> list[str]:
    """The files that a pipeline's output goes to."""
    teed = [word for stage in stages if stage.program == "tee" for word in operands_of(stage)]
    paths = [*(path for stage in stages for path in stage.writes), *teed]
    return [path for path in paths if not path.startswith("/dev/")]


def _of_pipeline(stages: list[Command]) -> Iterator[Action]:
    first, written = stages[0], _written_by(stages)
    changes = [changes_by_name(stage) for stage in stages]
    only_prints = all(stage.program in _READERS | {"echo", "printf", "tee"} for stage in stages)
    if any(found is not None for found in changes):
        yield from (change for found in changes for change in found or ())
    elif written and only_prints:
        yield from (_text_written(path, stages) or Touch(path, line_of(first)) for path in written)
        return
    elif looks := _looks(stages):
        yield from looks
    else:
        for stage in stages:
            yield from _side_effects(stage)
        fed = first.program in ("echo", "printf") and len(stages) > 1
        program = stages[1] if fed else first
        if program.program not in _SILENT:
            yield Run(program.words)
    named = [path for path in written if may_be_a_file(path)]
    yield from (Touch(path, line_of(first)) for path in named)


def _text_written(path: str, stages: Sequence[Command]) -> Write | Insert | None:
    """A here-document that reaches the file as it stands."""
    text = stages[0].here_document
    copies = all(stage.program == "tee" or stage.runs == ("cat",) for stage in stages)
    if not (text and text.literal and copies):
        return None
    redirections = [each for stage in stages for each in stage.redirections if each.target == path]
    if any(each.descriptor == 2 for each in redirections):
        return None
    if redirections:
        appends = redirections[-1].operator.endswith(">>")
    else:
        appends = any(word in ("-a", "--append") for stage in stages for word in stage.runs)
    return Insert(path, text.text) if appends else Write(path, text.text)


def _looks(stages: Sequence[Command]) -> list[Read | Search]:
    """What a pipeline shows of files."""
    first, last = stages[0], stages[-1]
    words, files = first.runs, files_of(first)
    if any(each.descriptor in (None, 1) and ">" in each.operator for each in last.redirections):
        return []
    if any(map(_side_effects, stages[1:])):
        return []
    if first.program in _SEARCHERS or words[:2] in (("git", "grep"), ("git", "diff"), ("git", "show")):
        terms = " ".join(word for word in words[1:] if word[:1] != "-" and word not in files)
        return [Search(terms, files[-1] if len(files) == 1 and first.program != "git" else "")]
    if first.program not in _READERS or not files:
        return []
    if any(stage.program in _SEARCHERS for stage in stages):
        return [Search(" ".join(operands_of(last)), files[0] if words == ("cat", files[0]) else "")]
    if any(path.endswith((".log", ".out")) for path in files):
        return []
    whole = len(stages) == 1 and first.program in ("cat", "nl")
    numbered = any(stage.program == "nl" or stage.runs[:2] == ("cat", "-n") for stage in stages)
    return [Read(path, _first_line(stages), whole, numbered) for path in files]


def _first_line(stages: Sequence[Command]) -> int | None:
    """The file's line at which the output begins, when it is one stretch."""
    start = 1
    for words in (stage.runs for stage in stages):
        spans = [found for word in words if (found := re.fullmatch(r"([0-9]{1,9})(?:,[0-9$]+)?p", word))]
        if words[:1] == ("sed",) and len(spans) == 1:
            start += max(1, int(spans[0][1])) - 1
        elif words[:1] not in (("cat",), ("nl",), ("head",)):
            return None
    return start


def _side_effects(command: Command) -> list[Touch]:
    line = line_of(command)
    if command.program in _SILENT | _READERS | _SEARCHERS:
        return []
    if command.program in ("bash", "sh", "zsh") and command.runs[1:2] in (("-c",), ("-lc",)):
        inner = [action for script in command.runs[2:3] for action in of_command(script)]
        return [Touch(action.path, line, certain=False) for action in inner if isinstance(action, CHANGES)]
    return changes_by_the_way(command)
