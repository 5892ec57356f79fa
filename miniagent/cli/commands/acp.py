"""miniagent acp"""

import asyncio
import os
import stat
from typing import Any

import click

from miniagent.cli import options
from miniagent.errors import MiniagentError

STDIN, STDOUT = 0, 1


@click.command()
@options.permissions
@options.agent
def acp(yes: bool, read_only: bool, **flags: Any) -> None:
    """Serve an editor, such as Zed, by the Agent Client Protocol on standard input and output.

    The editor starts this command, and names the folder of each conversation.
    """
    for descriptor in (STDIN, STDOUT):
        kind = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind)):
            raise MiniagentError(
                "an editor starts this command, and speaks to it through pipes. "
                'In its settings, add an agent with the command "miniagent" and the argument "acp". '
                "In a terminal, run `miniagent`"
            )
    from miniagent.acp.server import serve  # the protocol's types are slow to import

    click.get_current_context().exit(asyncio.run(serve(flags, options.mode(yes, read_only))))
