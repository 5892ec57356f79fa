"""Proving that a command only reads, by running it where it can do nothing else."""

import os
import re
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

from miniagent.structure.commands import commands_in
from miniagent.text.words import listed
from miniagent.toolbox.access import Access
from miniagent.toolbox.obstacles import shows_a_refusal
from miniagent.toolbox.unwatched import asks_whether_it_may_write, with_errors_shown
from miniagent.workspace import process
from miniagent.workspace.running import Command
from miniagent.workspace.sandbox import Reach, confinement

READING = Reach(reading=True)
# These would answer wrongly there, where neither the user's processes nor background jobs can be seen.
_ASK_OF_PROCESSES = {"ps", "pgrep", "pkill", "pidof", "killall", "lsof", "ss", "netstat", "fuser"}
_FAIL_IN_SILENCE = {"curl", "wget", "nc", "kill"}
_GAVE_UP = re.compile(r"read-only file system|(?:not |un)writ(?:e)?able|permission denied", re.IGNORECASE)


class Trial(NamedTuple):
    finished: process.Finished | None  # None: it needs more than reading
    reason: str = ""  # what it tried, for the user


def try_reading(access: Access, command: str, timeout: int) -> Trial:
    """The command's result, if it got by with no network and nothing to write but new scratch files."""
    sandbox = access.sandbox
    if not confinement():
        return Trial(None, "Commands are NOT confined here.")
    if access.background.running and _may_ask_of_processes(command):
        return Trial(None)
    reach = READING._replace(writable=access.permissions.reach.writable)
    if sandbox.keeper(sandbox.rules(reach)).watches:
        with access.started(command, reach, timeout) as running:
            trial, made = _watched(access, running, timeout), running.made
    else:
        before = set(sandbox.scratch.iterdir())
        trial = _judged_by_its_words(access, command, timeout)
        made = set() if access.background.running else set(sandbox.scratch.iterdir()) - before
    if trial.finished is None:  # it will run again, and must not meet its own files
        for path in made & set(sandbox.scratch.iterdir()):
            _remove(path)
    return trial


def _may_ask_of_processes(line: str) -> bool:
    commands = commands_in(line)
    return commands is None or any(command.program in _ASK_OF_PROCESSES for command in commands)


def _watched(access: Access, running: Command, timeout: int) -> Trial:
    ended = process.wait_for(
        lambda seconds: running.ended.wait(seconds) or running.attempt is not None,
        running.stop,
        running.capture,
        timeout,
        access.cancel,
        partial(access.user.output, access.call),
    )
    if running.attempt:
        return Trial(None, _in_words(access, *running.attempt))
    # A program that sees a read-only mount, and gives up, has tried nothing.
    if running.left_running or (running.code and _GAVE_UP.search(running.capture.text()[-1000:])):
        return Trial(None)
    return Trial(process.Finished(running.code if ended else None, running.capture.text()))


def _in_words(access: Access, kind: str, target: str, *others: str) -> str:
    if kind == "signal":
        return "It signals another process."
    if kind == "connect":
        return (
            "It uses the network."
            if not target or target.endswith(" port 53")
            else f"It connects to {target}."
        )
    if Path(target).is_relative_to(access.sandbox.cache):
        return "It writes its package cache."
    repository = access.sandbox.repository
    if repository and any(map(Path(target).is_relative_to, repository.git_folders)):
        return "It writes in git's folder."
    names = [access.name_of(Path(name)) for name in (target, *others)]
    if kind != "write":
        return (
            f"It removes {names[0]}, and perhaps more."
            if kind == "remove"
            else f"It moves or replaces {names[0]}."
        )
    if target.endswith("/"):
        return "It writes in the project folder." if names == ["."] else f"It writes in {names[0]}/."
    return f"It writes {listed(names)}."


def _judged_by_its_words(access: Access, command: str, timeout: int) -> Trial:
    """Where system calls cannot be watched, a command that hides its errors first runs with them shown."""
    commands = commands_in(command)
    if commands is None:
        return Trial(None)
    if any(asks_whether_it_may_write(each, access.sandbox.root) for each in commands):
        return Trial(None, "It asks whether it may write.")
    is_quiet = any(_FAIL_IN_SILENCE.intersection([each.program, *each.words]) for each in commands)
    for text in dict.fromkeys([with_errors_shown(command, commands), command]):
        _, finished = access.run(text, READING, timeout)
        if shows_a_refusal(finished.output) or (finished.code and is_quiet):
            return Trial(None, "It needs more than reading.")
    return Trial(finished)


def _remove(path: Path) -> None:
    if os.path.isdir(path) and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
