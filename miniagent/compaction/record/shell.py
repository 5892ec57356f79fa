"""What a shell command reads and changes, as far as its words tell."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from miniagent.compaction.record.calls import Action, Edit, Insert, Read, Run, Search, Touch, Write, of_patch

LONGEST = 6000  # characters of a command that are parsed, heredocs apart
MOST_NAMED = 20  # files of one script

_HEREDOC = re.compile(r"(?<!<)<<-?[ \t]*['\"\\]?([A-Za-z_]\w{0,40})['\"]?")
_FILE = re.compile(r"(?:[\w.~@+/-]{1,300}\.[A-Za-z]\w{0,9}|(?:\S{0,300}/)?(?:Makefile|Dockerfile))")
_QUOTED = re.compile(rf"""['"]({_FILE.pattern})['"]""")
_WRITES = re.compile(r"""write_text\(|writeFile|open\([^()\n]{1,300},\s*(?:mode=)?['"](?:w|a|r\+)""")
_READERS = {"cat", "nl", "head", "tail", "sed", "bat", "less", "more", "awk"}
_SEARCHERS = {"grep", "egrep", "rg", "ag"}
_SILENT = {"cd", "echo", "printf", "true", "pwd", "export", "mkdir", "touch", "chmod", "set", "clear", "exit"}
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


def of_command(command: str) -> list[Action]:
    if "*** Begin Patch" in command and "patch" in command.partition("*** Begin Patch")[0]:
        return list(of_patch(command))
    script, bodies = _without_heredocs(command)
    found: list[Action] = []
    folder = ""
    for pipeline in _pipelines(script[:LONGEST]):
        if pipeline[0][0] == "cd" and len(pipeline[0]) > 1:
            folder = posixpath.join(folder, pipeline[0][1])
        here = [bodies.pop(0) for words in pipeline if "<<" in words and bodies]
        for action in _of_pipeline(pipeline, here[0] if here else None):
            if isinstance(action, Read | Search | Edit | Insert | Write | Touch) and action.path:
                action = replace(action, path=posixpath.join(folder, action.path))
            found.append(action)
    return found


def changes_by_script(script: str, how: str) -> list[Touch]:
    """If a script writes files: those that it names, and any file when it looks for them by itself."""
    if not _WRITES.search(script):
        return []
    paths = list(dict.fromkeys(_QUOTED.findall(script)))[:MOST_NAMED]
    if _WALKS.search(script):
        paths.append("")
    return [Touch(path, how, certain=False) for path in paths]


def without_written_text(command: str) -> str:
    """A command less the here-documents that it writes to files, whose text a note shows apart."""
    script, bodies = _without_heredocs(command)
    return script if bodies and re.search(r"\bcat\b.*(?:>.*<<|<<.*>)|\btee\b.*<<", script) else command


def _without_heredocs(command: str) -> tuple[str, list[str]]:
    script: list[str] = []
    bodies: list[list[str]] = []
    end = None
    for line in command.split("\n"):
        if end is not None:
            if line.strip() == end:
                end = None
            else:
                bodies[-1].append(line)
        elif opened := _HEREDOC.search(line):
            end = opened[1]
            bodies.append([])
            script.append(line)
        elif not line.lstrip().startswith("#"):
            script.append(line)
    return "\n".join(script).replace("\\\n", " "), ["\n".join(body) for body in bodies]


