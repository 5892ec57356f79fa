"""Noticing a command that counts on its shell to last."""

from miniagent.structure.commands import Command, commands_in

FORGOTTEN = "the next command starts afresh in the project folder: join `cd` or `export` to it with &&"
_CHANGERS = {("cd",), ("pushd",), ("export",), ("source",), (".",), ("conda", "activate"), ("nvm", "use")}


def changes_the_shell(line: str) -> bool:
    return any(map(_changes_its_shell, _in_the_shell_itself(line)))


def only_prepares_the_shell(line: str) -> bool:
    """Whether a line is nothing but `cd` and `export`, which can only be meant for the next one."""
    commands = _in_the_shell_itself(line)
    return bool(commands) and all(_changes_its_shell(each) or not each.words for each in commands)


def _in_the_shell_itself(line: str) -> list[Command]:
    return [command for command in commands_in(line) or () if not command.subshells]


def _changes_its_shell(command: Command) -> bool:
    return command.words[:1] in _CHANGERS or command.words[:2] in _CHANGERS
