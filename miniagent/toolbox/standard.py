"""The three tools that every job has."""

from miniagent.toolbox import aliases
from miniagent.toolbox.bash import BashArguments, bash
from miniagent.toolbox.edit_file import EditArguments, edit_file
from miniagent.toolbox.read_file import ReadArguments, read_file
from miniagent.toolbox.tool import Tool
from miniagent.toolbox.tools import Tools

STANDARD_TOOLS = Tools(
    Tool(
        "bash",
        "run",
        BashArguments,
        bash,
        aliases=(
            "shell",
            "sh",
            "terminal",
            "run_command",
            "execute_bash",
            "run_shell_command",
            "exec_command",
        ),
        mend=aliases.mend_command,
        guards_itself=True,
    ),
    Tool(
        "read_file",
        "read",
        ReadArguments,
        read_file,
        aliases=("read", "cat", "view_file", "open_file"),
        mend=aliases.mend_read,
    ),
    Tool(
        "edit_file",
        "edit",
        EditArguments,
        edit_file,
        aliases=("edit", "str_replace", "replace", *aliases.WRITERS),
        mend=aliases.mend_write,
        guards_itself=True,
    ),
)
