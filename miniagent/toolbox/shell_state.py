"""Noticing a command that counts on its shell to last."""

import re

FORGOTTEN = "the next command starts afresh in the project folder: join `cd` or `export` to it with &&"
_CHANGES_THE_SHELL = re.compile(r"(?:^|[;&\n])\s*(?:cd|pushd|export|source|\.|conda activate|nvm use)\s")
_ENDS_BY_CHANGING_THE_SHELL = re.compile(
    rf"(?:{_CHANGES_THE_SHELL.pattern}[^;&|\n]*|^\w+=\S*)(?:(?:&&|;)\s*(?:pwd|ls)[^;&|\n]*)?;?$"
)


def changes_the_shell(command: str) -> bool:
    return bool(_CHANGES_THE_SHELL.search(command))


def only_prepares_the_shell(command: str) -> bool:
    """Whether a command ends in a `cd` or an `export`, which can only be meant for the next one."""
    return bool(_ENDS_BY_CHANGING_THE_SHELL.search(command.strip()[-1000:]))
