"""Which files one simple command changes, as far as its words tell."""

import posixpath
import re
from collections.abc import Sequence

from miniagent.structure.actions import Touch
from miniagent.structure.commands import Command

LONGEST = 6000  # characters of one simple command that are looked through
MOST_NAMED = 20  # files of one script

_FILE = re.compile(r"(?:[\w.~@+/-]{1,300}\.[A-Za-z]\w{0,9}|(?:\S{0,300}/)?(?:Makefile|Dockerfile))")
_EXPANDED = re.compile(r"[`*?]|\$(?!\{?TMPDIR)|\{.*[,.]")
_IN_PLACE = re.compile(r"-[0a-zE]{0,3}i|--in-place")
_QUOTED = re.compile(rf"""['"]({_FILE.pattern})['"]""")
_WRITES = re.compile(r"""write_text\(|writeFile|open\([^()\n]{1,300},\s*(?:mode=)?['"](?:w|a|r\+)""")
_REWRITERS = re.compile(
    r"(?:(?:\S*python[0-9.]* -m|uv run|poetry run|npx|uvx) )?"
    r"(?:(?:black|isort|autopep8|yapf|rustfmt|clang-format -i|gofmt -w|goimports -w|patch|pre-commit run)\b"
    r"|(?:\S+ (?:run )?)?\S*(?:\b|_)(?:fmt|format|reformat|fix|codemod|codegen)(?:\b|_)\S*(?: |$)"
    r"|\S+ .*--(?:fix|write|in-place)\b"
    r"|git (?:apply|revert|merge|rebase|pull|switch(?! -c)|cherry-pick|am|stash (?:pop|apply))\b)"
)
_CHANGES_NOTHING = re.compile(
    r" --(?:check|diff|dry-run)\b|^(?:git (?:log|status)|ls|find|docker|pip) "
    r"|\b(?:pytest|unittest|jest)\b|(?:test|check|verify|repro)\w*_(?:fix|format)"
)
_RESTORES = re.compile(
    r"git (?:restore(?! --staged)|reset --hard|stash(?! (?:list|show|pop|apply|drop))|checkout(?! -[bB]))"
)
_WALKS = re.compile(r"os\.walk|glob\(|listdir\(|iterdir\(|readdir|sys\.argv")


def line_of(command: Command) -> str:
    return " ".join(command.runs)[:LONGEST]


def operands_of(command: Command) -> list[str]:
    start = 2 if command.program == "git" else 1
    return [word for word in command.runs[start:] if word and not word.startswith("-")]


def files_of(command: Command) -> list[str]:
    return [word for word in command.runs[1:] if _FILE.fullmatch(word)]


def changes_by_script(script: str, how: str) -> list[Touch]:
    """If a script writes files: those that it names, and any file when it looks for them by itself."""
    if not _WRITES.search(script):
        return []
    paths = list(dict.fromkeys(_QUOTED.findall(script)))[:MOST_NAMED]
    if _WALKS.search(script):
        paths.append("")
    return [Touch(path, how, certain=False) for path in paths]


def changes_by_name(command: Command) -> list[Touch] | None:
    """None unless it is a program whose job is to change files."""
    words, line, files, operands = command.runs, line_of(command), files_of(command), operands_of(command)
    program = words[1] if words[:2] in (("git", "rm"), ("git", "mv")) else command.program
    in_place = any(map(_IN_PLACE.match, words))
    if program in ("find", "xargs") and in_place and {"sed", "perl"} & set(words):
        return [Touch("", line)]
    if program in ("sed", "perl") and in_place:
        # The first operand is the script, in which `$` and `*` name no file.
        expanded = [word for word, literal in zip(command.words, command.literal, strict=True) if not literal]
        unknown_files = set(expanded) & (set(operands[1:]) - set(files))
        others = [""] if unknown_files or not files else []  # an empty path stands for any file
        return [Touch(path, line) for path in (*files, *others)]
    if program == "rm":
        return [Touch(path, line, removes="--cached" not in words) for path in files]
    if program == "touch":
        return [Touch(path, line) for path in (files if any(word[:1] == "-" for word in words) else operands)]
    if program in ("mv", "cp") and operands:
        *sources, target = operands
        gone = [Touch(path, line, removes=True) for path in sources if program == "mv" and path in files]
        return [*gone, *_copies(sources, target, line)]
    return None


def _copies(sources: Sequence[str], target: str, line: str) -> list[Touch]:
    if _FILE.fullmatch(target):
        return [Touch(target, line)]
    is_folder = len(sources) > 1 or posixpath.basename(target) in ("", ".", "..")
    paths = [posixpath.join(target, posixpath.basename(source)) for source in sources]
    named = [path for path in paths if may_be_a_file(path)]
    return [Touch(path, line, certain=is_folder) for path in named]


def changes_by_the_way(command: Command) -> list[Touch]:
    """What a program may change, as far as its name and its script tell."""
    line, files = line_of(command), files_of(command)
    named = files or [""]
    if _RESTORES.match(line):
        return [Touch(path, line, restores=True) for path in named]
    touched = changes_by_script(command.here_document.text if command.here_document else line, line)
    if _REWRITERS.match(line) and not _CHANGES_NOTHING.search(line):
        is_script = any(re.search("fmt|format|fix|codemod|codegen", path) for path in files)
        touched += [Touch(path, line, certain=False) for path in ([""] if is_script else named)]
    return touched


def may_be_a_file(path: str) -> bool:
    return bool(_FILE.fullmatch(path)) or may_be_any_file(path)


def may_be_any_file(path: str) -> bool:
    """Whether the shell fills in a part of it."""
    return bool(_EXPANDED.search(path[:LONGEST]))