def _pipelines(script: str) -> list[list[list[str]]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:  # an open quote
        words = script.split()
    pipelines: list[list[list[str]]] = [[[]]]
    for word in words:
        if word == "|":
            pipelines[-1].append([])
        elif word and not word.strip(";&|\n"):
            pipelines.append([[]])
        else:
            pipelines[-1][-1].append(word)
    return [stages for pipeline in pipelines if (stages := [stage for stage in pipeline if stage])]


def _of_pipeline(pipeline: list[list[str]], heredoc: str | None) -> Iterator[Action]:
    words, last = pipeline[0], pipeline[-1]
    program, line = posixpath.basename(words[0]), " ".join(words)
    files = [word for word in words[1:] if _FILE.fullmatch(word)]
    arrows = [at for at, word in enumerate(last[:-1]) if word in (">", ">>") and last[at - 1] != "2"]
    target = last[arrows[0] + 1] if arrows else last[-1] if last[0] == "tee" else ""
    if any(stage[0] in ("find", "xargs") and {"sed", "-i"} <= set(stage) for stage in pipeline):
        yield Touch("", line)
    elif target and not target.startswith("/dev/") and program in _READERS | {"echo", "printf", "tee"}:
        if heredoc is None or program not in ("cat", "tee"):
            yield Touch(target, line)
        elif ">>" in last or "-a" in last:
            yield Insert(target, heredoc)
        else:
            yield Write(target, heredoc)
    elif program in ("sed", "perl") and any(re.match(r"-[0a-zE]{0,3}i|--in-place", word) for word in words):
        yield from (_substitution(path, words) or Touch(path, line) for path in files)
        if not files:
            yield Touch("", line)
    elif program == "rm" or words[:2] == ["git", "rm"]:
        yield from (Touch(path, line, removes="--cached" not in words) for path in files)
    elif program == "mv" or words[:2] == ["git", "mv"]:
        yield from (Touch(path, line, removes=path != words[-1]) for path in files)
    elif program == "cp":
        yield from (Touch(path, line) for path in files if path == words[-1])
    elif program in _SEARCHERS or words[:2] in (["git", "grep"], ["git", "diff"], ["git", "show"]):
        terms = " ".join(word for word in words[1:] if word[:1] != "-" and word not in files)
        yield Search(terms, files[-1] if len(files) == 1 and program != "git" else "")
    elif program in _READERS and files and any(stage[0] in _SEARCHERS for stage in pipeline):
        terms = " ".join(word for word in last[1:] if word[:1] != "-")
        yield Search(terms, files[0] if len(files) == 1 and words[:2] == ["cat", files[0]] else "")
    elif program in _READERS and files and not any(path.endswith((".log", ".out")) for path in files):
        start = _first_line(pipeline)
        whole = len(pipeline) == 1 and program in ("cat", "nl")
        numbered = any(stage[0] == "nl" or stage[:2] == ["cat", "-n"] for stage in pipeline)
        yield from (Read(path, start, whole, numbered) for path in files)
    elif program not in _SILENT:
        yield from _side_effects(pipeline, files, target, heredoc)
        yield Run(line.removesuffix(" 2 >& 1"))


def _side_effects(
    pipeline: list[list[str]], files: list[str], target: str, heredoc: str | None
) -> list[Touch]:
    """What a program may change, as far as its name and its script tell."""
    words = pipeline[0]
    line = " ".join(words)
    named = files if files and "<" not in words else [""]
    if _RESTORES.match(line):
        return [Touch(path, line, restores=True) for path in named]
    touched = changes_by_script(heredoc or line, line)
    if _REWRITERS.match(line) and not _CHANGES_NOTHING.search(line):
        is_script = any(re.search("fmt|format|fix|codemod|codegen", path) for path in files)
        touched += [Touch(path, line, certain=False) for path in ([""] if is_script else named)]
    if _FILE.fullmatch(target):
        touched.append(Touch(target, line))
    return touched


def _first_line(pipeline: list[list[str]]) -> int | None:
    """The file's line at which the output begins, when it is one stretch."""
    start = 1
    for words in pipeline:
        spans = [found for word in words if (found := re.fullmatch(r"([0-9]{1,9})(?:,[0-9$]+)?p", word))]
        if words[0] == "sed" and len(spans) == 1:
            start += max(1, int(spans[0][1])) - 1
        elif words[0] not in ("cat", "nl", "head"):
            return None
    return start


def _substitution(path: str, words: list[str]) -> Edit | None:
    """A `sed` that replaces one plain text with another, on whichever lines it stands."""
    scripts = [word for word in words[1:] if word and word[0] != "-" and not _FILE.fullmatch(word)]
    if words[0] != "sed" or len(scripts) != 1 or {"-E", "-r"} & set(words) or scripts[0][:1] != "s":
        return None
    parts = re.split(rf"(?<!\\){re.escape(scripts[0][1:2] or '/')}", scripts[0])
    if len(parts) != 4 or parts[3] not in ("", "g") or not parts[1]:
        return None
    escaped = re.compile(r"\\([][./*$^|&#])")
    if re.search(r"[\\[*^$]", escaped.sub("", parts[1])) or re.search(r"[\\&]", escaped.sub("", parts[2])):
        return None
    return Edit(path, escaped.sub(r"\1", parts[1]), escaped.sub(r"\1", parts[2]), everywhere=True)
