"""`miniagent completion`: the script that makes a shell complete commands and options."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print SHELL's completion script. In ~/.zshrc, for one: eval "$(miniagent completion zsh)"."""
    script = get_completion_class(shell)
    assert script
    program = click.get_current_context().find_root().command
    click.echo(script(program, {}, "miniagent", "_MINIAGENT_COMPLETE").source())
